using System;
using System.Linq;
using System.Threading;
using Quadmesh;
using static Tests.Rig;

namespace Tests
{
    [EntityClass("pawn")]
    public sealed class Pawn
    {
        [Field(Audience.Everyone)] public ulong Steps;
        [Field(Audience.Everyone)] public bool IsPoison;
    }

    /// <summary>The game of tests/bindings/trouble.rs, whose player makes its node slow, and then fail.</summary>
    public sealed class Poison
    {
        private const int Bystanders = 8;

        private readonly Rig rig;
        private bool isSlow;

        public Poison(Rig rig) => this.rig = rig;

        /// <summary>Nothing catches its exceptions, or disposes of its step.</summary>
        public void Serve(string name)
        {
            var node = Node.Connect(new NodeOptions(name) { Classes = { typeof(Pawn) } }, rig.MeshAddress, rig.Secret);
            while (true)
            {
                if (node.NextStep(TimeSpan.FromSeconds(1)) is Step step)
                {
                    // The pawns come first, so that a command's poison is committed before it takes effect.
                    foreach (OwnedEntity entity in step.OwnedEntities())
                    {
                        Tick(step, entity);
                    }
                    foreach (MeshEvent told in step.Events())
                    {
                        Handle(step, told);
                    }
                    Thread.Sleep(isSlow ? 40 : 0);
                    step.Commit();
                }
            }
        }

        public void Play()
        {
            rig.LogIn("ada", new ClientOptions { Classes = { typeof(Pawn) } });
            Until(world => world.Session.State == SessionState.Embarked);
            rig.Tell(world => world.SendCommand(Bytes("slow")));
            Until(world => world.Session.TimeRate is > 0 and < 1);
            rig.Tell(world => world.SendCommand(Bytes("fail")));
            Until(world => world.Events().OfType<AnswerEvent>().Any(
                answer => answer.Reason?.Contains("in quarantine", StringComparison.Ordinal) == true));
            rig.Tell(world => world.SendCommand(Bytes("poison")));
            Until(world => world.Session.State == SessionState.Closed);
            Check(rig.Ask(world => world.Session.ClosedBecause) == DisconnectReason.Quarantined);
        }

        private static void Tick(Step step, OwnedEntity entity)
        {
            Pawn pawn = entity.Read<Pawn>();
            FailIf(step, pawn.IsPoison);
            pawn.Steps += (ulong)entity.Due.Count;
            entity.Write(pawn);
        }

        /// <summary>It first looks at every pawn, which must not take the blame off what fails.</summary>
        private static void FailIf(Step step, bool fails)
        {
            if (fails && step.OwnedEntities().Sum(other => other.Due.Count) >= 0)
            {
                throw new InvalidOperationException("the game fails");
            }
        }

        private void Handle(Step step, MeshEvent told)
        {
            if (told is JoinEvent join)
            {
                step.Accept(join, new Pawn(), new Position(100, 100));
                for (int count = 0; count < Bystanders; count++)
                {
                    step.Spawn(new Pawn(), new Position(100, 100));
                }
            }
            else if (told is CommandEvent { Avatar: EntityId avatar } command)
            {
                isSlow = Text(command.Body) == "slow";
                step.Owned(avatar).Write(new Pawn { IsPoison = Text(command.Body) == "poison" });
                step.Accept(command);
                FailIf(step, Text(command.Body) == "fail");
            }
        }

        private void Until(Func<Connection, bool> condition)
        {
            while (!rig.Ask(condition))
            {
                Thread.Sleep(5);
            }
        }
    }
}
