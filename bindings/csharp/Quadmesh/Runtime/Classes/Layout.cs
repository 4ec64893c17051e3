using System;
using System.Collections.Generic;
using System.Reflection;
using System.Text.RegularExpressions;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>The marked members of a type. Plain reflection reaches them, which IL2CPP supports.</summary>
    internal sealed unsafe class Layout
    {
        private const BindingFlags Own =
            BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

        private readonly Type type;

        public Layout(Type type, int depth)
        {
            var slots = new List<Slot>();
            for (Type? level = type; level != null; level = level.BaseType)
            {
                foreach (MemberInfo member in level.GetMembers(Own))
                {
                    if (member.GetCustomAttribute<MemberAttribute>(inherit: false) is MemberAttribute mark)
                    {
                        slots.Add(new Slot(member, mark, depth));
                    }
                }
            }
            bool canBeMade = type.IsValueType || type.GetConstructor(Own, null, Type.EmptyTypes, null) != null;
            if ((type.IsAbstract || !canBeMade) && (depth == 0 || slots.Count > 0))
            {
                throw new ArgumentException($"{type.Name} needs a constructor with no parameters.");
            }
            (this.type, Slots) = (type, slots.ToArray());
        }

        public Slot[] Slots { get; }

        public object Blank() => Activator.CreateInstance(type, nonPublic: true);

        public QmValue* Write(object source, Arena arena)
        {
            QmValue* values = arena.Array<QmValue>(Slots.Length);
            WriteInto(values, source, arena);
            return values;
        }

        public void WriteInto(QmValue* values, object source, Arena arena)
        {
            for (int index = 0; index < Slots.Length; index++)
            {
                values[index] = Slots[index].Shape.Write(Slots[index].Get(source), arena);
            }
        }

        public object Read(QmValue* values)
        {
            object made = Blank();
            for (int index = 0; index < Slots.Length; index++)
            {
                Slots[index].Set(made, Slots[index].Shape.Read(values[index]));
            }
            return made;
        }
    }

    /// <summary>One marked field or property.</summary>
    internal sealed class Slot
    {
        /// <summary>Where a word starts: in <c>MaxHPGain</c>, before H and before G.</summary>
        private const string WordStart = "(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])";

        public Slot(MemberInfo member, MemberAttribute mark, int depth)
        {
            (Member, Mark) = (member, mark);
            Name = mark.Name ?? Regex.Replace(member.Name.TrimStart('_'), WordStart, "_").ToLowerInvariant();
            switch (member)
            {
                case FieldInfo field:
                    (Type, Get, Set) = (field.FieldType, field.GetValue, field.SetValue);
                    break;
                case PropertyInfo { CanRead: true, CanWrite: true } property:
                    (Type, Get, Set) = (property.PropertyType, property.GetValue, property.SetValue);
                    break;
                default:
                    throw new ArgumentException($"{Path} needs a getter and a setter.");
            }
            try
            {
                Shape shape = Shape.Of(Type, mark.Steps, depth);
                Shape = mark.IsOptional ? shape.Optional() : shape;
            }
            catch (ArgumentException cause) when (depth == 0)
            {
                throw new ArgumentException($"{Path}: {cause.Message}", cause);
            }
        }

        public MemberInfo Member { get; }
        public MemberAttribute Mark { get; }
        public string Name { get; }
        public Type Type { get; }
        public Shape Shape { get; }
        public Func<object, object?> Get { get; }
        public Action<object, object?> Set { get; }
        public string Path => $"{Member.DeclaringType.Name}.{Member.Name}";
    }
}
