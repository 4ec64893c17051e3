using System;
using Quadmesh;

namespace Example
{
    /// <summary>The game's own object for a wanderer. Its fields last; its goal is made anew on each node.</summary>
    public sealed class Walker : IPersist<Wanderer>
    {
        // In units a second.
        private const double WalkSpeed = 5;
        private const int PaySeconds = 2;

        private Wanderer state = new Wanderer();
        private Position goal;

        public Wanderer Save() => state;

        public void Load(Wanderer saved, Entity entity) => (state, goal) = (saved, entity.Position);

        public void EarnCoin() => state.Gold++;

        public void Tick(Step step, OwnedEntity entity, Random random)
        {
            if (entity.Position.DistanceTo(goal) < 1)
            {
                goal = Server.Somewhere(step, random);
            }
            entity.Position = entity.Position.Toward(goal, WalkSpeed / step.TickHz);
            state.Steps++;
            if (state.Gold > 0 && random.Next(PaySeconds * step.TickHz) == 0)
            {
                // The coin leaves the purse in the commit that sends it, to whichever node.
                var neighbours = step.Entities(Query.All.Near(entity.Place, step.GhostRadius));
                entity.Send(neighbours[random.Next(neighbours.Count)].Id, ReadOnlySpan<byte>.Empty);
                state.Gold--;
            }
        }
    }
}
