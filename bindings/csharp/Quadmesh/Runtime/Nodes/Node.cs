using System;
using System.Collections.Generic;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>What a node says about itself.</summary>
    public sealed class NodeOptions
    {
        /// <summary>For a node of that name, with no classes yet.</summary>
        public NodeOptions(string name) => Name = name;

        /// <summary>No two connected nodes have the same.</summary>
        public string Name { get; }

        /// <summary>It is given only entities of these classes, and of their previous versions.</summary>
        public IList<Type> Classes { get; } = new List<Type>();

        /// <summary>Its share of the load. With 0 it is a service, and has no cells.</summary>
        public double Capacity { get; set; } = 1;

        /// <summary>If set, it has cells only in there.</summary>
        public Box? Area { get; set; }

        /// <summary>
        /// If set, it loads terrain in squares of this side, and gets a <see cref="LoadTerrainEvent"/>.
        /// </summary>
        public double? Terrain { get; set; }

        /// <summary>The game's name. A world keeps it, and refuses the nodes of a game with another.</summary>
        public string? Game { get; set; }

        /// <summary>The version of the game that it runs.</summary>
        public string? GameVersion { get; set; }

        /// <summary>The REST port of the Agones sidecar. By default AGONES_SDK_HTTP_PORT, if that is set.</summary>
        public ushort AgonesPort { get; set; }

        /// <summary>
        /// Set it if the game reports to Agones by itself. Otherwise the node does, for as long as
        /// <see cref="Node.NextStep"/> is called, and retires when the fleet asks it to.
        /// </summary>
        public bool IgnoresAgones { get; set; }

        /// <summary>
        /// Asks for a <see cref="GhostEnteredEvent"/> and a <see cref="GhostLeftEvent"/> as each ghost comes and goes.
        /// </summary>
        public bool GhostEvents { get; set; }
    }

    /// <summary>Names one commit, to ask later whether it is saved.</summary>
    public readonly struct CommitId
    {
        // The native library writes these two.
        internal ulong Link { get; }

        /// <summary>The tick of its step.</summary>
        public ulong Tick { get; }
    }

    /// <summary>
    /// A game server's place in the mesh, for one thread at a time. Its members are for use between steps. Disposing
    /// of it hands what it owns to other nodes, as of its last commit.
    /// </summary>
    public sealed unsafe class Node : IDisposable
    {
        private QmNode* handle;
        private Step? last;
        private int steppingThread = Environment.CurrentManagedThreadId;

        private Node(QmNode* handle)
        {
            this.handle = handle;
            AppDomain.CurrentDomain.UnhandledException += LeaveIfStepFailed;
            AppDomain.CurrentDomain.DomainUnload += LeaveWithDomain;
        }

        /// <summary>Whether it has a link to the daemon.</summary>
        public bool IsConnected => Standing().is_connected;

        /// <summary>Why it has lost its link or could not get one, or else null. It goes on trying.</summary>
        public string? LastDisconnect
        {
            get
            {
                Status status = Native.qm_node_check_link(Handle);
                if (status == Status.WrongState)
                {
                    return Utf8.Read(Native.qm_error_message());
                }
                Check(status);
                return null;
            }
        }

        /// <summary>Whether it had a cell or an entity at its last step.</summary>
        public bool IsInUse => Standing().is_in_use;

        /// <summary>How far a drain has come, whether this node or an operator asked for it.</summary>
        public DrainState DrainState => Standing().drain;

        private QmNode* Handle => handle != null ? handle : throw new ObjectDisposedException(nameof(Node));

        /// <summary>Returns at once. The node connects in the background, and rejoins after any loss.</summary>
        /// <param name="options">Its name and classes.</param>
        /// <param name="daemon">The daemon's mesh address, or several with commas between them.</param>
        /// <param name="secret">The text of the daemon's key file.</param>
        public static Node Connect(NodeOptions options, string daemon, string secret)
        {
            using var arena = Arena.Rent();
            Box area = options.Area.GetValueOrDefault();
            var raw = new QmNodeOptions
            {
                size = (nuint)sizeof(QmNodeOptions),
                name = arena.Text(options.Name),
                daemon = arena.Text(daemon),
                secret = arena.Text(secret),
                classes = DeclaredClass.Handles(options.Classes, arena, out nuint count),
                class_count = count,
                capacity = Share.Of(options.Capacity),
                terrain = options.Terrain.GetValueOrDefault(),
                area = options.Area.HasValue ? &area : null,
                game_version = arena.Text(options.GameVersion),
                game = arena.Text(options.Game),
                agones_port = options.AgonesPort,
                ignores_agones = options.IgnoresAgones,
                ghost_events = options.GhostEvents,
            };
            QmNode* node;
            Check(Native.qm_node_connect(&raw, &node));
            return new Node(node);
        }

        /// <summary>The next tick, or null if none came in time. In an engine's own loop, give no timeout.</summary>
        /// <exception cref="QuadmeshException">Refused, if the daemon has turned the node away for good.</exception>
        public Step? NextStep(TimeSpan timeout = default)
        {
            bool isEndless = timeout == System.Threading.Timeout.InfiniteTimeSpan;
            double milliseconds = isEndless ? uint.MaxValue : Math.Clamp(timeout.TotalMilliseconds, 0, uint.MaxValue);
            bool isOpen;
            steppingThread = Environment.CurrentManagedThreadId;
            Check(Native.qm_node_next_step(Handle, (uint)milliseconds, &isOpen));
            return isOpen ? last = new Step(Handle) : null;
        }

        /// <summary>Wait until a commit is durable before acting outside the world on what it did.</summary>
        public Durability DurabilityOf(CommitId commit)
        {
            Durability durability;
            Check(Native.qm_node_durability(Handle, commit, &durability));
            return durability;
        }

        /// <summary>Asks for all that it owns to be moved away. Go on stepping while that is underway.</summary>
        public void Drain() => Check(Native.qm_node_drain(Handle));

        /// <summary>Asks for a drain as soon as the other nodes can carry the load.</summary>
        public void Retire() => Check(Native.qm_node_retire(Handle));

        /// <summary>Whether to take the entities that it is offered. At first it does.</summary>
        public void AcceptOffers(bool accepts) => Check(Native.qm_node_accept_offers(Handle, accepts));

        /// <summary>Leaves the mesh. Drain it first to make that seamless.</summary>
        public void Dispose()
        {
            Check(Native.qm_node_free(handle));
            handle = null;
            AppDomain.CurrentDomain.UnhandledException -= LeaveIfStepFailed;
            AppDomain.CurrentDomain.DomainUnload -= LeaveWithDomain;
            if (last != null)
            {
                last.IsOver = true;
            }
        }

        /// <summary>
        /// The runtime may end the process without disposing of the step. The daemon would then notice only the
        /// silence, and not learn what the game failed on.
        /// </summary>
        private void LeaveIfStepFailed(object sender, UnhandledExceptionEventArgs failure)
        {
            if (failure.IsTerminating && steppingThread == Environment.CurrentManagedThreadId
                && last is { IsOver: false })
            {
                Dispose();
            }
        }

        /// <summary>
        /// Unity's editor unloads the game and keeps the native library, where the node would live on under its name.
        /// One that another thread uses cannot be freed safely from here.
        /// </summary>
        private void LeaveWithDomain(object sender, EventArgs unloading)
        {
            if (steppingThread == Environment.CurrentManagedThreadId)
            {
                Dispose();
            }
        }

        private QmStanding Standing()
        {
            var standing = new QmStanding { size = (nuint)sizeof(QmStanding) };
            Check(Native.qm_node_standing(Handle, &standing));
            return standing;
        }
    }
}
