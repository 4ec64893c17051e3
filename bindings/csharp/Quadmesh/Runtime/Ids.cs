using System;
using System.Globalization;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>
    /// A weak reference to an entity: it names that one for ever, on every node, and may outlive it.
    /// <see cref="View.Find"/> gives the entity if it is in view. The default names none.
    /// </summary>
    public readonly struct EntityId : IEquatable<EntityId>
    {
        public EntityId(ulong value) => Value = value;

        public ulong Value { get; }

        public static bool operator ==(EntityId left, EntityId right) => left.Equals(right);
        public static bool operator !=(EntityId left, EntityId right) => !left.Equals(right);
        public bool Equals(EntityId other) => Value == other.Value;
        public override bool Equals(object? obj) => obj is EntityId other && Equals(other);
        public override int GetHashCode() => Value.GetHashCode();
        public override string ToString() => Value.ToString(CultureInfo.InvariantCulture);

        internal static EntityId? OrNull(ulong value) => value == 0 ? null : new EntityId(value);
    }

    /// <summary>A bounded plane with its own quadtree. The default is the configured world.</summary>
    public readonly struct SpaceId : IEquatable<SpaceId>
    {
        public SpaceId(uint value) => Value = value;

        public static SpaceId World => default;

        /// <summary>The space of a global.</summary>
        public static SpaceId Nowhere => new SpaceId(uint.MaxValue);

        public uint Value { get; }

        public static bool operator ==(SpaceId left, SpaceId right) => left.Equals(right);
        public static bool operator !=(SpaceId left, SpaceId right) => !left.Equals(right);
        public bool Equals(SpaceId other) => Value == other.Value;
        public override bool Equals(object? obj) => obj is SpaceId other && Equals(other);
        public override int GetHashCode() => Value.GetHashCode();
        public override string ToString() => Value.ToString(CultureInfo.InvariantCulture);
    }

    /// <summary>What a message or a watch is for: an ID, a key, or a player's avatar.</summary>
    public readonly struct Target
    {
        private const uint ByEntity = 0, ByKey = 1, ByPlayer = 2;

        private readonly uint kind;
        private readonly ulong entity;
        private readonly string? name;

        private Target(uint kind, ulong entity, string? name)
        {
            (this.kind, this.entity, this.name) = (kind, entity, name);
        }

        public EntityId? Entity => EntityId.OrNull(entity);
        public string? Key => kind == ByKey ? name : null;
        public string? Player => kind == ByPlayer ? name : null;

        public static implicit operator Target(EntityId entity) => new Target(ByEntity, entity.Value, null);
        public static Target OfKey(string key) => new Target(ByKey, 0, key);
        public static Target OfPlayer(string player) => new Target(ByPlayer, 0, player);

        internal static unsafe Target From(in QmTarget raw) => new Target(raw.Kind, raw.Entity, Utf8.Read(raw.Name));

        internal unsafe QmTarget In(Arena arena) =>
            new QmTarget { Kind = kind, Entity = entity, Name = arena.Text(name) };
    }
}
