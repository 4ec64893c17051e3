using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    // On a node: reading one item of a list, an array or a dictionary, without a copy of the others.
    public unsafe partial class Entity
    {
        private QmNode* NodeHandle => view is Step step
            ? step.Handle
            : throw new InvalidOperationException("Only a node reads single items. On a client, use Get.");

        /// <summary>How many items a list or a dictionary has.</summary>
        public int ItemCount(IField<ICollection> field)
        {
            IDeclaredField of = WithItems(field, out _, out _);
            nuint count;
            Check(Native.qm_node_item_count(NodeHandle, Id.Value, of.Class, of.Index, &count));
            return (int)count;
        }

        /// <summary>Reads one item of a list, if it is that long.</summary>
        public bool TryGetItem<T>(IField<IList<T>> field, int index, [MaybeNullWhen(false)] out T item) =>
            TryGet(field, index, out item);

        /// <summary>Reads one item of a dictionary, if it has that key.</summary>
        public bool TryGetItem<TKey, T>(
            IField<IDictionary<TKey, T>> field, TKey key, [MaybeNullWhen(false)] out T item) =>
            TryGet(field, key, out item);

        private protected static IDeclaredField WithItems(object field, out Shape keys, out Shape items)
        {
            if (!(field is IDeclaredField { Shape: { Items: { } shapes } } declared))
            {
                throw new ArgumentException("It is no field that holds a list or a dictionary.", nameof(field));
            }
            (keys, items) = shapes;
            return declared;
        }

        private bool TryGet<T>(object field, object? key, [MaybeNullWhen(false)] out T item)
        {
            using var arena = Arena.Rent();
            IDeclaredField of = WithItems(field, out Shape keys, out Shape items);
            QmValue value;
            bool isFound;
            Check(Native.qm_node_get_item(
                NodeHandle, Id.Value, of.Class, of.Index, keys.Write(key, arena), &value, &isFound));
            object? read = items.Take(value);
            item = isFound ? (T)read! : default;
            return isFound;
        }
    }
}
