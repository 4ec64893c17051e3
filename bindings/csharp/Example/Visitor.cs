using System;
using System.Collections.Generic;
using System.Numerics;
using System.Threading;
using Quadmesh;

namespace Example
{
    /// <summary>A player of the sample game, who greets the world, walks east, and reports what they saw.</summary>
    public sealed class Visitor
    {
        private const ulong Strides = 40;

        // Where the engine would draw everyone in view, and the avatar.
        private readonly List<Vector3> drawn = new List<Vector3>();
        private readonly Origin origin = new Origin();
        private Vector3 avatar;

        private ulong strides;
        private bool isGreeted;
        private bool seesAll;

        // The furthest that the prediction has been ahead of the world.
        private double lead;

        public bool Play(string token)
        {
            var options = new ClientOptions { Classes = { typeof(Wanderer), typeof(Player) }, Predict = Game.Steer };
            using Client client = Client.Connect(options, token);
            using (Connection world = client.Lock())
            {
                world.FocusAround(145);
            }
            Session session;
            do
            {
                using (Connection world = client.Lock())
                {
                    Frame(world);
                    session = world.Session;
                }
                // An engine draws here.
                Thread.Sleep(10);
            }
            while (session.State != SessionState.Closed && !(isGreeted && seesAll && session.InputsApplied == Strides));

            double x = origin.ToWorld(avatar).X;
            var report = new { x, seen = drawn.Count, lead, corrections = session.Corrections };
            Console.WriteLine(System.Text.Json.JsonSerializer.Serialize(report));
            return session.State != SessionState.Closed;
        }

        private void Frame(Connection world)
        {
            foreach (MeshEvent told in world.Events())
            {
                switch (told)
                {
                    case EmbarkedEvent:
                        world.SendCommand(new[] { Game.Greet });
                        break;
                    case AnswerEvent answer:
                        isGreeted = answer.IsAccepted;
                        break;
                    case ViewCompleteEvent:
                        seesAll = true;
                        break;
                    case DisconnectedEvent disconnected:
                        Console.Error.WriteLine(disconnected.Message);
                        break;
                }
            }
            for (int due = world.InputsDue(); due > 0 && strides < Strides; due--, strides++)
            {
                world.SendInput(Game.Input(1, 0));
            }
            if (world.PredictedPosition is Position predicted && world.Driven is Entity committed)
            {
                lead = Math.Max(lead, predicted.X - committed.Position.X);
                Look(world, predicted);
            }
        }

        /// <summary>The avatar is drawn ahead of the world, and the others three ticks behind it.</summary>
        private void Look(Connection world, Position predicted)
        {
            // An engine adds the shift that this returns to whatever else is in its scene.
            origin.Follow(predicted, reach: 1024);
            avatar = origin.ToLocal(predicted);
            drawn.Clear();
            double then = world.Session.Time - 3;
            foreach (Entity entity in world.Entities())
            {
                drawn.Add(origin.ToLocal(entity.PositionAt(then)));
            }
        }
    }
}
