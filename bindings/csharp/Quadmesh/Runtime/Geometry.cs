// The native library reads the structs here as they are laid out.

using System;
using System.Numerics;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>In world units. The quadtree divides X and Y, and Z is height: in Unity, swap Y and Z.</summary>
    public readonly struct Position : IEquatable<Position>
    {
        /// <summary>On the ground, unless it is given a height.</summary>
        public Position(double x, double y, double z = 0) => (X, Y, Z) = (x, y, z);

        /// <summary>Along the ground.</summary>
        public double X { get; }

        /// <summary>Along the ground, across X.</summary>
        public double Y { get; }

        /// <summary>Height.</summary>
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

        /// <summary>Whether all three parts are the same.</summary>
        public static bool operator ==(Position left, Position right) => left.Equals(right);

        /// <summary>Whether any part differs.</summary>
        public static bool operator !=(Position left, Position right) => !left.Equals(right);

        /// <inheritdoc/>
        public bool Equals(Position other) => (X, Y, Z).Equals((other.X, other.Y, other.Z));

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Position other && Equals(other);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(X, Y, Z);

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    /// <summary>For vectors that are fields.</summary>
    public static class Vectors
    {
        /// <summary>With each part rounded to 1/256. It then takes about half the bytes.</summary>
        public static Vector3 Rounded(this Vector3 vector) =>
            new Vector3(Round(vector.X), Round(vector.Y), Round(vector.Z));

        // Adding zero turns a negative zero, which would travel as a float, into a plain one.
        private static float Round(float part) =>
            (float)(Math.Round(part * 256.0, MidpointRounding.AwayFromZero) / 256 + 0.0);
    }

    /// <summary>A position in a space. A bare position is one in the world's own.</summary>
    public readonly struct Place
    {
        /// <summary>A position in that space.</summary>
        public Place(Position position, SpaceId space) => (Position, Space) = (position, space);

        /// <summary>The place of a global.</summary>
        public static Place Nowhere => new Place(default, SpaceId.Nowhere);

        /// <summary>Where in the space.</summary>
        public Position Position { get; }

        /// <summary>Which space.</summary>
        public SpaceId Space { get; }

        /// <summary>That position in the world's own space.</summary>
        public static implicit operator Place(Position position) => new Place(position, SpaceId.World);
    }

    /// <summary>A lower and an upper corner.</summary>
    public readonly struct Box
    {
        /// <summary>From its corners.</summary>
        public Box(Position min, Position max) => (Min, Max) = (min, max);

        /// <summary>The lower corner.</summary>
        public Position Min { get; }

        /// <summary>The upper corner.</summary>
        public Position Max { get; }
    }

    /// <summary>
    /// The point of the world that an engine with 32-bit floats calls zero. Keep it near the player, and convert each
    /// position on its way in and out.
    /// </summary>
    public sealed unsafe class Origin
    {
        private QmOrigin raw;

        /// <summary>Where it is in the world. A new one is at zero.</summary>
        public Position Position => raw.position;

        /// <summary>An origin at the nearest whole units, so that the world's grid stays exact.</summary>
        public static Origin At(Position position) => new Origin { raw = Native.qm_origin_at(position) };

        /// <summary>A position of the world, for the engine.</summary>
        public Vector3 ToLocal(Position position) => Native.qm_origin_to_local(raw, position);

        /// <summary>A position of the engine, for the world.</summary>
        public Position ToWorld(Vector3 local) => Native.qm_origin_to_world(raw, local);

        /// <summary>Moves to the focus if that is more than <paramref name="reach"/> away on an axis.</summary>
        /// <returns>What to add to every local position: zero if it stayed.</returns>
        public Vector3 Follow(Position focus, double reach)
        {
            Vector3 shift;
            QmOrigin moved = raw;
            QuadmeshException.Check(Native.qm_origin_follow(&moved, focus, reach, &shift));
            raw = moved;
            return shift;
        }
    }
}
