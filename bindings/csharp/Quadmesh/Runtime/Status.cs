namespace Quadmesh
{
    /// <summary>Why a call failed.</summary>
    public enum Status
    {
        /// <summary>It was done. No exception has this.</summary>
        Ok,
        /// <summary>An argument is null, not UTF-8, not finite, or malformed in another way.</summary>
        Invalid,
        /// <summary>A value does not fit its field, or an entity is of another class.</summary>
        WrongType,
        /// <summary>It takes an open step, or a locked client.</summary>
        NotOpen,
        /// <summary>It cannot be done while a step is open, or while the client is locked.</summary>
        Open,
        /// <summary>It was called from a callback, or another thread has the handle.</summary>
        Busy,
        /// <summary>The entity is not in view.</summary>
        NotFound,
        /// <summary>The entity is a ghost, or is not on this node.</summary>
        NotOwned,
        /// <summary>The request has been answered, or is from an earlier step.</summary>
        Stale,
        /// <summary>A body or an entity would outgrow its limit.</summary>
        TooLarge,
        /// <summary>There is no room now. There may be some a tick later.</summary>
        Full,
        /// <summary>The session or the node cannot do that in its present state.</summary>
        WrongState,
        /// <summary>The daemon has turned this node away for good.</summary>
        Refused,
        /// <summary>The game's callback returned false.</summary>
        Callback,
        /// <summary>The system gave no socket or thread.</summary>
        System,
        /// <summary>A bug in quadmesh. The handle can only be freed.</summary>
        Internal,
    }
}
