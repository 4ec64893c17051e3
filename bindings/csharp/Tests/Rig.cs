using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;
using Quadmesh;

namespace Tests
{
    /// <summary>
    /// Two nodes and a client that one thread drives. Between pumps, the first node has a step open, the other has
    /// none, and the client is not locked.
    /// </summary>
    public sealed class Rig : IDisposable
    {
        public readonly string MeshAddress, ClientsAddress, Secret;
        public readonly List<MeshEvent> Heard = new List<MeshEvent>();
        public Node Node = null!;
        public Step Step = null!;
        public Node? Other;
        public Client? Client;

        /// <summary>Shown each event of the first node.</summary>
        public Action<Step, MeshEvent>? Follower;

        public Rig(string meshAddress, string clientsAddress, string secret)
        {
            (MeshAddress, ClientsAddress, Secret) = (meshAddress, clientsAddress, secret);
        }

        public static byte[] Bytes(string text) => Encoding.UTF8.GetBytes(text);

        public static string Text(ReadOnlyMemory<byte> bytes) => Encoding.UTF8.GetString(bytes.Span);

        public static void Check(bool holds, [CallerLineNumber] int line = 0)
        {
            if (!holds)
            {
                throw new InvalidOperationException($"The check on line {line} failed.");
            }
        }

        public static T Throws<T>(string words, Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T thrown) when (thrown.Message.Contains(words, StringComparison.Ordinal))
            {
                return thrown;
            }
            throw new InvalidOperationException($"Nothing was thrown about \"{words}\".");
        }

        public static void Fails(Status status, string words, Action action, [CallerLineNumber] int line = 0) =>
            Check(Throws<QuadmeshException>(words, action).Status == status, line);

        public void Start(NodeOptions options)
        {
            Node = Node.Connect(options, MeshAddress, Secret);
            Step = Open(Node);
        }

        public void LogIn(string player, ClientOptions options)
        {
            Client?.Dispose();
            TimeSpan lifetime = TimeSpan.FromMinutes(10);
            string token = ConnectToken.Create(Secret, ClientsAddress, player, lifetime, Bytes("ticket"));
            Client = Client.Connect(options, token);
        }

        public T Ask<T>(Func<Connection, T> question)
        {
            using Connection world = Client!.Lock();
            return question(world);
        }

        public void Tell(Action<Connection> action)
        {
            using Connection world = Client!.Lock();
            action(world);
        }

        public Step Open(Node node)
        {
            Step? step = null;
            while (step is null)
            {
                step = node.NextStep(TimeSpan.FromSeconds(1));
            }
            foreach (MeshEvent told in step.Events())
            {
                Heard.Add(told);
                if (node == Node)
                {
                    Follower?.Invoke(step, told);
                }
                if (told is LoadTerrainEvent load)
                {
                    step.TerrainLoaded(load);
                }
            }
            return step;
        }

        public void Pump()
        {
            Step.Commit();
            if (Other != null)
            {
                Open(Other).Commit();
            }
            if (Client != null)
            {
                Tell(world => Heard.AddRange(world.Events()));
            }
            Step = Open(Node);
        }

        /// <summary>The test that runs this program bounds the wait.</summary>
        public void Until(Func<bool> condition, [CallerLineNumber] int line = 0)
        {
            Console.Error.WriteLine($"waiting on line {line}");
            while (!condition())
            {
                Pump();
            }
        }

        /// <summary>Takes the first such event that any of them has had.</summary>
        public T Await<T>(Predicate<T>? matches = null, [CallerLineNumber] int line = 0) where T : MeshEvent
        {
            bool Matches(MeshEvent told) => told is T found && matches?.Invoke(found) != false;
            Until(() => Heard.Exists(Matches), line);
            MeshEvent first = Heard.Find(Matches)!;
            Heard.Remove(first);
            return (T)first;
        }

        public void Dispose()
        {
            Client?.Dispose();
            Other?.Dispose();
            Node?.Dispose();
        }
    }
}
