using System;
using Quadmesh.Interop;

namespace Quadmesh
{
    /// <summary>A call was refused. The step or the connection can still be used.</summary>
    public sealed class QuadmeshException : Exception
    {
        internal QuadmeshException(Status status, string message) : base(message) => Status = status;

        /// <summary>Why, for the game. The message says more.</summary>
        public Status Status { get; }

        internal static unsafe void Check(Status status)
        {
            if (status != Status.Ok)
            {
                throw new QuadmeshException(status, Utf8.Read(Native.qm_error_message()));
            }
        }
    }
}
