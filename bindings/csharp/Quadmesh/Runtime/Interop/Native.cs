using System;
using System.Numerics;
using System.Runtime.InteropServices;

namespace Quadmesh.Interop
{
    /// <summary>The functions of quadmesh.h, by their own names. A bool is a byte.</summary>
    internal static unsafe partial class Native
    {
#if (UNITY_IOS || UNITY_TVOS) && !UNITY_EDITOR
        private const string Library = "__Internal";
#else
        private const string Library = "quadmesh_c";
#endif
        private const CallingConvention Cdecl = CallingConvention.Cdecl;

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_class_new(in QmClassOptions options, out IntPtr declared);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern QmOrigin qm_origin_at(Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Vector3 qm_origin_to_local(QmOrigin origin, Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Position qm_origin_to_world(QmOrigin origin, Vector3 local);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_origin_follow(
            ref QmOrigin origin, Position focus, double reach, out Vector3 shift);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_query(IntPtr view, in QmQuery query, in QmColumns columns, out nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_simulated_tick_hz(IntPtr entity, out uint tickHz);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_simulated_position(IntPtr entity, out Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_simulated_set_position(IntPtr entity, Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_simulated_get(IntPtr entity, IntPtr ofClass, uint field, out QmValue value);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_simulated_set(IntPtr entity, IntPtr ofClass, uint field, QmValue value);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern byte* qm_error_message();

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_token_new(
            byte* secret, byte* addresses, byte* player, QmBytes data, ulong seconds, out byte* token);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void qm_token_free(byte* token);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void qm_values_free(QmValue* values, nuint count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_world(IntPtr view, ref QmWorld world);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_entity(IntPtr view, ulong id, ref QmEntity entity);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_position(IntPtr view, ulong id, double time, out Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_is(IntPtr view, ulong id, IntPtr ofClass, out byte answer);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_get(IntPtr view, ulong id, IntPtr ofClass, uint field, out QmValue value);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_view_read(IntPtr view, ulong id, IntPtr ofClass, QmValue* values, nuint count);
    }
}
