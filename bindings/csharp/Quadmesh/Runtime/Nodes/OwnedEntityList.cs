using System;
using System.Collections;
using System.Collections.Generic;

namespace Quadmesh
{
    /// <summary>Owned entities. A loop over them tells the step which one to blame if the game fails.</summary>
    internal sealed class OwnedEntityList : IReadOnlyList<OwnedEntity>
    {
        private readonly Step step;
        private readonly OwnedEntity[] entities;

        public OwnedEntityList(Step step, EntityId[] ids) =>
            (this.step, entities) = (step, Array.ConvertAll(ids, step.Owned));

        public int Count => entities.Length;

        public OwnedEntity this[int index] => entities[index];

        public IEnumerator<OwnedEntity> GetEnumerator()
        {
            // An inner loop is part of the work for the event or the entity that the outer one is at.
            bool isOutermost = step.OpenLoops++ == 0;
            try
            {
                foreach (OwnedEntity entity in entities)
                {
                    if (isOutermost)
                    {
                        step.WorkOn(entity.Id);
                    }
                    yield return entity;
                }
                // An exception does not come by here, so the blame stays until the step is dropped.
                if (isOutermost)
                {
                    step.WorkOn(default);
                    isOutermost = false;
                }
            }
            finally
            {
                step.OpenLoops--;
                step.HasLeftLoop |= isOutermost;
            }
        }

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }
}
