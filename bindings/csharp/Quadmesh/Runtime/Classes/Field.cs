using System;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>Makes a <see cref="Field{T}"/>.</summary>
    public static class Field
    {
        /// <summary>Names one field by its C# member. Keep the result in a static field.</summary>
        public static Field<TValue> Of<TClass, TValue>(string member) where TClass : class
        {
            DeclaredClass declared = DeclaredClass.Of(typeof(TClass));
            int index = Array.FindIndex(declared.Layout.Slots, slot => slot.Member.Name == member);
            if (index < 0 || declared.Layout.Slots[index].Type != typeof(TValue))
            {
                throw new ArgumentException($"{typeof(TClass).Name} has no {typeof(TValue).Name} [Field] {member}.");
            }
            return new Field<TValue>(declared, index);
        }
    }

    /// <summary>A <see cref="Field{T}"/> of any type, so that a call can ask for any list or any dictionary.</summary>
    public interface IField<out T>
    {
    }

    /// <summary>What the native library needs of a field.</summary>
    internal interface IDeclaredField
    {
        unsafe QmClass* Class { get; }
        uint Index { get; }
        Shape Shape { get; }
    }

    /// <summary>One field of an entity class, to get or set without the others.</summary>
    public sealed unsafe class Field<T> : IField<T>, IDeclaredField
    {
        private readonly Shape shape;

        internal Field(DeclaredClass declared, int index)
        {
            Class = declared.Handle;
            (Index, shape) = ((uint)index, declared.Layout.Slots[index].Shape);
        }

        internal QmClass* Class { get; }
        internal uint Index { get; }

        QmClass* IDeclaredField.Class => Class;
        uint IDeclaredField.Index => Index;
        Shape IDeclaredField.Shape => shape;

        internal QmValue Write(T value, Arena arena) => shape.Write(value, arena);

        internal T Take(QmValue value) => (T)shape.Take(value)!;
    }
}
