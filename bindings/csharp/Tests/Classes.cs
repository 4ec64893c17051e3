// The game that the tour and the misuse play.

using System;
using System.Collections.Generic;
using Quadmesh;

namespace Tests
{
    [EntityClass("hero")]
    public sealed class Hero
    {
        public static readonly Field<uint> Purse = Field.Of<Hero, uint>(nameof(Coins));

        [Field(Audience.Everyone)] public uint Coins;
        [Field(Audience.Nodes)] public Trail Path;

        public static void Earn(ISimulated hero, ReadOnlySpan<byte> input) =>
            hero.Set(Purse, hero.Get(Purse) + (uint)input.Length);
    }

    [EntityClass("chest")]
    public sealed class Chest
    {
        public static readonly Field<uint> Purse = Field.Of<Chest, uint>(nameof(Coins));

        [Field(Audience.Everyone)] public uint Coins;
        [Field(Audience.Group)] public string Motto = "";
    }

    [EntityClass("chest", Version = 2)]
    public sealed class NewChest : IMigrates<Chest>
    {
        [Field(Audience.Everyone)] public Dictionary<string, uint> Stacks = new Dictionary<string, uint>();

        public void MigrateFrom(Chest old) => Stacks[old.Motto] = old.Coins;
    }

    [EntityClass("comet", Weight = 0)]
    public sealed class Comet : IDeterministic
    {
        public void Step(ISimulated entity)
        {
            Position at = entity.Position;
            entity.Position = new Position(at.X, at.Y, at.Z + 1);
        }
    }

    [EntityClass("dud")]
    public sealed class Dud : IDeterministic
    {
        public void Step(ISimulated entity) => throw new NotSupportedException("fizzle");
    }

    /// <summary>The game's own object for a chest.</summary>
    public sealed class Strongbox : IPersist<Chest>, IDisposable
    {
        public string Motto = "";
        public uint Coins;
        public bool IsDisposed;

        public Chest Save() => new Chest { Coins = Coins, Motto = Motto };

        public void Load(Chest saved, Entity entity) => (Coins, Motto) = (saved.Coins, saved.Motto);

        public void Dispose() => IsDisposed = true;
    }
}
