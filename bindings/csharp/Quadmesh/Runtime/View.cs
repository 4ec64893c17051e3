using System;
using System.Collections.Generic;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>What a node sees in one step, or a client while it is locked. Its entities end with it.</summary>
    public abstract unsafe class View
    {
        private readonly QmView* view;
        private readonly QmWorld world;

        private protected View(QmView* view)
        {
            this.view = view;
            var found = new QmWorld { size = (nuint)sizeof(QmWorld) };
            Check(Native.qm_view_world(view, &found));
            world = found;
        }

        /// <summary>A node's step, or the newest frame that a client has.</summary>
        public ulong Tick => world.tick;

        /// <summary>Rises each time the daemon starts. After a crash, ticks that were not saved come again.</summary>
        public ulong Term => world.term;

        /// <summary>Ticks in a second of game time; 0 on a client that has not joined.</summary>
        public int TickHz => (int)world.tick_hz;

        /// <summary>The corners of every space.</summary>
        public Box Bounds => world.bounds;

        internal bool IsOver { get; set; }

        /// <summary>How many loops over events or owned entities the game is within.</summary>
        internal int OpenLoops { get; set; }

        internal QmView* ViewHandle => (QmView*)WhileOpen(view);
        private protected double NodeGhostRadius => world.ghost_radius;

        /// <summary>The events that wait. Each is read once.</summary>
        public IEnumerable<MeshEvent> Events()
        {
            OpenLoops++;
            try
            {
                while (NextEvent() is MeshEvent told)
                {
                    yield return told;
                }
            }
            finally
            {
                OpenLoops--;
            }
        }

        /// <summary>Follows a weak reference: null if the entity is gone, or is not in view.</summary>
        public Entity? Find(EntityId id)
        {
            Position unused;
            Status status = Native.qm_view_position(ViewHandle, id.Value, 0, &unused);
            Check(status == Status.NotFound ? Status.Ok : status);
            return status == Status.Ok ? new Entity(this, id) : null;
        }

        /// <summary>The entities in view that match.</summary>
        public IReadOnlyList<Entity> Entities(Query query = default) =>
            Array.ConvertAll(Ids(query), id => new Entity(this, id));

        /// <summary>
        /// Fills a row for each entity that matches, in one native call and with no garbage. The spans that are not
        /// empty must be as long as <paramref name="ids"/>.
        /// </summary>
        /// <returns>How many match, which may be more than there are rows.</returns>
        public int Fill(
            Query query, Span<EntityId> ids, Span<Position> positions = default, Span<Due> due = default) =>
            Fill(query, ids, positions, due, null);

        /// <summary>The same for the entities of one class, with a new object of all the fields of each.</summary>
        public int Fill<T>(
            Query query, Span<EntityId> ids, Span<T> fields, Span<Position> positions = default,
            Span<Due> due = default)
            where T : class
        {
            CheckRows(ids.Length, fields.Length, nameof(fields), mayBeEmpty: false);
            DeclaredClass declared = DeclaredClass.Of(typeof(T));
            using var arena = Arena.Rent();
            int cells = checked(ids.Length * declared.Width);
            QmValue* values = arena.Array<QmValue>(cells);
            try
            {
                int count = Fill(query.Of<T>(), ids, positions, due, values);
                for (int row = 0; row < Math.Min(count, ids.Length); row++)
                {
                    fields[row] = (T)declared.Layout.Read(values + row * declared.Width);
                }
                return count;
            }
            finally
            {
                Native.qm_values_free(values, (nuint)cells);
            }
        }

        private protected abstract Status NextEvent(QmEvent* raw);

        private protected void* WhileOpen(void* handle) =>
            IsOver ? throw new QuadmeshException(Status.NotOpen, "its step or lock is over") : handle;

        private protected EntityId[] Ids(Query query)
        {
            var ids = new EntityId[Fill(query, default)];
            Fill(query, ids);
            return ids;
        }

        private protected static void CheckRows(int rows, int length, string name, bool mayBeEmpty = true)
        {
            if (length != rows && !(mayBeEmpty && length == 0))
            {
                throw new ArgumentException($"It has {length} rows, and the IDs have {rows}.", name);
            }
        }

        private int Fill(
            Query query, Span<EntityId> ids, Span<Position> positions, Span<Due> due, QmValue* values)
        {
            CheckRows(ids.Length, positions.Length, nameof(positions));
            CheckRows(ids.Length, due.Length, nameof(due));
            fixed (EntityId* firstId = ids)
            fixed (Position* firstPosition = positions)
            fixed (Due* firstDue = due)
            {
                var columns = new QmColumns
                {
                    size = (nuint)sizeof(QmColumns),
                    rows = (nuint)ids.Length,
                    ids = (ulong*)firstId,
                    positions = firstPosition,
                    due = firstDue,
                    values = values,
                };
                Place centre;
                QmQuery raw = query.Raw(&centre);
                nuint count;
                Check(Native.qm_view_query(ViewHandle, &raw, &columns, &count));
                return (int)count;
            }
        }

        private MeshEvent? NextEvent()
        {
            var raw = new QmEvent { size = (nuint)sizeof(QmEvent) };
            MeshEvent? told;
            do
            {
                Check(NextEvent(&raw));
                told = MeshEvent.Decode(raw);
            }
            while (told is null && raw.kind != QmEventKind.None);
            return told;
        }
    }
}
