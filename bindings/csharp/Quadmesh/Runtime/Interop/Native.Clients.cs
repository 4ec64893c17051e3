using System;
using System.Runtime.InteropServices;

namespace Quadmesh.Interop
{
    internal static unsafe partial class Native
    {
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_connect(in QmClientOptions options, out IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_connect_as_admin(byte* daemon, byte* secret, out IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_free(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern IntPtr qm_client_view(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_lock(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_unlock(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_focus_around(IntPtr client, double radius);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_focus_between(IntPtr client, Box area);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_clear_focus(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_set_rate(IntPtr client, uint hz);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_inputs_due(IntPtr client, out ulong count);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_send_input(IntPtr client, QmBytes input, double shown, out ulong number);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_predicted_position(IntPtr client, out Position position);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_predicted(IntPtr client, IntPtr ofClass, uint field, out QmValue value);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_send_command(IntPtr client, QmBytes body, out ulong request);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_propose(
            IntPtr client, ulong id, QmFields state, Position* position, out ulong request);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_propose_spawn(
            IntPtr client, QmFields state, Position position, out ulong request, out ulong id);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_leave(IntPtr client);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_session(IntPtr client, ref QmSession session);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status qm_client_next_event(IntPtr client, ref QmEvent told);
    }
}
