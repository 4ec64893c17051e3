using System;
using System.Collections.Generic;
using System.Text;
using System.Threading;
using Quadmesh;
using static Tests.Rig;

namespace Tests
{
    /// <summary>Each mistake gets its exception, and the node and the client go on working.</summary>
    public sealed class Misuse
    {
        private readonly Rig rig;

        public Misuse(Rig rig) => this.rig = rig;

        public void Run()
        {
            Declarations();
            rig.Start(new NodeOptions("clumsy") { Classes = { typeof(Hero), typeof(Chest), typeof(Dud) } });
            rig.Await<WorldCreatedEvent>();
            Arguments();
            Lifetimes();
            Callbacks();
            TakenName();

            Connection locked = rig.Client!.Lock();
            rig.Dispose();
            Fails(Status.NotOpen, "over", () => rig.Step.Commit());
            Fails(Status.NotOpen, "over", () => locked.Entities());
            locked.Dispose();
            Throws<ObjectDisposedException>("Node", () => rig.Node.NextStep());
            Throws<ObjectDisposedException>("Client", () => rig.Client.Lock());
        }

        private void Declarations()
        {
            void Declare(Type type) => Node.Connect(new NodeOptions("n") { Classes = { type } }, "no port", rig.Secret);
            Throws<ArgumentException>("has no [EntityClass]", () => Declare(typeof(string)));
            Throws<ArgumentException>("Dated.When: DateTime is no field type", () => Declare(typeof(Dated)));
            Throws<ArgumentException>("holds itself", () => Declare(typeof(Tree)));
            Throws<ArgumentException>("constructor", () => Declare(typeof(Fussy)));
            Throws<ArgumentException>("lower Version", () => Declare(typeof(Circular)));
            Throws<ArgumentException>("no Int32 [Field] Coins", () => Field.Of<Hero, int>("Coins"));
            Fails(Status.Invalid, "weight", () => Declare(typeof(Buoyant)));
            Fails(Status.Invalid, "cannot dial", () => Declare(typeof(Hero)));
            Fails(Status.Invalid, "token", () => Client.Connect(new ClientOptions(), "qm1"));
            Fails(Status.Invalid, "seconds", () => ConnectToken.Create(rig.Secret, rig.ClientsAddress, "a", default));
        }

        private void Arguments()
        {
            OwnedEntity hero = rig.Step.Spawn(new Hero(), new Position(1, 1));
            Fails(Status.WrongType, "not of that class", () => hero.Get(Chest.Purse));
            Fails(Status.WrongType, "not of that class", () => hero.Write(new Chest()));
            Fails(Status.WrongType, "not declared", () => rig.Step.Spawn(new Comet(), default));
            Fails(Status.Invalid, "finite", () => hero.Position = new Position(double.NaN, 0));
            Fails(Status.Invalid, "the player is null", () => rig.Step.Kick(null!, ""));
            Fails(Status.NotOwned, "999999", () => rig.Step.Owned(new EntityId(999999)).Despawn());
            Fails(Status.TooLarge, "at most", () => hero.NotifyViewers(new byte[20_000]));
            Throws<ArgumentNullException>("fields", () => hero.Write(null!));
            Throws<ArgumentException>("NUL", () => rig.Step.Kick("ada\0 the second", ""));
            Throws<EncoderFallbackException>("", () => rig.Step.Spawn(new Chest { Motto = "\ud800" }, default));
            Throws<ArgumentException>("rows", () => rig.Step.Fill(Query.All, new EntityId[2], new Position[1]));
            Throws<ArgumentException>("Row 0 is null", () => rig.Step.Update<Hero>(new[] { hero.Id }, new Hero[1]));
        }

        private void Lifetimes()
        {
            Step old = rig.Step;
            OwnedEntity kept = old.Spawn(new Hero(), new Position(1, 1));
            Fails(Status.Open, "commit it first", () => rig.Node.NextStep());
            rig.Pump();
            Fails(Status.NotOpen, "over", () => kept.Despawn());
            Fails(Status.NotOpen, "over", () => old.Commit());
            old.Dispose();
            Check(rig.Step.Find(kept.Id) != null);
        }

        private void TakenName()
        {
            using Node twin = Node.Connect(new NodeOptions("clumsy"), rig.MeshAddress, rig.Secret);
            rig.Until(() => twin.LastDisconnect != null);
            Check(twin.LastDisconnect!.Contains("is already", StringComparison.Ordinal) && !twin.IsConnected);
            rig.Step.Commit();
            Check(rig.Node.LastDisconnect is null);
            rig.Step = rig.Open(rig.Node);
        }

        private void Callbacks()
        {
            ISimulated? escaped = null;
            Action mischief = () => { };
            void Predict(ISimulated hero, ReadOnlySpan<byte> input)
            {
                escaped = hero;
                mischief();
            }
            rig.LogIn("ada", new ClientOptions { Classes = { typeof(Hero) }, Predict = Predict });
            JoinEvent join = rig.Await<JoinEvent>();
            rig.Step.Accept(join, new Hero(), new Position(1, 1));
            Fails(Status.Stale, "not open", () => rig.Step.Reject(join, "twice"));
            rig.Await<EmbarkedEvent>();
            GC.Collect();

            using (Connection world = rig.Client!.Lock())
            {
                mischief = () => throw new NotSupportedException("stumble");
                Throws<NotSupportedException>("stumble", () => world.SendInput(default));
                mischief = world.Leave;
                Fails(Status.Busy, "a callback", () => world.SendInput(default));
                mischief = rig.Client.Dispose;
                Fails(Status.Busy, "a callback", () => world.SendInput(default));
                Fails(Status.NotOpen, "its callback", () => escaped!.Position = default);
                var stranger = new Thread(() => Fails(Status.Busy, "another thread", world.Dispose));
                stranger.Start();
                stranger.Join();
            }

            string? reported = null;
            EntityClasses.Failed += exception => reported = exception.Message;
            rig.Step.Spawn(new Dud(), new Position(1, 1));
            rig.Until(() => reported == "fizzle" && rig.Ask(world => world.Session.InputsApplied) == 3);
        }
    }

    [EntityClass("dated")]
    public sealed class Dated
    {
        [Field(Audience.Owner)] public DateTime When;
    }

    [EntityClass("tree")]
    public sealed class Tree
    {
        [Field(Audience.Owner)] public List<Tree>? Branches;
    }

    [EntityClass("fussy")]
    public sealed class Fussy
    {
        [Field(Audience.Owner)] public int Count;

        public Fussy(int count) => Count = count;
    }

    [EntityClass("circular")]
    public sealed class Circular : IMigrates<Circular>
    {
        public void MigrateFrom(Circular old) => throw new NotSupportedException();
    }

    [EntityClass("buoyant", Weight = -1)]
    public sealed class Buoyant
    {
    }
}
