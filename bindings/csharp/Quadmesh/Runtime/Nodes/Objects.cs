using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.ExceptionServices;

namespace Quadmesh
{
    /// <summary>An object of the game's that outlives a handoff, a crash or a restart, in an entity's fields.</summary>
    /// <typeparam name="TSaved">The entity class that holds all that must last.</typeparam>
    public interface IPersist<TSaved> where TSaved : class
    {
        /// <summary>All that must last. Only the fields that differ from the last save are sent.</summary>
        TSaved Save();

        /// <summary>Fills a new object, with whatever can be derived: indexes, bodies, caches.</summary>
        void Load(TSaved saved, Entity entity);
    }

    /// <summary>
    /// One object for each entity of a class that this node owns. Show it every event, change the class's fields only
    /// through it, and save before each commit. An object that it drops is disposed of, if it can be.
    /// </summary>
    public sealed class Objects<T, TSaved> where T : class, IPersist<TSaved> where TSaved : class
    {
        private readonly SortedDictionary<ulong, T> objects = new SortedDictionary<ulong, T>();
        private readonly SortedSet<ulong> changed = new SortedSet<ulong>();
        private readonly Func<T> create;

        /// <summary>With no objects yet.</summary>
        /// <param name="create">Makes an object for <see cref="IPersist{TSaved}.Load"/> to fill.</param>
        public Objects(Func<T> create) => this.create = create;

        /// <summary>Loads the object of an entity that came, and drops those of entities that left.</summary>
        public void Follow(Step step, MeshEvent told)
        {
            switch (told)
            {
                case ResetEvent:
                    objects.Keys.ToList().ForEach(Drop);
                    break;
                case GainedEvent gained:
                    Drop(gained.Entity.Value);
                    Get(step, gained.Entity);
                    break;
                case LostEvent lost:
                    Drop(lost.Entity.Value);
                    break;
            }
        }

        /// <summary>Keeps an object for an entity that this step spawned or accepted, to be saved.</summary>
        public void Add(EntityId id, T made)
        {
            if (objects.TryGetValue(id.Value, out T known) && !ReferenceEquals(known, made))
            {
                Drop(id.Value);
            }
            objects[id.Value] = made;
            changed.Add(id.Value);
        }

        /// <summary>The object of an owned entity of the class, to read.</summary>
        public T? Get(Step step, EntityId id)
        {
            if (!(step.Find(id) is { IsOwned: true } entity && entity.Is<TSaved>()))
            {
                return null;
            }
            if (!objects.TryGetValue(id.Value, out T found))
            {
                found = create();
                found.Load(entity.Read<TSaved>(), entity);
                objects.Add(id.Value, found);
            }
            return found;
        }

        /// <summary>The same, to change. The next <see cref="Save"/> saves it.</summary>
        public T? Change(Step step, EntityId id)
        {
            T? found = Get(step, id);
            if (found != null)
            {
                changed.Add(id.Value);
            }
            return found;
        }

        /// <summary>Writes each changed object into its entity, and drops those of despawned entities.</summary>
        /// <exception cref="QuadmeshException">
        /// The first refusal. Each object that was refused is loaded again from its last good state, and all others
        /// are saved.
        /// </exception>
        public void Save(Step step)
        {
            var owned = new EntityId[step.Fill(Query.All.Of<TSaved>().Owned(), default)];
            step.Fill(Query.All.Of<TSaved>().Owned(), owned);
            objects.Keys.Except(owned.Select(id => id.Value)).ToList().ForEach(Drop);

            (QuadmeshException Refusal, EntityId Id)? first = null;
            // Saving one object may change another.
            while (changed.Count > 0)
            {
                EntityId[] ids = changed.Select(id => new EntityId(id)).ToArray();
                foreach (OwnedEntity entity in new OwnedEntityList(step, ids))
                {
                    try
                    {
                        if (changed.Remove(entity.Id.Value))
                        {
                            entity.Write(objects[entity.Id.Value].Save());
                        }
                    }
                    catch (QuadmeshException refusal)
                    {
                        first ??= (refusal, entity.Id);
                        Drop(entity.Id.Value);
                        Get(step, entity.Id);
                    }
                }
            }
            if (first is var (thrown, refused))
            {
                if (step.OpenLoops == 0)
                {
                    step.WorkOn(refused);
                }
                ExceptionDispatchInfo.Throw(thrown);
            }
        }

        private void Drop(ulong id)
        {
            changed.Remove(id);
            if (objects.Remove(id, out T dropped))
            {
                (dropped as IDisposable)?.Dispose();
            }
        }
    }
}
