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
        public SessionState State => raw.state;

        /// <summary>Why it is over, if it is.</summary>
        public DisconnectReason? ClosedBecause => State == SessionState.Closed ? (DisconnectReason)raw.reason : null;

        /// <summary>The player's own entity.</summary>
        public EntityId? Avatar => EntityId.OrNull(raw.avatar);

        /// <summary>What the inputs move: the avatar, or the vehicle that it drives.</summary>
        public EntityId? Driven => EntityId.OrNull(raw.driven);

        /// <summary>The frame that should be arriving now, with its fraction. Draw others 3 ticks before it.</summary>
        public double Time => raw.time;

        /// <summary>
        /// How fast the world's clock runs: 1, or less while overload has slowed it. <see cref="Time"/> and
        /// <see cref="Connection.InputsDue"/> follow it. Scale the game's own animations by it.
        /// </summary>
        public double TimeRate => raw.time_rate;

        /// <summary>To the daemon and back.</summary>
        public TimeSpan RoundTrip => new TimeSpan((long)(raw.round_trip_seconds * TimeSpan.TicksPerSecond));

        /// <summary>Snapshots applied.</summary>
        public ulong Snapshots => raw.snapshots;

        /// <summary>Their bytes.</summary>
        public ulong PayloadBytes => raw.payload_bytes;

        /// <summary>The entities that they carried.</summary>
        public ulong EntityUpdates => raw.entity_updates;

        /// <summary>Times that the world showed another avatar than was predicted.</summary>
        public ulong Corrections => raw.corrections;

        /// <summary>Times that it resumed after a lost link.</summary>
        public ulong Reconnects => raw.reconnects;

        /// <summary>The number of the last input that a snapshot has shown.</summary>
        public ulong InputsApplied => raw.inputs_applied;
    }
}
