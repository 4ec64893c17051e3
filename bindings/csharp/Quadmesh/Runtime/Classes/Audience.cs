namespace Quadmesh
{
    /// <summary>Who can read a field, besides the node that owns its entity.</summary>
    public enum Audience
    {
        /// <summary>Other nodes, and every client that sees the entity.</summary>
        Everyone = 1,
        /// <summary>Other nodes, its own player, and the group that it is shared with.</summary>
        Group,
        /// <summary>Other nodes, and the player whose avatar or vehicle it is.</summary>
        Player,
        /// <summary>Other nodes.</summary>
        Nodes,
        /// <summary>Nobody.</summary>
        Owner,
    }
}
