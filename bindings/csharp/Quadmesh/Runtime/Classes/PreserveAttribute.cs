using System;
using System.ComponentModel;

// Apart from the rest, so that a game's own [Preserve] still means Unity's.
namespace Quadmesh.Linking
{
    /// <summary>Unity's linker knows it by its name, and strips nothing that has it or a subclass of it.</summary>
    [AttributeUsage(AttributeTargets.All, Inherited = false)]
    [EditorBrowsable(EditorBrowsableState.Never)]
    public class PreserveAttribute : Attribute
    {
    }
}
