// The sample game's classes, and the step that its nodes and clients share.

using System;
using System.Runtime.InteropServices;
using Quadmesh;

namespace Example
{
    [EntityClass("wanderer")]
    public sealed class Wanderer
    {
        [Field(Audience.Player)] public long Gold = 100;
        [Field(Audience.Owner)] public ulong Born;
        [Field(Audience.Owner)] public ulong Steps;
        [Field(Audience.Owner)] public byte Pattern;
    }

    [EntityClass("player")]
    public sealed class Player
    {
        public static readonly Field<long> Purse = Field.Of<Player, long>(nameof(Gold));

        [Field(Audience.Player)] public long Gold = 100;
    }

    public static class Game
    {
        // The first byte of a command.
        public const byte Greet = 0, AddWanderers = 1;

        // In units a second. No input moves a player faster.
        private const double TopSpeed = 2000;

        /// <summary>How far a player wants to move in one tick. The sample game's bytes are little-endian.</summary>
        public static byte[] Input(float dx, float dy) => MemoryMarshal.AsBytes<float>(new[] { dx, dy }).ToArray();

        /// <summary>Applies one input: on the node for good, and on the client as a prediction.</summary>
        public static void Steer(ISimulated avatar, ReadOnlySpan<byte> input)
        {
            ReadOnlySpan<float> wish = MemoryMarshal.Cast<byte, float>(input);
            if (input.Length != 2 * sizeof(float) || !float.IsFinite(wish[0]) || !float.IsFinite(wish[1]))
            {
                return;
            }
            double dx = wish[0], dy = wish[1];
            double share = Math.Min(TopSpeed / avatar.TickHz / Math.Sqrt(dx * dx + dy * dy), 1);
            Position at = avatar.Position;
            avatar.Position = new Position(at.X + dx * share, at.Y + dy * share, at.Z);
        }
    }
}
