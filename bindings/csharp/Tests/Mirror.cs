using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Quadmesh;

namespace Tests
{
    /// <summary>
    /// Compares the enums, structs and imports that the package repeats with bindings/c/api.txt. Both sides are
    /// written as that file's lines, with each type reduced to what the ABI sees of it.
    /// </summary>
    public sealed class Mirror
    {
        private const BindingFlags Fields = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

        private static readonly Type[] Package = typeof(Node).Assembly.GetTypes();

        private readonly string[] listing;
        private readonly string enums, nameSize;

        public Mirror(string[] listing)
        {
            this.listing = listing;
            enums = string.Join('|', Names("enum"));
            nameSize = Regex.Match(string.Join('\n', listing), @"QM_NAME_SIZE = (\d+)").Groups[1].Value;
        }

        public IEnumerable<string> Differences()
        {
            MethodInfo[] imports = Package.Single(type => type.Name == "Native")
                .GetMethods(BindingFlags.Public | BindingFlags.Static);
            // The package need not import every function.
            var theirs = listing.Where(line => Regex.IsMatch(line, @"^(enum|struct) (?!.*padding)")
                || imports.Any(import => line.StartsWith($"function {import.Name}(", StringComparison.Ordinal)))
                .Select(Reduced).ToList();
            var ours = Names("enum").SelectMany(Values).Concat(Names("struct").SelectMany(Members))
                .Concat(imports.Select(Signature)).ToList();
            return theirs.Except(ours).Select(line => $"only in C: {line}")
                .Concat(ours.Except(theirs).Select(line => $"only in C#: {line}"));
        }

        private IEnumerable<string> Names(string sort) => listing
            .Select(line => Regex.Match(line, $@"^{sort} (\w+)").Groups[1].Value).Where(it => it != "").Distinct();

        private string Reduced(string line)
        {
            line = line.Replace("[QM_NAME_SIZE]", $"[{nameSize}]", StringComparison.Ordinal);
            line = Regex.Replace(line, @"\b(const )?\w+ \*(const \*|\*)*|\bQm(Text|Step|Migration)\b", "pointer");
            return Regex.Replace(line, $@"(?<!^enum )\b({enums})\b", "uint32_t");
        }

        private static string Snake(string name) => Regex.Replace(name, "(?<=[a-z])(?=[A-Z])", "_").ToLowerInvariant();

        private static string NameInC(Type type) =>
            type == typeof(Vector3) ? "QmLocal" : Regex.Replace(type.Name, "^(Qm)?", "Qm");

        /// <summary>None if it is missing. <c>QmQuery</c> comes before <c>Query</c>.</summary>
        private static IEnumerable<Type> Twin(string name) => Package.Append(typeof(Vector3))
            .Where(type => type.IsValueType && NameInC(type) == name)
            .OrderByDescending(type => type.Name == name).Take(1);

        private static IEnumerable<string> Values(string name) =>
            from type in Twin(name)
            from value in type.GetFields(BindingFlags.Public | BindingFlags.Static)
            select $"enum {name}: {Snake(name + value.Name).ToUpperInvariant()} = {value.GetRawConstantValue()}";

        private IEnumerable<string> Members(string name)
        {
            foreach (Type type in Twin(name))
            {
                if (listing.Any(line => line.StartsWith($"struct {name}: size ", StringComparison.Ordinal)))
                {
                    yield return $"struct {name}: size {Marshal.SizeOf(type)}";
                }
                foreach (var at in type.GetFields(Fields).GroupBy(field => Marshal.OffsetOf(type, field.Name)))
                {
                    // Fields that overlap are the one union, and a property's field has its name in brackets.
                    string member = at.Count() > 1
                        ? "data: QmData"
                        : $"{Snake(Regex.Match(at.First().Name, @"\w+").Value)}: {Reduced(at.First())}";
                    yield return $"struct {name}.{member} at {at.Key}";
                }
            }
        }

        private static string Signature(MethodInfo import)
        {
            string parameters = string.Join(", ", import.GetParameters().Select(it => Reduced(it.ParameterType)));
            return $"function {import.Name}({parameters}) -> {Reduced(import.ReturnType)}";
        }

        private static string Reduced(FieldInfo field) => field.GetCustomAttribute<FixedBufferAttribute>() is { } buffer
            ? $"char[{buffer.Length}]"
            : Reduced(field.FieldType);

        private static string Reduced(Type type) => Type.GetTypeCode(type) switch
        {
            TypeCode.Byte => "bool",
            TypeCode.Int32 or TypeCode.UInt32 => "uint32_t",
            TypeCode.Int64 or TypeCode.UInt64 => "uint64_t",
            TypeCode.Single => "float",
            TypeCode.Double => "double",
            _ when type.IsPointer || type.IsByRef || type == typeof(IntPtr) => "pointer",
            _ when type == typeof(UIntPtr) => "size_t",
            _ when type == typeof(SpaceId) => "uint32_t",
            _ when type == typeof(void) => "void",
            _ => NameInC(type),
        };
    }
}
