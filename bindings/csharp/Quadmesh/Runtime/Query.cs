using System;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>Which entities to find. Each method gives a narrower copy.</summary>
    public struct Query
    {
        private IntPtr ofClass;
        private Place? centre;
        private double radius;
        private double time;
        private bool isOwned;

        public static Query All => default;

        public readonly Query Of<T>() where T : class
        {
            Query copy = this;
            copy.ofClass = DeclaredClass.Of(typeof(T)).Handle;
            return copy;
        }

        /// <summary>Those within a radius, on the ground.</summary>
        public readonly Query Near(Place centre, double radius)
        {
            Query copy = this;
            (copy.centre, copy.radius) = (centre, radius);
            return copy;
        }

        /// <summary>Those that this node owns.</summary>
        public readonly Query Owned()
        {
            Query copy = this;
            copy.isOwned = true;
            return copy;
        }

        /// <summary>Has positions given as <see cref="Entity.PositionAt"/> gives them.</summary>
        public readonly Query At(double time)
        {
            Query copy = this;
            copy.time = time;
            return copy;
        }

        /// <summary>It points to <paramref name="place"/>, which it fills.</summary>
        internal readonly unsafe QmQuery Raw(Place* place)
        {
            *place = centre.GetValueOrDefault();
            return new QmQuery
            {
                Size = (nuint)sizeof(QmQuery),
                OfClass = ofClass,
                Centre = centre.HasValue ? place : null,
                Radius = radius,
                Time = time,
                IsOwned = Convert.ToByte(isOwned),
            };
        }
    }

    /// <summary>
    /// The ticks that an entity has not been stepped through. It is usually one, and more after a slow frame or a
    /// node's death. Run the game once for each, with foreach.
    /// </summary>
    public readonly struct Due
    {
        // The native library writes these two.
        public ulong First { get; }
        public long Count { get; }

        public TickEnumerator GetEnumerator() => new TickEnumerator(this);
    }

    public struct TickEnumerator
    {
        private long left;

        internal TickEnumerator(Due due) => (Current, left) = (unchecked(due.First - 1), due.Count);

        public ulong Current { get; private set; }

        public bool MoveNext()
        {
            Current = unchecked(Current + 1);
            return left-- > 0;
        }
    }
}
