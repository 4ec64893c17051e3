namespace Quadmesh
{
    /// <summary>Where a session stands.</summary>
    public enum SessionState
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
        /// <summary>One that this library has no name for.</summary>
        Other,
        /// <summary>No daemon answers at the token's addresses.</summary>
        Unreachable,
        /// <summary>None of the token's host names has an address yet.</summary>
        Unresolved,
        /// <summary>The daemon has another secret than the one that made the token.</summary>
        WrongIdentity,
        /// <summary>The daemon fell silent or restarted, or the link broke.</summary>
        Lost,
        /// <summary>The two ends have no version of the protocol in common.</summary>
        Protocol,
        /// <summary>The token is wrong, expired or used up.</summary>
        Credential,
        /// <summary>This version of the game is not accepted.</summary>
        GameVersion,
        /// <summary>There is no room for it now.</summary>
        Full,
        /// <summary>It sent what it may not.</summary>
        Malformed,
        /// <summary>It was silent, or too far behind.</summary>
        Overdue,
        /// <summary>The game rejected the join, or despawned the avatar.</summary>
        Game,
        /// <summary>The player logged in again elsewhere.</summary>
        Replaced,
        /// <summary>An operator or the game ended the session.</summary>
        Kicked,
        /// <summary>The session that it wanted to resume has ended.</summary>
        SessionEnded,
        /// <summary>The daemon is stopping.</summary>
        Stopping,
        /// <summary>It chose to go.</summary>
        Left,
        /// <summary>It sent more than a client may.</summary>
        Flooding,
        /// <summary>It did not acknowledge its first view in time.</summary>
        Baseline,
        /// <summary>Its classes do not fit the world's.</summary>
        Registration,
    }
}
