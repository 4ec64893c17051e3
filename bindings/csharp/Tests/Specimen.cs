using System;
using System.Collections.Generic;
using System.Numerics;
using System.Text.Json;
using Quadmesh;

namespace Tests
{
    public enum Size : byte
    {
        None,
        Largest = 255,
    }

    public struct Item
    {
        [Member] public string Name;
        [Member] public ushort Count;
    }

    /// <summary>A field of every type. tests/bindings/specimen.rs is its twin.</summary>
    [EntityClass("specimen")]
    public sealed class Specimen
    {
        [Field(Audience.Everyone)] public bool Flag;
        [Field(Audience.Everyone)] public sbyte Tiny;
        [Field(Audience.Everyone)] public short Small;
        [Field(Audience.Everyone)] public int Medium;
        [Field(Audience.Everyone)] public long Large;
        [Field(Audience.Everyone)] public Size Octet;
        [Field(Audience.Everyone)] public ushort Word;
        [Field(Audience.Everyone)] public uint DoubleWord;
        [Field(Audience.Everyone, Name = "quad_word")] public ulong Widest;
        [Field(Audience.Everyone)] public float Ratio;
        [Field(Audience.Everyone)] public double Precise;
        [Field(Audience.Everyone, Steps = 4)] public double Heat;
        [Field(Audience.Everyone)] public Vector3 Way;
        [Field(Audience.Everyone)] public Quaternion Turn;
        [Field(Audience.Player)] public byte[]? Raw;
        [Field(Audience.Nodes)] public EntityId Friend;
        [Field(Audience.Nodes)] public SpaceId Home;
        [Field(Audience.Nodes)] public byte? Absent = 9;
        [Field(Audience.Nodes)] public byte? Present;
        [Field(Audience.Nodes, IsOptional = true)] public string? Nameless = "unread";
        [Field(Audience.Nodes)] public List<short[]>? Grid;
        [Field(Audience.Nodes)] public Item Best;
        [Field(Audience.Nodes)] public SortedDictionary<string, List<Item>>? Bags;
        [Field(Audience.Nodes)] public Trail Path;

        private static readonly JsonSerializerOptions WithFields = new JsonSerializerOptions { IncludeFields = true };

        [Field(Audience.Group)] public string? Title { get; private set; }

        /// <summary>Spawns one under the key "csharp", and checks that those of the keys read the same.</summary>
        public static void Run(Rig rig, string[] keys)
        {
            rig.Start(new NodeOptions("csharp") { Classes = { typeof(Specimen) } });
            rig.Step.SpawnKeyed("csharp", Sample(), new Position(10, 10));
            foreach (Target key in Array.ConvertAll(keys, Target.OfKey))
            {
                rig.Step.Watch(key);
                rig.Until(() => rig.Step.Watched(key) != null);
                string read = JsonSerializer.Serialize(rig.Step.Watched(key)!.Read<Specimen>(), WithFields);
                Console.Error.WriteLine($"{key.Key}: {read}");
                Rig.Check(read == JsonSerializer.Serialize(Sample(), WithFields));
            }
        }

        private static Specimen Sample()
        {
            var rope = new Item { Name = "rope", Count = 3 };
            return new Specimen
            {
                Flag = true,
                Tiny = sbyte.MinValue,
                Small = short.MinValue,
                Medium = int.MinValue,
                Large = long.MinValue,
                Octet = Size.Largest,
                Word = ushort.MaxValue,
                DoubleWord = uint.MaxValue,
                Widest = ulong.MaxValue,
                Ratio = 0.1f,
                Precise = 0.1,
                Heat = -2.75,
                Way = new Vector3(1, -2.5f, 0.1f),
                Turn = new Quaternion(0.5f, -0.5f, 0.5f, 0.5f),
                Title = "Žluť 🦀",
                Raw = new byte[] { 0, 255, 7 },
                Friend = new EntityId(ulong.MaxValue - 1),
                Home = new SpaceId(7),
                Absent = null,
                Present = 0,
                Nameless = null,
                Grid = new List<short[]> { new short[] { 1, -2 }, Array.Empty<short>() },
                Best = rope,
                Bags = new SortedDictionary<string, List<Item>> { ["left"] = new() { rope }, ["right"] = new() },
            };
        }
    }
}
