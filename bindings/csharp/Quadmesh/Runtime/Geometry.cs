// The native library reads these structs as they are laid out.

using System;
using System.Numerics;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>In world units. The quadtree divides X and Y, and Z is height: in Unity, swap Y and Z.</summary>
    public readonly struct Position : IEquatable<Position>
    {
        public Position(double x, double y, double z = 0) => (X, Y, Z) = (x, y, z);

        public double X { get; }
        public double Y { get; }
        public double Z { get; }

        /// <summary>On the ground, whatever their heights.</summary>
        public double DistanceTo(Position other)
        {
            double dx = other.X - X, dy = other.Y - Y;
            return Math.Sqrt(dx * dx + dy * dy);
        }

        /// <summary>At most <paramref name="reach"/> along the ground toward the goal.</summary>
        public Position Toward(Position goal, double reach)
        {
            double distance = DistanceTo(goal), share = distance <= reach ? 1 : reach / distance;
            return new Position(X + (goal.X - X) * share, Y + (goal.Y - Y) * share, Z);
        }

        public static bool operator ==(Position left, Position right) => left.Equals(right);
        public static bool operator !=(Position left, Position right) => !left.Equals(right);
        public bool Equals(Position other) => (X, Y, Z).Equals((other.X, other.Y, other.Z));
        public override bool Equals(object? obj) => obj is Position other && Equals(other);
        public override int GetHashCode() => HashCode.Combine(X, Y, Z);
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    /// <summary>A position in a space. A bare position is one in the world's own.</summary>
    public readonly struct Place
    {
        public Place(Position position, SpaceId space) => (Position, Space) = (position, space);

        /// <summary>The place of a global.</summary>
        public static Place Nowhere => new Place(default, SpaceId.Nowhere);

        public Position Position { get; }
        public SpaceId Space { get; }

        public static implicit operator Place(Position position) => new Place(position, SpaceId.World);
    }

    /// <summary>A lower and an upper corner.</summary>
    public readonly struct Box
    {
        public Box(Position min, Position max) => (Min, Max) = (min, max);

        public Position Min { get; }
        public Position Max { get; }
    }

    /// <summary>
    /// The point of the world that an engine with 32-bit floats calls zero. Keep it near the player, and convert each
    /// position on its way in and out.
    /// </summary>
    public struct Origin
    {
        public Position Position { get; private set; }

        /// <summary>An origin at the nearest whole units, so that the world's grid stays exact.</summary>
        public static Origin At(Position position) => Native.qm_origin_at(position);

        public readonly Vector3 ToLocal(Position position) => Native.qm_origin_to_local(this, position);

        public readonly Position ToWorld(Vector3 local) => Native.qm_origin_to_world(this, local);

        /// <summary>Moves to the focus if that is more than <paramref name="reach"/> away on an axis.</summary>
        /// <returns>What to add to every local position: zero if it stayed.</returns>
        public Vector3 Follow(Position focus, double reach)
        {
            QuadmeshException.Check(Native.qm_origin_follow(ref this, focus, reach, out Vector3 shift));
            return shift;
        }
    }
}
