using System;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>How a session stood when it was read. What is not known yet is zero.</summary>
    public readonly struct Session
    {
        private readonly QmSession raw;

        internal Session(in QmSession raw) => this.raw = raw;

        /// <summary>Where it stands.</summary>
        public SessionState State => raw.State;

        /// <summary>Why it is over, if it is.</summary>
        public DisconnectReason? ClosedBecause => State == SessionState.Closed ? (DisconnectReason)raw.Reason : null;

        /// <summary>The player's own entity.</summary>
        public EntityId? Avatar => EntityId.OrNull(raw.Avatar);

        /// <summary>What the inputs move: the avatar, or the vehicle that it drives.</summary>
        public EntityId? Driven => EntityId.OrNull(raw.Driven);

        /// <summary>The frame that should be arriving now, with its fraction. Draw others 3 ticks before it.</summary>
        public double Time => raw.Time;

        /// <summary>To the daemon and back.</summary>
        public TimeSpan RoundTrip => new TimeSpan((long)(raw.RoundTripSeconds * TimeSpan.TicksPerSecond));

        /// <summary>Snapshots applied.</summary>
        public ulong Snapshots => raw.Snapshots;

        /// <summary>Their bytes.</summary>
        public ulong PayloadBytes => raw.PayloadBytes;

        /// <summary>The entities that they carried.</summary>
        public ulong EntityUpdates => raw.EntityUpdates;

        /// <summary>Times that the world showed another avatar than was predicted.</summary>
        public ulong Corrections => raw.Corrections;

        /// <summary>Times that it resumed after a lost link.</summary>
        public ulong Reconnects => raw.Reconnects;

        /// <summary>The number of the last input that a snapshot has shown.</summary>
        public ulong InputsApplied => raw.InputsApplied;
    }
}
