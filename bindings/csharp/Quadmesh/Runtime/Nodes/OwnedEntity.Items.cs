using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    // One item of a list, an array or a dictionary, without a copy of the others.
    public sealed unsafe partial class OwnedEntity
    {
        /// <summary>How many items a list or a dictionary has.</summary>
        public int ItemCount(IField<ICollection> field)
        {
            IDeclaredField of = WithItems(field, out _, out _);
            nuint count;
            Check(Native.qm_node_item_count(Handle, Id.Value, of.Class, of.Index, &count));
            return (int)count;
        }

        /// <summary>Reads one item of a list, if it is that long.</summary>
        public bool TryGetItem<T>(IField<IList<T>> field, int index, [MaybeNullWhen(false)] out T item) =>
            TryGet(field, index, out item);

        /// <summary>Reads one item of a dictionary, if it has that key.</summary>
        public bool TryGetItem<TKey, T>(
            IField<IDictionary<TKey, T>> field, TKey key, [MaybeNullWhen(false)] out T item) =>
            TryGet(field, key, out item);

        /// <summary>Replaces an item of a list.</summary>
        public void SetItem<T>(IField<IList<T>> field, int index, T item) => Put(field, index, item);

        /// <summary>Gives a dictionary's key that item.</summary>
        public void SetItem<TKey, T>(IField<IDictionary<TKey, T>> field, TKey key, T item) => Put(field, key, item);

        /// <summary>Adds an item to the end of a list.</summary>
        public void AddItem<T>(IField<IList<T>> field, T item)
        {
            using var arena = Arena.Rent();
            IDeclaredField of = WithItems(field, out _, out Shape items);
            Check(Native.qm_node_push_item(Handle, Id.Value, of.Class, of.Index, items.Write(item, arena)));
        }

        /// <summary>Puts an item into a list. Those after it move, and are sent again.</summary>
        public void InsertItem<T>(IField<IList<T>> field, int index, T item)
        {
            using var arena = Arena.Rent();
            IDeclaredField of = WithItems(field, out _, out Shape items);
            Check(Native.qm_node_insert_item(
                Handle, Id.Value, of.Class, of.Index, (nuint)index, items.Write(item, arena)));
        }

        /// <summary>Takes an item out of a list, if it is that long. Those after it move, and are sent again.</summary>
        public bool RemoveItem<T>(IField<IList<T>> field, int index) => Remove(field, index);

        /// <summary>Takes an item out of a dictionary, if it has that key.</summary>
        public bool RemoveItem<TKey, T>(IField<IDictionary<TKey, T>> field, TKey key) => Remove(field, key);

        private static IDeclaredField WithItems(object field, out Shape keys, out Shape items)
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
                Handle, Id.Value, of.Class, of.Index, keys.Write(key, arena), &value, &isFound));
            object? read = items.Take(value);
            item = isFound ? (T)read! : default;
            return isFound;
        }

        private void Put(object field, object? key, object? item)
        {
            using var arena = Arena.Rent();
            IDeclaredField of = WithItems(field, out Shape keys, out Shape items);
            Check(Native.qm_node_set_item(
                Handle, Id.Value, of.Class, of.Index, keys.Write(key, arena), items.Write(item, arena)));
        }

        private bool Remove(object field, object? key)
        {
            using var arena = Arena.Rent();
            IDeclaredField of = WithItems(field, out Shape keys, out _);
            bool wasThere;
            Check(Native.qm_node_remove_item(Handle, Id.Value, of.Class, of.Index, keys.Write(key, arena), &wasThere));
            return wasThere;
        }
    }
}
