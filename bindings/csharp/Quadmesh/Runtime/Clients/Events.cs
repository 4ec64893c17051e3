using System;

namespace Quadmesh
{
    /// <summary>The daemon has taken the login, or resumed the session.</summary>
    public sealed class JoinedEvent : MeshEvent
    {
        internal JoinedEvent() { }
    }

    /// <summary>The avatar is in view, and inputs can be sent.</summary>
    public sealed class EmbarkedEvent : MeshEvent
    {
        internal EmbarkedEvent() { }

        public EntityId Avatar => new EntityId(Raw.Entity);
    }

    /// <summary>The game has left the player with no avatar.</summary>
    public sealed class SpectatingEvent : MeshEvent
    {
        internal SpectatingEvent() { }
    }

    /// <summary>
    /// There is no link. Unless that is final, the client tries again. A wrong game version gets the right one.
    /// </summary>
    public sealed class DisconnectedEvent : MeshEvent
    {
        internal DisconnectedEvent() { }

        public DisconnectReason Reason => (DisconnectReason)Raw.Reason;
        public bool IsFinal => Raw.Flag != 0;
        public string Message => Text;
        public string GameVersion => Name;
        public string UpdateUrl => Url;
    }

    /// <summary>An entity has come into view.</summary>
    public sealed class EnteredEvent : MeshEvent
    {
        internal EnteredEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
    }

    /// <summary>An entity has gone out of view.</summary>
    public sealed class LeftEvent : MeshEvent
    {
        internal LeftEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public Position Position => Raw.Position;
    }

    /// <summary>An entity in view was despawned.</summary>
    public sealed class DestroyedEvent : MeshEvent
    {
        internal DestroyedEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public Position Position => Raw.Position;
    }

    /// <summary>An entity in view was teleported. Draw no way from where it was.</summary>
    public sealed class TeleportedEvent : MeshEvent
    {
        internal TeleportedEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
    }

    /// <summary>Another node simulates an entity in view.</summary>
    public sealed class OwnerChangedEvent : MeshEvent
    {
        internal OwnerChangedEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
    }

    /// <summary>All that was in the first focus has arrived.</summary>
    public sealed class ViewCompleteEvent : MeshEvent
    {
        internal ViewCompleteEvent() { }
    }

    /// <summary>A reliable event from a node, for this player or for an entity's viewers.</summary>
    public sealed class NoticeEvent : MeshEvent
    {
        internal NoticeEvent() { }

        public EntityId? About => EntityId.OrNull(Raw.Entity);
        public ReadOnlyMemory<byte> Body => Bytes;
    }

    /// <summary>A command has been answered and saved.</summary>
    public sealed class DurableEvent : MeshEvent
    {
        internal DurableEvent() { }

        public ulong Command => Raw.Request;
    }

    /// <summary>The answer to a command or a proposal: the game's reply, or its reason for rejecting it.</summary>
    public sealed class AnswerEvent : MeshEvent
    {
        internal AnswerEvent() { }

        public ulong Command => Raw.Request;
        public bool IsAccepted => Raw.Flag != 0;
        public ReadOnlyMemory<byte> Reply => IsAccepted ? Bytes : default;
        public string? Reason => IsAccepted ? null : Text;
    }

    /// <summary>Too few events were read, and some were dropped. Read the view afresh.</summary>
    public sealed class OverflowedEvent : MeshEvent
    {
        internal OverflowedEvent() { }
    }
}
