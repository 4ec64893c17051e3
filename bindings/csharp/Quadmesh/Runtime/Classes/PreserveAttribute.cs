using System;

// Apart from the rest, so that a game's own [Preserve] still means Unity's.
namespace Quadmesh.Linking
{
    /// <summary>Unity's linker knows it by its name, and strips nothing that has it or a subclass of it.</summary>
    [AttributeUsage(AttributeTargets.All, Inherited = false)]
    public class PreserveAttribute : Attribute
    {
    }
}
