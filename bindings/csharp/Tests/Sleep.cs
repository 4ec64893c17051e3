using Quadmesh;
using static Tests.Rig;

namespace Tests
{
    [EntityClass("crop", Sleeps = true)]
    public sealed class Crop
    {
    }

    [EntityClass("farmer")]
    public sealed class Farmer
    {
    }

    /// <summary>A crop sets and cancels timers, falls asleep, and is woken by a farmer who comes near.</summary>
    public sealed class Sleep
    {
        private const ulong NapTicks = 10;

        private readonly Rig rig;
        private EntityId id;

        public Sleep(Rig rig) => this.rig = rig;

        private OwnedEntity Sown => rig.Step.Owned(id);
        private ulong Now => rig.Step.Tick;

        public void Run()
        {
            rig.Start(new NodeOptions("csharp") { Classes = { typeof(Crop), typeof(Farmer) } });
            rig.Await<WorldCreatedEvent>();
            id = rig.Step.Spawn(new Crop(), new Position(100, 100)).Id;
            Timers();
            ADueTimerIsCancelled();
            SleepAndWake();
        }

        private void Timers()
        {
            ulong ripe = Now + 4;
            Sown.SetTimer("rot", ripe - 1);
            Sown.SetTimer("ripe", ripe, Bytes("barley"));
            Check(Sown.GetTimer("ripe") == ripe && Sown.GetTimer("other") is null);
            Check(Sown.CancelTimer("rot") && !Sown.CancelTimer("rot"));
            Fails(Status.TooLarge, "timer", () => Sown.SetTimer("long", ripe, new byte[1025]));
            TimerEvent fired = rig.Await<TimerEvent>();
            Check(fired.Entity == id && fired.Name == "ripe" && Text(fired.Body) == "barley");
            Check(Now >= ripe && Sown.GetTimer("ripe") is null);
        }

        /// <summary>Two are due in one step, and the game cancels the second when it reads the first.</summary>
        private void ADueTimerIsCancelled()
        {
            Sown.SetTimer("first", 0);
            Sown.SetTimer("second", 0);
            rig.Follower = (step, told) =>
                Check(told is not TimerEvent { Name: "first" } || step.Owned(id).CancelTimer("second"));
            Check(rig.Await<TimerEvent>().Name == "first");
            // A timer that fired twice, or though it was cancelled, would come before this one.
            Sown.SetTimer("last", Now + 2);
            Check(rig.Await<TimerEvent>().Name == "last");
        }

        private void SleepAndWake()
        {
            ulong awake = Now;
            Check(rig.Await<LostEvent>(lost => lost.Entity == id).IsParked);
            ulong asleep = Now;
            rig.Until(() => Now >= asleep + NapTicks);
            rig.Step.Spawn(new Farmer(), new Position(101, 100));
            WokeEvent woke = rig.Await<WokeEvent>();
            Check(woke.Entity == id && woke.Slept >= NapTicks && woke.Slept <= Now - awake);
            rig.Until(() => !Sown.IsWaiting && Sown.Due.Count > 0);
        }
    }
}
