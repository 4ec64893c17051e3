using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Numerics;
using System.Text;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>A C# type as a field's type: its name in the C API, and how its values cross.</summary>
    internal sealed unsafe class Shape
    {
        /// <summary>The world's own limit, which also ends a type that holds itself.</summary>
        private const int MaxDepth = 16;

        private static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

        private readonly Func<object, Arena, QmValue> write;
        private readonly Func<QmValue, object?> read;

        private Shape(string text, Func<object, Arena, QmValue> write, Func<QmValue, object?> read)
        {
            (Text, this.write, this.read) = (text, write, read);
        }

        public string Text { get; }

        /// <summary>Of a list or a map. A list's keys are its indices.</summary>
        public (Shape Key, Shape Item)? Items { get; private set; }

        public QmValue Write(object? value, Arena arena) => value is null ? default : write(value, arena);

        /// <summary>An unset value holds its type's zero, and is read as that.</summary>
        public object? Read(in QmValue value) => read(value);

        /// <summary>Converts the value that a call has read, and frees it.</summary>
        public object? Take(QmValue value)
        {
            try
            {
                return read(value);
            }
            finally
            {
                Native.qm_values_free(&value, 1);
            }
        }

        public Shape Optional() =>
            new Shape(Text, write, value => value.Kind == QmKind.Unset ? null : read(value)) { Items = Items };

        public static Shape Of(Type type, uint steps, int depth)
        {
            if (depth > MaxDepth)
            {
                throw new ArgumentException($"{type.Name} nests deeper than {MaxDepth}, or holds itself.");
            }
            if (Nullable.GetUnderlyingType(type) is Type inner)
            {
                return Of(inner, steps, depth).Optional();
            }
            if (type.IsEnum)
            {
                Shape number = Of(Enum.GetUnderlyingType(type), steps, depth);
                return new Shape(number.Text, number.write, value => Enum.ToObject(type, number.read(value)));
            }
            return Number(type, steps) ?? Plain(type) ?? Collection(type, steps, depth + 1) ?? Record(type, depth + 1);
        }

        private static Shape? Number(Type type, uint steps) => Type.GetTypeCode(type) switch
        {
            TypeCode.Boolean => Natural("bool", QmKind.Bool, number => number != 0),
            TypeCode.Byte => Natural("u8", QmKind.Uint, number => (byte)number),
            TypeCode.UInt16 => Natural("u16", QmKind.Uint, number => (ushort)number),
            TypeCode.UInt32 => Natural("u32", QmKind.Uint, number => (uint)number),
            TypeCode.UInt64 => Natural("u64", QmKind.Uint, number => number),
            TypeCode.SByte => Integer("i8", number => (sbyte)number),
            TypeCode.Int16 => Integer("i16", number => (short)number),
            TypeCode.Int32 => Integer("i32", number => (int)number),
            TypeCode.Int64 => Integer("i64", number => number),
            TypeCode.Single => Real("f32", steps, number => (float)number),
            TypeCode.Double => Real("f64", steps, number => number),
            _ => null,
        };

        private static Shape Natural(string text, QmKind kind, Func<ulong, object> box) => new Shape(
            text,
            (value, _) => new QmValue(kind, new QmData { natural = Convert.ToUInt64(value, Invariant) }),
            value => box(value.data.natural));

        private static Shape Integer(string text, Func<long, object> box) => new Shape(
            text,
            (value, _) => new QmValue(QmKind.Int, new QmData { integer = Convert.ToInt64(value, Invariant) }),
            value => box(value.data.integer));

        private static Shape Real(string text, uint steps, Func<double, object> box) => new Shape(
            steps == 0 ? text : $"Quantised<{steps}>",
            (value, _) => new QmValue(QmKind.Real, new QmData { real = Convert.ToDouble(value, Invariant) }),
            value => box(value.data.real));

        private static Shape? Plain(Type type) => type switch
        {
            _ when type == typeof(string) => new Shape(
                "String",
                (value, arena) => QmValue.Of(QmKind.Text, arena.Encode((string)value, out int length), length),
                value => Encoding.UTF8.GetString(value.Bytes)),
            _ when type == typeof(byte[]) => new Shape(
                "Blob",
                (value, arena) => QmValue.Of(QmKind.Bytes, arena.Copy<byte>((byte[])value), ((byte[])value).Length),
                value => value.Bytes.ToArray()),
            _ when type == typeof(EntityId) => new Shape(
                "EntityId",
                (value, _) => new QmValue(QmKind.Entity, new QmData { natural = ((EntityId)value).Value }),
                value => new EntityId(value.data.natural)),
            _ when type == typeof(SpaceId) => new Shape(
                "SpaceId",
                (value, _) => new QmValue(QmKind.Uint, new QmData { natural = ((SpaceId)value).Value }),
                value => new SpaceId((uint)value.data.natural)),
            _ when type == typeof(Vector3) => new Shape(
                "Vector",
                (value, _) => new QmValue(QmKind.Vector, new QmData { vector = (Vector3)value }),
                value => value.data.vector),
            _ when type == typeof(Quaternion) => new Shape(
                "Rotation",
                (value, _) => new QmValue(QmKind.Rotation, new QmData { rotation = (Quaternion)value }),
                value => value.data.rotation),
            _ when type == typeof(Trail) => new Shape("Trail", (_, _) => default, _ => default(Trail)),
            _ => null,
        };

        private static Shape? Collection(Type type, uint steps, int depth)
        {
            Type? generic = type.IsGenericType ? type.GetGenericTypeDefinition() : null;
            Type[] inner = type.GetGenericArguments();
            if (type.IsArray && type.GetArrayRank() == 1)
            {
                Type element = type.GetElementType();
                return List(Of(element, steps, depth), count => Array.CreateInstance(element, count));
            }
            if (generic == typeof(List<>))
            {
                return List(Of(inner[0], steps, depth), _ => (IList)Activator.CreateInstance(type));
            }
            bool isMap = generic == typeof(Dictionary<,>) || generic == typeof(SortedDictionary<,>);
            return isMap ? Map(type, Of(inner[0], steps, depth), Of(inner[1], steps, depth)) : null;
        }

        private static Shape List(Shape item, Func<int, IList> make)
        {
            QmValue WriteList(object value, Arena arena)
            {
                var list = (IList)value;
                int count = list.Count;
                QmValue* items = arena.Array<QmValue>(count);
                for (int index = 0; index < count; index++)
                {
                    items[index] = item.Write(list[index], arena);
                }
                return QmValue.Of(QmKind.List, items, count);
            }

            object ReadList(QmValue value)
            {
                IList list = make(value.Count);
                for (int index = 0; index < value.Count; index++)
                {
                    object? read = item.Read(value.Items[index]);
                    if (list.IsFixedSize)
                    {
                        list[index] = read;
                    }
                    else
                    {
                        list.Add(read);
                    }
                }
                return list;
            }

            Shape index = Integer("i32", number => (int)number);
            return new Shape($"Vec<{item.Text}>", WriteList, ReadList) { Items = (index, item) };
        }

        private static Shape Map(Type type, Shape key, Shape item)
        {
            QmValue WriteMap(object value, Arena arena)
            {
                var map = (IDictionary)value;
                int count = 0, room = 2 * map.Count;
                QmValue* first = arena.Array<QmValue>(room);
                var items = new Span<QmValue>(first, room);
                foreach (DictionaryEntry entry in map)
                {
                    items[count++] = key.Write(entry.Key, arena);
                    items[count++] = item.Write(entry.Value, arena);
                }
                return QmValue.Of(QmKind.Map, first, count / 2);
            }

            object ReadMap(QmValue value)
            {
                var map = (IDictionary)Activator.CreateInstance(type);
                for (int index = 0; index < 2 * value.Count; index += 2)
                {
                    map[key.Read(value.Items[index])] = item.Read(value.Items[index + 1]);
                }
                return map;
            }

            return new Shape($"BTreeMap<{key.Text}, {item.Text}>", WriteMap, ReadMap) { Items = (key, item) };
        }

        private static Shape Record(Type type, int depth)
        {
            var layout = new Layout(type, depth);
            if (layout.Slots.Length == 0)
            {
                throw new ArgumentException($"{type.Name} is no field type, and has no [Member].");
            }
            string members = string.Join(", ", Array.ConvertAll(layout.Slots, it => $"{it.Name}: {it.Shape.Text}"));
            return new Shape(
                $"{{{members}}}",
                (value, arena) => QmValue.Of(QmKind.Record, layout.Write(value, arena), layout.Slots.Length),
                value => layout.Read(value.data.items));
        }
    }
}
