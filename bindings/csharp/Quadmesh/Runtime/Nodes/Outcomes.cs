namespace Quadmesh
{
    /// <summary>Why a node gained an entity.</summary>
    public enum HandoffReason
    {
        Other,
        Crossing,
        Rebalance,
        Drain,
        Recovery,
        Request,
        Wake,
        Forced,
        Spawn,
    }

    /// <summary>Why a message came back.</summary>
    public enum BounceReason
    {
        Other,
        Missing,
        Full,
        Expired,
    }

    /// <summary>What became of a player.</summary>
    public enum Presence
    {
        Other,
        Embarked,
        Away,
        Left,
    }

    /// <summary>Why a transfer was refused.</summary>
    public enum TransferRefusal
    {
        Other,
        Busy,
        Missing,
        Unwilling,
        TimedOut,
        Unattachable,
    }

    /// <summary>How far a node's drain has come.</summary>
    public enum DrainState
    {
        None,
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
        Durable,
        /// <summary>It never took effect, or a crash undid it.</summary>
        Lost,
    }
}
