using System;
using Quadmesh.Linking;

namespace Quadmesh
{
    /// <summary>Makes a plain class an entity class. It needs a constructor with no parameters.</summary>
    [AttributeUsage(AttributeTargets.Class, Inherited = false)]
    public sealed class EntityClassAttribute : PreserveAttribute
    {
        /// <summary>Names the class.</summary>
        public EntityClassAttribute(string name) => Name = name;

        /// <summary>What nodes, clients and the stored world know it by, in every language.</summary>
        public string Name { get; }

        /// <summary>Raise it when a field is renamed, retyped or dropped.</summary>
        public uint Version { get; set; } = 1;

        /// <summary>What one entity adds to its node's load.</summary>
        public double Weight { get; set; } = 1;

        /// <summary>Its claim on a client's bytes in a crowd.</summary>
        public double Priority { get; set; } = 1;

        /// <summary>How far from such an entity its owner has ghosts, if further than the world's radius.</summary>
        public double GhostRadius { get; set; }

        /// <summary>Whether its entities are never stored, and stay with their spawners.</summary>
        public bool IsTransient { get; set; }

        /// <summary>Whether its entities leave their node and the daemon's memory while nothing needs them.</summary>
        public bool Sleeps { get; set; }
    }

    /// <summary>Marks a member of a class or struct that a field, a list or a map holds.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public class MemberAttribute : PreserveAttribute
    {
        /// <summary>Its name in the world. By default <c>TopSpeed</c> is <c>top_speed</c>.</summary>
        public string? Name { get; set; }

        /// <summary>If set, its floats and doubles are rounded to 1/Steps, and take fewer bytes.</summary>
        public uint Steps { get; set; }

        /// <summary>Whether a string, collection or class that is unset reads as null, and not as empty.</summary>
        public bool IsOptional { get; set; }
    }

    /// <summary>Marks a field of an entity class.</summary>
    [AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
    public sealed class FieldAttribute : MemberAttribute
    {
        /// <summary>Says who can read the field.</summary>
        public FieldAttribute(Audience audience) => Audience = audience;

        /// <summary>Who can read it.</summary>
        public Audience Audience { get; }

        /// <summary>
        /// Whether clients keep it current even on the far entities of a crowd. Only an Everyone field can be marked.
        /// If a class marks none, that holds for all of them.
        /// </summary>
        public bool IsFar { get; set; }
    }

    /// <summary>
    /// A field in which the SDK keeps the last second's positions, for <see cref="Entity.PositionAt"/> on a node.
    /// Give it the audience Nodes, and leave it alone.
    /// </summary>
    public readonly struct Trail
    {
    }

    /// <summary>
    /// An entity class whose every tick follows from its own position and Everyone fields. Its owner and each client
    /// step it by themselves; a client does so on the connection's own thread.
    /// </summary>
    public interface IDeterministic
    {
        /// <summary>One tick. It is called on a blank object, so read and write only through the entity.</summary>
        void Step(ISimulated entity);
    }

    /// <summary>An entity class that takes over the entities of its previous version.</summary>
    public interface IMigrates<TOld> where TOld : class
    {
        /// <summary>Fills this new object. It runs once for each entity, when a node first owns it.</summary>
        [Preserve]
        void MigrateFrom(TOld old);
    }
}
