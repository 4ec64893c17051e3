using System.Text;

namespace Quadmesh.Interop
{
    internal static class Utf8
    {
        /// <summary>It throws for half of a surrogate pair, where the usual one would write another text.</summary>
        public static readonly Encoding Strict = new UTF8Encoding(false, throwOnInvalidBytes: true);

        public static unsafe string Read(byte* text)
        {
            int length = 0;
            while (text[length] != 0)
            {
                length++;
            }
            return length == 0 ? "" : Encoding.UTF8.GetString(text, length);
        }
    }
}
