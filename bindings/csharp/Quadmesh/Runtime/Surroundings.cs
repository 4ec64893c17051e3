using System;
using System.Collections.Generic;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>A copy of an entity near the one that is being stepped.</summary>
    public class Neighbour
    {
        internal Neighbour(EntityId id, Position position, string className) =>
            (Id, Position, ClassName) = (id, position, className);

        /// <summary>What names it for ever, on every node and client.</summary>
        public EntityId Id { get; }

        /// <summary>Where it is.</summary>
        public Position Position { get; }

        /// <summary>The name in its class's <see cref="EntityClassAttribute"/>.</summary>
        public string ClassName { get; }
    }

    /// <summary>The same, with its fields.</summary>
    public sealed class Neighbour<T> : Neighbour where T : class
    {
        internal Neighbour(EntityId id, Position position, string className, T fields)
            : base(id, position, className) => Fields = fields;

        /// <summary>A field that may not be seen here is zero or empty.</summary>
        public T Fields { get; }
    }

    /// <summary>Apart from <see cref="ISimulated"/>, whose members are public and have no pointers.</summary>
    internal unsafe interface ISurrounded
    {
        Place Place { get; }
        double GhostRadius { get; }
        Status Search(double radius, QmClass* ofClass, QmColumns* columns, nuint* count);
    }

    /// <summary>What a step can read of the world, in the same way on a node and on a client.</summary>
    public static unsafe class Surroundings
    {
        /// <summary>Most searches find no more, and so take one native call.</summary>
        private const int UsualRows = 16;

        private delegate T RowReader<T>(EntityId id, Position position, string className, QmValue* values);

        /// <summary>Its space and position, to look it up in the game's own static world.</summary>
        public static Place GetPlace(this ISimulated entity) => Of(entity).Place;

        /// <summary>The world's ghost radius. On a node, a search beyond the ghosts throws.</summary>
        public static double GetGhostRadius(this ISimulated entity) => Of(entity).GhostRadius;

        /// <summary>
        /// The other entities within a radius on the ground, in the order of their IDs. A client has those in its view,
        /// as of the last snapshot. An <see cref="IDeterministic"/> step must not call this.
        /// </summary>
        public static IReadOnlyList<Neighbour> Nearby(this ISimulated entity, double radius) =>
            Search(Of(entity), radius, null, (id, position, name, _) => new Neighbour(id, position, name));

        /// <summary>Those of one class, with their fields.</summary>
        public static IReadOnlyList<Neighbour<T>> Nearby<T>(this ISimulated entity, double radius) where T : class
        {
            DeclaredClass declared = DeclaredClass.Of(typeof(T));
            return Search(Of(entity), radius, declared, (id, position, name, values) =>
                new Neighbour<T>(id, position, name, (T)declared.Layout.Read(values)));
        }

        private static ISurrounded Of(ISimulated entity) => entity as ISurrounded
            ?? throw new ArgumentException("Only an entity of a node or a client has surroundings.", nameof(entity));

        private static T[] Search<T>(
            ISurrounded entity, double radius, DeclaredClass? declared, RowReader<T> read, int rows = UsualRows)
        {
            using var arena = Arena.Rent();
            int width = declared?.Width ?? 0, nameSize = (int)Native.QM_NAME_SIZE;
            QmValue* values = arena.Array<QmValue>(checked(rows * width));
            var columns = new QmColumns
            {
                size = (nuint)sizeof(QmColumns),
                rows = (nuint)rows,
                ids = arena.Array<ulong>(rows),
                positions = arena.Array<Position>(rows),
                values = declared is null ? null : values,
                class_names = arena.Array<byte>(checked(rows * nameSize)),
            };
            try
            {
                nuint count;
                Check(entity.Search(radius, declared is null ? null : declared.Handle, &columns, &count));
                if ((int)count > rows)
                {
                    return Search(entity, radius, declared, read, (int)count);
                }
                var found = new T[count];
                for (int row = 0; row < found.Length; row++)
                {
                    string name = Utf8.Read(columns.class_names + row * nameSize);
                    var id = new EntityId(columns.ids[row]);
                    found[row] = read(id, columns.positions[row], name, values + row * width);
                }
                return found;
            }
            finally
            {
                Native.qm_values_free(values, (nuint)(rows * width));
            }
        }
    }
}
