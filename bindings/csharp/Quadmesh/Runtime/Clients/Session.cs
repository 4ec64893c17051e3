using System;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>How a session stood when it was read. What is not known yet is zero.</summary>
    public readonly struct Session
    {
        private readonly QmSession raw;

        internal Session(in QmSession raw) => this.raw = raw;

        public Phase Phase => raw.Phase;
        public DisconnectReason? ClosedBecause => Phase == Phase.Closed ? (DisconnectReason)raw.Reason : null;
        public EntityId? Avatar => EntityId.OrNull(raw.Avatar);
        public EntityId? Driven => EntityId.OrNull(raw.Driven);

        /// <summary>The frame that should be arriving now, with its fraction. Draw others 3 ticks before it.</summary>
        public double Time => raw.Time;

        public TimeSpan RoundTrip => new TimeSpan((long)(raw.RoundTripSeconds * TimeSpan.TicksPerSecond));
        public ulong Snapshots => raw.Snapshots;
        public ulong PayloadBytes => raw.PayloadBytes;
        public ulong EntityUpdates => raw.EntityUpdates;

        /// <summary>Times that the world showed another avatar than was predicted.</summary>
        public ulong Corrections => raw.Corrections;

        public ulong Reconnects => raw.Reconnects;

        /// <summary>The number of the last input that a snapshot has shown.</summary>
        public ulong InputsApplied => raw.InputsApplied;
    }
}
