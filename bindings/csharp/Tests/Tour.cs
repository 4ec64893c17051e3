using System;
using System.Linq;
using System.Numerics;
using Quadmesh;
using static Tests.Rig;

namespace Tests
{
    /// <summary>Goes through the API with two nodes and a client, and checks what each call brings about.</summary>
    public sealed partial class Tour
    {
        private readonly Rig rig;
        private readonly Objects<Strongbox, Chest> boxes = new Objects<Strongbox, Chest>(() => new Strongbox());
        private EntityId avatar, box;

        public Tour(Rig rig) => this.rig = rig;

        private Step Step => rig.Step;
        private OwnedEntity Avatar => Step.Owned(avatar);
        private OwnedEntity Box => Step.Owned(box);

        public void Run()
        {
            rig.Follower = boxes.Follow;
            rig.Start(new NodeOptions("older")
            {
                Classes = { typeof(Hero), typeof(Chest), typeof(Comet) },
                Terrain = 4096,
                Area = new Box(default, new Position(8192, 8192)),
            });
            LocalOrigin();
            TerrainAndMail();
            Bulk();
            JoiningAndPlaying();
            Seeing();
            Groups();
            Proposals();
            RidingAndSpaces();
            Avatars();
            SavingAndAborting();
            TransfersAndMigration();
        }

        private static void LocalOrigin()
        {
            var far = new Position(4_000_000 + 1.0 / 256, 40);
            Origin origin = Origin.At(new Position(0.4, 0));
            Check(origin.ToWorld(origin.ToLocal(far)) != far);
            Check(origin.Follow(far, 1024) == new Vector3(-4_000_000, -40, 0));
            Check(origin.ToWorld(origin.ToLocal(far)) == far && origin.Follow(far, 1024) == Vector3.Zero);
        }

        private void TerrainAndMail()
        {
            rig.Await<WorldCreatedEvent>();
            rig.Await<RegionChangedEvent>();
            Check(rig.Await<LoadTerrainEvent>(load => load.Area.Min.X == 0).Area.Max.X == 4096);
            rig.Until(() => Step.Region().Count > 0);
            Check(Step.Bounds.Max.X == 8192 && Step.GhostRadius == 64 && Step.Term > 0);

            box = Step.Spawn(new Chest(), new Position(100, 100)).Id;
            Step.SpawnKeyed("bank", new Chest(), Place.Nowhere, asker: box);
            KeyedEvent keyed = rig.Await<KeyedEvent>();
            Check(keyed.IsNew && keyed.Key == "bank" && keyed.Entity == box);
            EntityId bank = keyed.Keyed;
            Check(rig.Await<GainedEvent>(gained => gained.Entity == bank).Reason == HandoffReason.Spawn);
            Check(Step.Find(bank) is { Key: "bank", ClassName: "chest" } found && found.Place.Space == SpaceId.Nowhere);

            Box.Send(Target.OfKey("bank"), Bytes("rent"));
            MessageEvent message = rig.Await<MessageEvent>();
            Check(message.Entity == bank && message.From == box && Text(message.Body) == "rent");
            Box.Send(bank, Bytes("late"), deadline: 1);
            Check(rig.Await<BounceEvent>().Reason == BounceReason.Expired);
            Step.Owned(bank).Send(Target.OfKey("nobody"), Bytes("will"));
            Step.Owned(bank).Despawn();
            DeadLetterEvent dead = rig.Await<DeadLetterEvent>();
            Check(dead.From == bank && dead.To.Key == "nobody" && Step.Find(bank) is null);
        }

        private void Bulk()
        {
            for (uint coins = 1; coins <= 3; coins++)
            {
                Step.Spawn(new Hero { Coins = coins }, new Position(3000 + coins, 3000));
            }
            rig.Pump();
            var (ids, heroes, positions, due) = (new EntityId[3], new Hero[3], new Position[3], new Due[3]);
            Check(Step.Fill<Hero>(Query.All.Owned(), ids, heroes, positions, due) == 3);
            Check(Enumerable.Range(0, 3).All(row => positions[row].X == 3000 + heroes[row].Coins));
            Check(due.All(it => it.Count > 0 && it.First == due[0].First && it.First <= Step.Tick));
            heroes[1].Coins = 70;
            Step.Update<Hero>(ids, heroes);
            positions[1] = new Position(5000, 5000);
            Step.Update(ids, positions);
            Entity moved = Step.Entities(Query.All.Near(new Position(5001, 5000), 2)).Single();
            Check(moved.Id == ids[1] && moved.Get(Hero.Purse) == 70 && Step.Fill(Query.All, ids.AsSpan(0, 1)) == 4);
            Step.OwnedEntities(Query.All.Of<Hero>()).ToList().ForEach(hero => hero.Despawn());
        }

