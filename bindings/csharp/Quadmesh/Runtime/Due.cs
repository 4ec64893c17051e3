namespace Quadmesh
{
    /// <summary>
    /// The ticks that an entity has not been stepped through. It is usually one, and more after a slow frame or a
    /// node's death. Run the game once for each, with foreach.
    /// </summary>
    public readonly struct Due
    {
        // The native library writes these two.

        /// <summary>The earliest of them.</summary>
        public ulong First { get; }

        /// <summary>How many there are.</summary>
        public long Count { get; }

        /// <summary>For foreach.</summary>
        public Enumerator GetEnumerator() => new Enumerator(this);

        /// <summary>Goes through the ticks, with no garbage.</summary>
        public struct Enumerator
        {
            private long left;

            internal Enumerator(Due due) => (Current, left) = (unchecked(due.First - 1), due.Count);

            /// <summary>The tick that it is at.</summary>
            public ulong Current { get; private set; }

            /// <summary>Goes to the next tick, if there is one.</summary>
            public bool MoveNext()
            {
                Current = unchecked(Current + 1);
                return left-- > 0;
            }
        }
    }
}
