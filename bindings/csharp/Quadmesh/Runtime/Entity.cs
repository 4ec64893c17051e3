using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>An entity in view, for as long as its <see cref="View"/> lasts. To keep one, keep its ID.</summary>
    public unsafe partial class Entity
    {
        private readonly View view;

        internal Entity(View view, EntityId id) => (this.view, Id) = (view, id);

        /// <summary>What names it for ever, on every node and client.</summary>
        public EntityId Id { get; }

        /// <summary>Where it is now.</summary>
        public Position Position => PositionAt(0);

        /// <summary>Its position and its space.</summary>
        public Place Place => Describe().place;

        /// <summary>What it is attached to.</summary>
        public EntityId? Parent => EntityId.OrNull(Describe().parent);

        /// <summary>Whether this node may change it. On a node, any other is a ghost.</summary>
        public bool IsOwned => Describe().is_owned;

        /// <summary>On a client: the last frame that carried it.</summary>
        public ulong Frame => Describe().frame;

        /// <summary>
        /// The last tick that it was stepped to; on a client, as of that frame. A ghost is usually one tick behind the
        /// step, and more while its owner is slow or gone.
        /// </summary>
        public ulong Tick => Describe().tick;

        /// <summary>On a client: a number for the node that simulates it.</summary>
        public int NodeNumber => (int)Describe().node;

        /// <summary>The name in its class's <see cref="EntityClassAttribute"/>.</summary>
        public string ClassName
        {
            get
            {
                QmEntity found = Describe();
                return Utf8.Read(found.class_name);
            }
        }

        /// <summary>On a node: the key that it was spawned with.</summary>
        public string? Key
        {
            get
            {
                QmEntity found = Describe();
                return found.key[0] == 0 ? null : Utf8.Read(found.key);
            }
        }

        /// <summary>On a node: whose avatar it is.</summary>
        public string? Player
        {
            get
            {
                QmEntity found = Describe();
                return found.player[0] == 0 ? null : Utf8.Read(found.player);
            }
        }

        /// <summary>
        /// On a client: where to draw it at a time. On a node: where a client drew it, if it has a <see cref="Trail"/>.
        /// </summary>
        public Position PositionAt(double time)
        {
            Position position;
            Check(Native.qm_view_position(view.ViewHandle, Id.Value, time, &position));
            return position;
        }

        /// <summary>Whether it is of any version of the class.</summary>
        public bool Is<T>() where T : class
        {
            bool answer;
            Check(Native.qm_view_is(view.ViewHandle, Id.Value, DeclaredClass.Of(typeof(T)).Handle, &answer));
            return answer;
        }

        /// <summary>One field. One that may not be seen here reads as zero or empty.</summary>
        public T Get<T>(Field<T> field)
        {
            QmValue value;
            Check(Native.qm_view_get(view.ViewHandle, Id.Value, field.Class, field.Index, &value));
            return field.Take(value);
        }

        /// <summary>A copy of all its fields. Changing the copy changes nothing.</summary>
        public T Read<T>() where T : class
        {
            DeclaredClass declared = DeclaredClass.Of(typeof(T));
            using var arena = Arena.Rent();
            return (T)declared.Take(ReadValues(declared, arena));
        }

        /// <summary>The caller frees them.</summary>
        internal QmValue* ReadValues(DeclaredClass declared, Arena arena)
        {
            QmValue* values = arena.Array<QmValue>(declared.Width);
            Check(Native.qm_view_read(view.ViewHandle, Id.Value, declared.Handle, values, (nuint)declared.Width));
            return values;
        }

        private protected QmEntity Describe()
        {
            var found = new QmEntity { size = (nuint)sizeof(QmEntity) };
            Check(Native.qm_view_entity(view.ViewHandle, Id.Value, &found));
            return found;
        }
    }
}
