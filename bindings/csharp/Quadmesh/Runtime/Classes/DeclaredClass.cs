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
    internal sealed unsafe class DeclaredClass : IRoutine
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

        public IntPtr Handle { get; }
        public Layout Layout { get; }
        public int Width => Layout.Slots.Length;

        public static DeclaredClass Of(Type type) => Known.GetOrAdd(type, it => new DeclaredClass(it));

        public static IntPtr* Handles(IList<Type> types, Arena arena, out nuint count)
        {
            var handles = new List<Type>(types).ConvertAll(type => Of(type).Handle).ToArray();
            count = (nuint)handles.Length;
            return arena.Copy<IntPtr>(handles);
        }

        public static QmFields Fields(object fields, Arena arena)
        {
            DeclaredClass declared = Of((fields ?? throw new ArgumentNullException(nameof(fields))).GetType());
            QmValue* values = declared.Layout.Write(fields, arena);
            return new QmFields { OfClass = declared.Handle, Values = values, Count = (nuint)declared.Width };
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

        public void Migrate(QmValue* old, IntPtr entity)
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

        private IntPtr Declare(EntityClassAttribute mark)
        {
            using var arena = Arena.Rent();
            QmField* fields = arena.Array<QmField>(Width);
            for (int index = 0; index < Width; index++)
            {
                Slot slot = Layout.Slots[index];
                var field = slot.Mark as FieldAttribute
                    ?? throw new ArgumentException($"{slot.Path} needs a [Field], with its audience.");
                fields[index].Name = arena.Text(slot.Name);
                fields[index].Type = arena.Text(slot.Shape.Text);
                fields[index].Audience = field.Audience;
            }
            var options = new QmClassOptions
            {
                Size = (nuint)sizeof(QmClassOptions),
                Name = arena.Text(mark.Name),
                Fields = fields,
                FieldCount = (nuint)Width,
                Weight = Share.Of(mark.Weight),
                Priority = Share.Of(mark.Priority),
                GhostRadius = mark.GhostRadius,
                Version = mark.Version,
                IsTransient = Convert.ToByte(mark.IsTransient),
                Step = course is null ? IntPtr.Zero : Callbacks.Step,
                Previous = previous?.Handle ?? IntPtr.Zero,
                Migrate = previous is null ? IntPtr.Zero : Callbacks.Migrate,
                User = GCHandle.ToIntPtr(GCHandle.Alloc(this, GCHandleType.Normal)),
            };
            Status status = Native.qm_class_new(options, out IntPtr handle);
            if (status != Status.Ok)
            {
                GCHandle.FromIntPtr(options.User).Free();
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
