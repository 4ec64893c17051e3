using System.Collections.Generic;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    // Changes to one item of a list, an array or a dictionary, without a copy of the others.
    public sealed unsafe partial class OwnedEntity
    {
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
