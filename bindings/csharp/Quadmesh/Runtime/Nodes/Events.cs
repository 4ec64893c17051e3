using System;

namespace Quadmesh
{
    /// <summary>The node has a new link and owns nothing. Drop whatever is kept about earlier entities.</summary>
    public sealed class ResetEvent : MeshEvent
    {
        internal ResetEvent() { }
    }

    /// <summary><see cref="Step.Region"/> gives other cells.</summary>
    public sealed class RegionChangedEvent : MeshEvent
    {
        internal RegionChangedEvent() { }
    }

    /// <summary>This node now owns an entity that it did not spawn.</summary>
    public sealed class GainedEvent : MeshEvent
    {
        internal GainedEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public HandoffReason Reason => (HandoffReason)Raw.Reason;
    }

    /// <summary>The last commit released an entity.</summary>
    public sealed class LostEvent : MeshEvent
    {
        internal LostEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public bool IsParked => Raw.Flag != 0;
    }

    /// <summary>A transfer that this node asked for was granted, or has a refusal.</summary>
    public sealed class TransferEvent : MeshEvent
    {
        internal TransferEvent() { }

        public ulong Transfer => Raw.Request;
        public TransferRefusal? Refusal => Raw.Flag != 0 ? null : (TransferRefusal)Raw.Reason;
    }

    /// <summary>This node will need terrain. Load it while stepping on, then call <see cref="Step.Ready"/>.</summary>
    public sealed class LoadEvent : MeshEvent
    {
        internal LoadEvent() { }

        public SpaceId Space => new SpaceId(Raw.Space);
        public string Label => Name;
        public Box Area => Raw.Area;
    }

    /// <summary>This node has no cell and no entity near that terrain any more.</summary>
    public sealed class UnloadEvent : MeshEvent
    {
        internal UnloadEvent() { }

        public SpaceId Space => new SpaceId(Raw.Space);
        public string Label => Name;
        public Box Area => Raw.Area;
    }

    /// <summary>What a watch finds, at first and after each change.</summary>
    public sealed class WatchedEvent : MeshEvent
    {
        internal WatchedEvent() { }

        public Target Target => Addressee;
        public EntityId? Entity => EntityId.OrNull(Raw.Entity);
        public bool IsOnline => Raw.Flag != 0;
    }

    /// <summary>The world is new. One node sees this, once: seed the world now.</summary>
    public sealed class WorldCreatedEvent : MeshEvent
    {
        internal WorldCreatedEvent() { }
    }

    /// <summary>A player with no avatar has logged in, with their token's data. Admit them in this step.</summary>
    public sealed class JoinEvent : RequestEvent
    {
        internal JoinEvent() { }

        public string Player => Name;
        public ReadOnlyMemory<byte> Data => Bytes;
    }

    /// <summary>An entity's message to one that this node owns.</summary>
    public sealed class MessageEvent : MeshEvent
    {
        internal MessageEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public EntityId From => new EntityId(Raw.Other);
        public ReadOnlyMemory<byte> Body => Bytes;
    }

    /// <summary>A message has come back to its sender.</summary>
    public sealed class BounceEvent : MeshEvent
    {
        internal BounceEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public Target To => Addressee;
        public ReadOnlyMemory<byte> Body => Bytes;
        public BounceReason Reason => (BounceReason)Raw.Reason;
    }

    /// <summary>Mail from outside the world.</summary>
    public sealed class LetterEvent : MeshEvent
    {
        internal LetterEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public ReadOnlyMemory<byte> Body => Bytes;
    }

    /// <summary>The entity that asked for a key is told which has it, and whether that one is new.</summary>
    public sealed class KeyedEvent : MeshEvent
    {
        internal KeyedEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public string Key => Name;
        public EntityId Keyed => new EntityId(Raw.Other);
        public bool IsNew => Raw.Flag != 0;
    }

    /// <summary>An entity has become a player's avatar, or has ceased to be one.</summary>
    public sealed class BoundEvent : MeshEvent
    {
        internal BoundEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public string? Player => Name.Length > 0 ? Name : null;
    }

    /// <summary>A message whose target and sender are both gone, or a letter whose target is.</summary>
    public sealed class DeadLetterEvent : MeshEvent
    {
        internal DeadLetterEvent() { }

        public EntityId? From => EntityId.OrNull(Raw.Other);
        public Target To => Addressee;
        public ReadOnlyMemory<byte> Body => Bytes;
    }

    /// <summary>
    /// A command from an avatar, from a spectator, or with neither from an admin. Answer it in this step.
    /// </summary>
    public sealed class CommandEvent : RequestEvent
    {
        internal CommandEvent() { }

        public EntityId? Avatar => EntityId.OrNull(Raw.Entity);
        public string? Spectator => Name.Length > 0 ? Name : null;
        public ReadOnlyMemory<byte> Body => Bytes;
    }

    /// <summary>A change or a new entity that a client already shows. Decide it in this step.</summary>
    public sealed class ProposalEvent : RequestEvent
    {
        internal ProposalEvent() { }

        public EntityId Entity => new EntityId(Raw.Entity);
        public EntityId Avatar => new EntityId(Raw.Other);
        public bool IsNew => Raw.Flag != 0;
        public Position? Position => Raw.HasPosition != 0 ? Raw.Position : null;
    }

    /// <summary>A step in a player's session. When they embark, it has their token's data.</summary>
    public sealed class PresenceEvent : MeshEvent
    {
        internal PresenceEvent() { }

        public EntityId Avatar => new EntityId(Raw.Entity);
        public Presence Presence => (Presence)Raw.Reason;
        public ReadOnlyMemory<byte> Data => Bytes;
    }

    /// <summary>A player's input, what it moves, and the time at which their client was drawing others.</summary>
    public sealed class InputEvent : MeshEvent
    {
        internal InputEvent() { }

        public EntityId Avatar => new EntityId(Raw.Entity);
        public EntityId Driven => new EntityId(Raw.Other);
        public ReadOnlyMemory<byte> Body => Bytes;
        public double Shown => Raw.Time;
    }
}
