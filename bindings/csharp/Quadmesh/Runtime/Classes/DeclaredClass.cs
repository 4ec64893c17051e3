using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.InteropServices;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>An entity class, declared to the native library once and kept as long as its type.</summary>
    internal sealed unsafe class DeclaredClass : ICallback
    {
        private static readonly ConcurrentDictionary<Type, DeclaredClass> Known =
            new ConcurrentDictionary<Type, DeclaredClass>();

        private readonly IDeterministic? course;
        private readonly DeclaredClass? previous;
        private readonly MethodInfo? migrate;

        private DeclaredClass(Type type)
        {
            EntityClassAttribute mark = Mark(type);
            Layout = new Layout(type, depth: 0);
            course = typeof(IDeterministic).IsAssignableFrom(type) ? (IDeterministic)Layout.Blank() : null;
            Type[] migrations = Array.FindAll(
                type.GetInterfaces(), it => it.IsGenericType && it.GetGenericTypeDefinition() == typeof(IMigrates<>));
            if (migrations.Length > 0)
            {
                Type old = migrations[0].GetGenericArguments()[0];
                if (migrations.Length > 1 || Mark(old).Version >= mark.Version)
                {
                    throw new ArgumentException($"{type.Name} can migrate from one class, of a lower Version.");
                }
                (previous, migrate) = (Of(old), migrations[0].GetMethod(nameof(IMigrates<object>.MigrateFrom)));
            }
            Handle = Declare(mark);
        }

        public QmClass* Handle { get; }
        public Layout Layout { get; }
        public int Width => Layout.Slots.Length;

        public static DeclaredClass Of(Type type) => Known.GetOrAdd(type, it => new DeclaredClass(it));

        public static QmClass** Handles(IList<Type> types, Arena arena, out nuint count)
        {
            var handles = new List<Type>(types).ConvertAll(type => (IntPtr)Of(type).Handle).ToArray();
            count = (nuint)handles.Length;
            return (QmClass**)arena.Copy<IntPtr>(handles);
        }

        public static QmFields Fields(object fields, Arena arena)
        {
            DeclaredClass declared = Of((fields ?? throw new ArgumentNullException(nameof(fields))).GetType());
            QmValue* values = declared.Layout.Write(fields, arena);
            return new QmFields { of_class = declared.Handle, values = values, count = (nuint)declared.Width };
        }

        /// <summary>Makes an object of the values that a call has read, and frees them.</summary>
        public object Take(QmValue* values)
        {
            try
            {
                return Layout.Read(values);
            }
            finally
            {
                Native.qm_values_free(values, (nuint)Width);
            }
        }

        public void Step(ISimulated entity, ReadOnlySpan<byte> input) => course?.Step(entity);

        public void Migrate(QmValue* old, QmSimulated* entity)
        {
            object fresh = Layout.Blank();
            migrate!.Invoke(fresh, new[] { previous!.Layout.Read(old) });
            using var arena = Arena.Rent();
            QmValue* values = Layout.Write(fresh, arena);
            for (uint index = 0; index < Width; index++)
            {
                Check(Native.qm_simulated_set(entity, Handle, index, values[index]));
            }
        }

        public void Fail(Exception exception) => EntityClasses.Report(
            exception is TargetInvocationException { InnerException: Exception thrown } ? thrown : exception);

        private static EntityClassAttribute Mark(Type type) => type.GetCustomAttribute<EntityClassAttribute>()
            ?? throw new ArgumentException($"{type.Name} has no [EntityClass].");

        private QmClass* Declare(EntityClassAttribute mark)
        {
            using var arena = Arena.Rent();
            QmField* fields = arena.Array<QmField>(Width);
            for (int index = 0; index < Width; index++)
            {
                Slot slot = Layout.Slots[index];
                var field = slot.Mark as FieldAttribute
                    ?? throw new ArgumentException($"{slot.Path} needs a [Field], with its audience.");
                fields[index].name = arena.Text(slot.Name);
                fields[index].type = arena.Text(slot.Shape.Text);
                fields[index].audience = (uint)field.Audience | (field.IsFar ? Native.QM_FAR : 0);
            }
            var options = new QmClassOptions
            {
                size = (nuint)sizeof(QmClassOptions),
                name = arena.Text(mark.Name),
                fields = fields,
                field_count = (nuint)Width,
                weight = Share.Of(mark.Weight),
                priority = Share.Of(mark.Priority),
                ghost_radius = mark.GhostRadius,
                version = mark.Version,
                is_transient = mark.IsTransient,
                sleeps = mark.Sleeps,
                step = course is null ? null : Callbacks.Step,
                previous = previous is null ? null : previous.Handle,
                migrate = previous is null ? null : Callbacks.Migrate,
                user = (void*)GCHandle.ToIntPtr(GCHandle.Alloc(this, GCHandleType.Normal)),
            };
            QmClass* handle;
            Status status = Native.qm_class_new(&options, &handle);
            if (status != Status.Ok)
            {
                GCHandle.FromIntPtr((IntPtr)options.user).Free();
            }
            Check(status);
            return handle;
        }
    }

    /// <summary>What concerns all entity classes.</summary>
    public static class EntityClasses
    {
        /// <summary>
        /// What a deterministic step or a migration threw, on the thread that ran it. The entity is then corrected,
        /// or keeps its version. With no handler, it goes to the standard error stream.
        /// </summary>
        public static event Action<Exception>? Failed;

        internal static void Report(Exception exception)
        {
            try
            {
                (Failed ?? Console.Error.WriteLine)(exception);
            }
            catch (Exception second)
            {
                Console.Error.WriteLine(second);
            }
        }
    }
}
