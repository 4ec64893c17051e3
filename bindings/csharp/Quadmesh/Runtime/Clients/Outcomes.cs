namespace Quadmesh
{
    /// <summary>Where a session stands.</summary>
    public enum Phase
    {
        /// <summary>It has not been let in yet.</summary>
        Connecting,
        /// <summary>It is logged in, and its avatar is on its way. An admin stays so.</summary>
        Joined,
        /// <summary>It is playing.</summary>
        Embarked,
        /// <summary>The game has left it with no avatar.</summary>
        Spectating,
        /// <summary>It has lost its link, and is trying to resume.</summary>
        Away,
        /// <summary>It is over. Joining again takes a new token and a new client.</summary>
        Closed,
    }

    /// <summary>Why a client has no link. From Protocol on, the daemon turned it away.</summary>
    public enum DisconnectReason
    {
        Other,
        Unreachable,
        Unresolved,
        WrongIdentity,
        Lost,
        Protocol,
        Credential,
        GameVersion,
        Full,
        Malformed,
        Overdue,
        Game,
        Replaced,
        Kicked,
        SessionEnded,
        Stopping,
        Left,
        Flooding,
        Baseline,
    }
}
