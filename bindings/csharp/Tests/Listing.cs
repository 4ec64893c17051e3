using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Tests
{
    /// <summary>The package's public API, with a line for each thing that a game can depend on.</summary>
    public static class Listing
    {
        private const BindingFlags Own =
            BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;

        public static IEnumerable<string> Lines() => typeof(Quadmesh.Node).Assembly.GetExportedTypes()
            .SelectMany(type => Facts(type).Concat(type.GetMembers(Own).SelectMany(Members))
                .Select(line => $"{Name(type)}: {line}"))
            .Order(StringComparer.Ordinal);

        private static IEnumerable<string> Facts(Type type)
        {
            string kind = type switch
            {
                { IsEnum: true } => "enum",
                { IsValueType: true } => "struct",
                // A game implements it, so a member more would break that game.
                { IsInterface: true } => $"interface of {type.GetMethods().Length} methods",
                { IsAbstract: true, IsSealed: true } => "static class",
                _ => $"{(type.IsAbstract ? "abstract " : type.IsSealed ? "sealed " : "")}class",
            };
            yield return $"{kind} in {type.Namespace}{Constraints(type.GetGenericArguments())}";
            foreach (Type parent in type.GetInterfaces().Where(it => it.IsVisible).Append(type.BaseType).OfType<Type>())
            {
                if (parent.Assembly == type.Assembly || parent == typeof(IDisposable) || parent.IsGenericType)
                {
                    yield return $"is {Name(parent)}";
                }
            }
        }

        private static IEnumerable<string> Members(MemberInfo member) => member switch
        {
            { DeclaringType: { BaseType: { Name: nameof(MulticastDelegate) } }, Name: not "Invoke" } =>
                Array.Empty<string>(),
            FieldInfo { IsLiteral: true } field => new[] { $"{field.Name} = {field.GetRawConstantValue()}" },
            FieldInfo { IsSpecialName: false } field => new[] { $"{field.Name} -> {Name(field.FieldType)}" },
            ConstructorInfo constructor => new[] { $"new({Parameters(constructor)})" },
            // Properties and events are here too, as their accessors.
            MethodInfo method => new[]
            {
                $"{(method.IsStatic ? "static " : "")}{method.Name}{Arguments(method.GetGenericArguments())}"
                    + $"({Parameters(method)}) -> {Name(method.ReturnType)}{Constraints(method.GetGenericArguments())}",
            },
            _ => Array.Empty<string>(),
        };

        private static string Parameters(MethodBase method) => string.Join(", ", method.GetParameters().Select(it =>
            $"{Name(it.ParameterType)} {it.Name}{(it.HasDefaultValue ? $" = {it.DefaultValue ?? "default"}" : "")}"));

        private static string Name(Type type)
        {
            if (Nullable.GetUnderlyingType(type) is Type inner)
            {
                return $"{Name(inner)}?";
            }
            string outer = type.IsNested && !type.IsGenericParameter ? $"{Name(type.DeclaringType!)}." : "";
            return outer + type.Name.Split('`')[0] + Arguments(type.GetGenericArguments());
        }

        private static string Arguments(Type[] types) =>
            types.Length == 0 ? "" : $"<{string.Join(", ", types.Select(Name))}>";

        private static string Constraints(Type[] parameters) => string.Concat(
            from parameter in parameters
            let flags = parameter.GenericParameterAttributes
            let flag = flags == GenericParameterAttributes.ReferenceTypeConstraint ? "class" : flags.ToString()
            let all = parameter.GetGenericParameterConstraints().Select(Name).Append(flag).Where(it => it != "None")
            where all.Any()
            select $" where {parameter.Name} : {string.Join(", ", all)}");
    }
}
