namespace Quadmesh
{
    /// <summary>Why a node gained an entity.</summary>
    public enum HandoffReason
    {
        /// <summary>One that this library has no name for.</summary>
        Other,
        /// <summary>It moved into this node's region.</summary>
        Crossing,
        /// <summary>The balancer moved the cell that it is in.</summary>
        Rebalance,
        /// <summary>Its owner is draining.</summary>
        Drain,
        /// <summary>Its owner died, or it had none.</summary>
        Recovery,
        /// <summary>The game asked for it.</summary>
        Request,
        /// <summary>Its player came back.</summary>
        Wake,
        /// <summary>The config sets <c>handoff.force_every</c>.</summary>
        Forced,
        /// <summary>It was spawned with a key, and this is its first owner.</summary>
        Spawn,
    }

    /// <summary>Why a message came back.</summary>
    public enum BounceReason
    {
        /// <summary>One that this library has no name for.</summary>
        Other,
        /// <summary>Its target does not exist, or was despawned before it read the message.</summary>
        Missing,
        /// <summary>Its target's mailbox is full.</summary>
        Full,
        /// <summary>Its deadline passed before it was read.</summary>
        Expired,
    }

    /// <summary>What became of a player.</summary>
    public enum Presence
    {
        /// <summary>One that this library has no name for.</summary>
        Other,
        /// <summary>They have logged in, or resumed, and are playing.</summary>
        Embarked,
        /// <summary>Their link is lost. Unless they resume, the avatar is parked after the grace period.</summary>
        Away,
        /// <summary>Their session has ended. The avatar is parked after the grace period.</summary>
        Left,
    }

    /// <summary>Why a transfer was refused.</summary>
    public enum TransferRefusal
    {
        /// <summary>One that this library has no name for.</summary>
        Other,
        /// <summary>An earlier request has one of the entities, or another node holds one.</summary>
        Busy,
        /// <summary>One of the entities is gone, or parked.</summary>
        Missing,
        /// <summary>The node is unknown or draining, refused the offer, or does not know a class.</summary>
        Unwilling,
        /// <summary>The entities did not arrive in time.</summary>
        TimedOut,
        /// <summary>They arrived, but attaching them would make a loop or too large a group.</summary>
        Unattachable,
    }

    /// <summary>How far a node's drain has come.</summary>
    public enum DrainState
    {
        /// <summary>Nobody has asked for one.</summary>
        None,
        /// <summary>Its entities are on their way to other nodes.</summary>
        Underway,
        /// <summary>It owns nothing, and can stop.</summary>
        Done,
        /// <summary>No other node can take its entities. If it stops, they wait in the daemon.</summary>
        Stuck,
    }

    /// <summary>What became of a commit.</summary>
    public enum Durability
    {
        /// <summary>It is too many links ago, or the world has been replaced since.</summary>
        Unknown,
        /// <summary>A crash of the daemon could still undo it.</summary>
        Pending,
        /// <summary>It is in a saved checkpoint.</summary>
        Durable,
        /// <summary>It never took effect, or a crash undid it.</summary>
        Lost,
    }
}
