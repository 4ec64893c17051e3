using System;
using System.Numerics;
using System.Runtime.InteropServices;

namespace Quadmesh.Interop
{
    [StructLayout(LayoutKind.Explicit, Size = 32)]
    internal unsafe struct QmValue
    {
        [FieldOffset(0)] public Kind Kind;
        [FieldOffset(4)] public int Count;
        [FieldOffset(8)] public long Integer;
        [FieldOffset(8)] public ulong Natural;
        [FieldOffset(8)] public double Real;
        [FieldOffset(8)] public Vector3 Vector;
        [FieldOffset(8)] public Quaternion Rotation;
        [FieldOffset(8)] public IntPtr Pointer;
        [FieldOffset(24)] public ulong Storage;

        public readonly ReadOnlySpan<byte> Bytes => new ReadOnlySpan<byte>((void*)Pointer, Count);

        public readonly ReadOnlySpan<QmValue> Items =>
            new ReadOnlySpan<QmValue>((void*)Pointer, Kind == Kind.Map ? 2 * Count : Count);

        public static QmValue Of(Kind kind, void* contents, int count) =>
            new QmValue { Kind = kind, Pointer = (IntPtr)contents, Count = count };

        public readonly bool IsSame(in QmValue other)
        {
            if (Kind != other.Kind || Count != other.Count)
            {
                return false;
            }
            switch (Kind)
            {
                case Kind.Text or Kind.Bytes:
                    return Bytes.SequenceEqual(other.Bytes);
                case Kind.List or Kind.Map or Kind.Record:
                    for (int index = 0; index < Items.Length; index++)
                    {
                        if (!Items[index].IsSame(other.Items[index]))
                        {
                            return false;
                        }
                    }
                    return true;
                case Kind.Vector or Kind.Rotation:
                    return Rotation.Equals(other.Rotation);
                default:
                    return Natural == other.Natural;
            }
        }
    }
}
