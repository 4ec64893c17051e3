using System;
using System.Runtime.InteropServices;

namespace Quadmesh.Interop
{
    /// <summary>IL2CPP knows it by its name, and compiles a native entry for the method.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class MonoPInvokeCallbackAttribute : Attribute
    {
        public MonoPInvokeCallbackAttribute(Type signature) => Signature = signature;

        public Type Signature { get; }
    }

    /// <summary>What a callback's <c>user</c> is a GCHandle of.</summary>
    internal interface IRoutine
    {
        void Step(ISimulated entity, ReadOnlySpan<byte> input);

        /// <summary>Takes what the game threw, which must not unwind into native code. It never throws.</summary>
        void Fail(Exception exception);
    }

    /// <summary>The only ways from native code into C#. Both are static, as IL2CPP requires.</summary>
    internal static unsafe class Callbacks
    {
        // The delegates are kept, or their pointers would dangle.
        private static readonly StepFunction StepDelegate = OnStep;
        private static readonly MigrateFunction MigrateDelegate = OnMigrate;

        public static readonly IntPtr Step = Marshal.GetFunctionPointerForDelegate(StepDelegate);
        public static readonly IntPtr Migrate = Marshal.GetFunctionPointerForDelegate(MigrateDelegate);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        private delegate byte StepFunction(IntPtr user, IntPtr entity, QmBytes input);

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        private delegate byte MigrateFunction(IntPtr user, IntPtr old, IntPtr entity);

        [MonoPInvokeCallback(typeof(StepFunction))]
        private static byte OnStep(IntPtr user, IntPtr entity, QmBytes input)
        {
            var routine = (IRoutine)GCHandle.FromIntPtr(user).Target;
            try
            {
                routine.Step(new LentEntity(entity), new ReadOnlySpan<byte>((void*)input.Data, (int)input.Size));
                return 1;
            }
            catch (Exception exception)
            {
                routine.Fail(exception);
                return 0;
            }
        }

        [MonoPInvokeCallback(typeof(MigrateFunction))]
        private static byte OnMigrate(IntPtr user, IntPtr old, IntPtr entity)
        {
            var declared = (DeclaredClass)GCHandle.FromIntPtr(user).Target;
            try
            {
                declared.Migrate((QmValue*)old, entity);
                return 1;
            }
            catch (Exception exception)
            {
                declared.Fail(exception);
                return 0;
            }
        }
    }
}
