namespace Quadmesh.Interop
{
    /// <summary>A capacity, a weight or a priority. In C, 0 stands for the default, and -1 for 0.</summary>
    internal static class Share
    {
        public static double Of(double share) => share switch
        {
            0 => -1,
            < 0 => double.NaN,
            _ => share,
        };
    }
}