        private void RidingAndSpaces()
        {
            Check(Step.Attach(avatar, box) is null && Box.Children().Single() == avatar && Avatar.Parent == box);
            Step.Drive(avatar, box);
            rig.Until(() => rig.Ask(world => world.Driven?.Id) == box);
            Avatar.Detach();
            rig.Until(() => rig.Ask(world => world.Driven?.Id) == avatar);

            SpaceId cave = Step.CreateSpace("cave", fallback: new Position(120, 100));
            Avatar.Teleport(new Place(new Position(10, 10), cave));
            rig.Await<TeleportedEvent>(teleported => teleported.Entity == avatar);
            Check(rig.Await<LoadTerrainEvent>(load => load.Space == cave).Label == "cave");
            Step.DestroySpace(cave);
            rig.Await<UnloadTerrainEvent>(unload => unload.Space == cave);
            rig.Until(() => Step.Find(avatar) is { IsOwned: true } back && back.Position.X == 120);
        }

        private void SavingAndAborting()
        {
            Strongbox before = boxes.Change(Step, box)!;
            before.Motto = new string('x', 200_000);
            Fails(Status.TooLarge, "at most", () => boxes.Save(Step));
            Check(before.IsDisposed && boxes.Get(Step, box)!.Motto == "hush");
            boxes.Add(box, new Strongbox { Motto = "saved", Coins = 11 });
            boxes.Save(Step);

            CommitId foretold = Step.CommitId, commit = Step.Commit();
            Check(commit.Tick == foretold.Tick && rig.Node.IsConnected && rig.Node.IsInUse);
            while (rig.Node.DurabilityOf(commit) == Durability.Pending)
            {
                rig.Open(rig.Node).Commit();
            }
            Check(rig.Node.DurabilityOf(commit) == Durability.Durable);

            rig.Heard.Clear();
            using (Step aborted = rig.Open(rig.Node))
            {
                before = boxes.Change(aborted, box)!;
                before.Coins = 999;
                boxes.Save(aborted);
            }
            rig.Step = rig.Open(rig.Node);
            rig.Await<ResetEvent>();
            rig.Await<GainedEvent>(gained => gained.Entity == box);
            Check(before.IsDisposed && boxes.Get(Step, box)!.Coins == 11);
        }

        private void TransfersAndMigration()
        {
            var options = new NodeOptions("newer") { Classes = { typeof(Hero), typeof(NewChest) }, Capacity = 0 };
            rig.Other = Node.Connect(options, rig.MeshAddress, rig.Secret);
            rig.Pump();
            ulong transfer = Step.Give(box, "nobody", 0);
            Check(rig.Await<TransferEvent>(it => it.Transfer == transfer).Refusal == TransferRefusal.Unwilling);
            transfer = Step.Gather(new[] { box }, 100);
            Check(rig.Await<TransferEvent>(it => it.Transfer == transfer).Refusal is null);
            Box.Hold(0);

            Strongbox leaving = boxes.Get(Step, box)!;
            Step.Give(box, "newer", 1000);
            Check(!rig.Await<LostEvent>(lost => lost.Entity == box).IsParked && leaving.IsDisposed);
            rig.Await<GainedEvent>(gained => gained.Entity == box && gained.Reason == HandoffReason.Request);
            Step theirs = rig.Open(rig.Other);
            Check(theirs.Owned(box).Read<NewChest>().Stacks["saved"] == 11);
            theirs.Owned(box).Despawn();
            theirs.Commit();

            rig.Other.AcceptOffers(false);
            rig.Other.Retire();
            rig.Until(() => rig.Other.DrainState == DrainState.Done);
        }
    }
}
