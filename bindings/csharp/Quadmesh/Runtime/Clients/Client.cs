using System;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using Quadmesh.Interop;
using static Quadmesh.QuadmeshException;

namespace Quadmesh
{
    /// <summary>What a client says about itself, and how it predicts.</summary>
    public sealed class ClientOptions
    {
        /// <summary>The classes whose fields it reads.</summary>
        public IList<Type> Classes { get; } = new List<Type>();

        /// <summary>The daemon turns it away if its config names another.</summary>
        public string? GameVersion { get; set; }

        /// <summary>
        /// Applies each input to the avatar at once. It runs inside the calls that send an input or read the
        /// prediction, and so on the game's thread. What it throws comes out of that call.
        /// </summary>
        public InputStep? Predict { get; set; }
    }

    /// <summary>A player's one connection to the world, for one thread at a time. Disposing of it leaves.</summary>
    public sealed unsafe class Client : IDisposable
    {
        private readonly Predictor predictor;
        private GCHandle user;
        private QmClient* handle;
        private Connection? last;
        private int lockingThread = Environment.CurrentManagedThreadId;

        private Client(InputStep? predict)
        {
            predictor = new Predictor(predict);
            user = GCHandle.Alloc(predictor);
        }

        /// <summary>Returns at once. The client logs in in the background, and resumes after a lost link.</summary>
        public static Client Connect(ClientOptions options, string token)
        {
            using var arena = Arena.Rent();
            var raw = new QmClientOptions
            {
                size = (nuint)sizeof(QmClientOptions),
                token = arena.Text(token),
                classes = DeclaredClass.Handles(options.Classes, arena, out nuint count),
                class_count = count,
                game_version = arena.Text(options.GameVersion),
                predict = options.Predict is null ? null : Callbacks.Step,
            };
            var client = new Client(options.Predict);
            raw.user = (void*)GCHandle.ToIntPtr(client.user);
            QmClient* handle;
            return client.Started(Native.qm_client_connect(&raw, &handle), handle);
        }

        /// <summary>Logs in at the daemon's address for clients, with no avatar, to send commands.</summary>
        public static Client ConnectAsAdmin(string daemon, string secret)
        {
            using var arena = Arena.Rent();
            byte* address = arena.Text(daemon), key = arena.Text(secret);
            var client = new Client(null);
            QmClient* handle;
            return client.Started(Native.qm_client_connect_as_admin(address, key, &handle), handle);
        }

        /// <summary>
        /// Makes the connection stand still until the result is disposed of. Do that on this thread, before drawing.
        /// </summary>
        public Connection Lock()
        {
            lockingThread = Environment.CurrentManagedThreadId;
            Check(Native.qm_client_lock(user.IsAllocated ? handle : throw new ObjectDisposedException(nameof(Client))));
            return last = new Connection(handle, predictor);
        }

        /// <summary>Leaves, and ends the connection's thread.</summary>
        public void Dispose()
        {
            Check(Native.qm_client_free(handle));
            handle = null;
            AppDomain.CurrentDomain.DomainUnload -= LeaveWithDomain;
            if (last != null)
            {
                last.IsOver = true;
            }
            if (user.IsAllocated)
            {
                user.Free();
            }
        }

        /// <summary>
        /// Unity's editor unloads the game and keeps the native library, whose thread would then call into code that
        /// is gone. A client that another thread uses cannot be freed safely from here.
        /// </summary>
        private void LeaveWithDomain(object sender, EventArgs unloading)
        {
            if (lockingThread == Environment.CurrentManagedThreadId)
            {
                Dispose();
            }
        }

        private Client Started(Status status, QmClient* connected)
        {
            if (status != Status.Ok)
            {
                user.Free();
            }
            Check(status);
            handle = connected;
            AppDomain.CurrentDomain.DomainUnload += LeaveWithDomain;
            return this;
        }
    }

    /// <summary>The game's predicted step, and the first thing that it threw in the present call.</summary>
    internal sealed class Predictor : ICallback
    {
        private readonly InputStep? predict;
        private Exception? thrown;

        public Predictor(InputStep? predict) => this.predict = predict;

        public void Step(ISimulated entity, ReadOnlySpan<byte> input) => predict?.Invoke(entity, input);

        public void Fail(Exception exception) => thrown ??= exception;

        public void Rethrow()
        {
            if (thrown is Exception exception)
            {
                thrown = null;
                ExceptionDispatchInfo.Throw(exception);
            }
        }
    }
}
