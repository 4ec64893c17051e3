using System;
using System.Collections.Generic;
using System.Numerics;
using Quadmesh;
using static Tests.Rig;

namespace Tests
{
    [EntityClass("shop")]
    public sealed class Shop
    {
        public static readonly Field<List<int>> Waiting = Field.Of<Shop, List<int>>(nameof(Queue));
        public static readonly Field<Dictionary<string, Item>> Shelves =
            Field.Of<Shop, Dictionary<string, Item>>(nameof(Stock));
        public static readonly Field<byte[]> Bytes = Field.Of<Shop, byte[]>(nameof(Sign));

        [Field(Audience.Everyone)] public List<int> Queue = new List<int> { 1, 2, 3, 4 };
        [Field(Audience.Everyone, IsOptional = true)] public Dictionary<string, Item>? Stock;
        [Field(Audience.Everyone, IsFar = true)] public byte[]? Sign;
    }

    [EntityClass("spy")]
    public sealed class Spy
    {
        [Field(Audience.Owner, IsFar = true)] public int Plan;
    }

    /// <summary>Changes a list and a dictionary an item at a time, and checks what a client then sees.</summary>
    public static class Items
    {
        public static void Run(Rig rig)
        {
            Fails(Status.Invalid, "\"spy.plan\" is marked as far", () => Field.Of<Spy, int>(nameof(Spy.Plan)));
            Vector3 rounded = new Vector3(0.1f, -0.001f, 0).Rounded();
            Check(rounded.X == 26 / 256f && rounded.Y == 0 && !float.IsNegative(rounded.Y));

            rig.Start(new NodeOptions("csharp") { Classes = { typeof(Shop) } });
            rig.LogIn("ada", new ClientOptions { Classes = { typeof(Shop) } });
            JoinEvent join = rig.Await<JoinEvent>();
            EntityId id = rig.Step.Accept(join, new Shop(), new Position(100, 100)).Id;
            rig.Await<EmbarkedEvent>();

            OwnedEntity shop = rig.Step.Owned(id);
            shop.SetItem(Shop.Waiting, 0, 9);
            shop.AddItem(Shop.Waiting, 5);
            shop.InsertItem(Shop.Waiting, 4, 8);
            Check(shop.RemoveItem(Shop.Waiting, 3) && !shop.RemoveItem(Shop.Waiting, 5));
            Check(shop.TryGetItem(Shop.Waiting, 3, out int number) && number == 8);
            shop.SetItem(Shop.Shelves, "left", new Item { Name = "rope", Count = 3 });
            shop.SetItem(Shop.Shelves, "right", new Item());
            Check(shop.RemoveItem(Shop.Shelves, "right") && !shop.TryGetItem(Shop.Shelves, "right", out _));
            Check(shop.TryGetItem(Shop.Shelves, "left", out Item item) && item.Name == "rope");
            Check(shop.ItemCount(Shop.Waiting) == 5 && shop.ItemCount(Shop.Shelves) == 1);
            Entity found = rig.Step.Find(id)!;
            Check(found.ItemCount(Shop.Waiting) == 5 && found.TryGetItem(Shop.Waiting, 0, out number) && number == 9);
            Fails(Status.NotFound, "past the end", () => shop.SetItem(Shop.Waiting, 5, 1));
            Fails(Status.NotFound, "past the end", () => shop.InsertItem(Shop.Waiting, -1, 1));
            Throws<ArgumentException>("no field that holds a list", () => shop.AddItem(Shop.Bytes, (byte)1));

            Shop Seen() => rig.Ask(world => world.Find(id)!.Read<Shop>());
            rig.Until(() => string.Concat(Seen().Queue) == "92385");
            Check(Seen().Stock!["left"].Count == 3);
        }
    }
}
