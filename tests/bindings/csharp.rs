//! The C# binding by itself. The scenarios are in `bindings/csharp/Tests`.

use crate::programs::{dotnet, expect_quoted, play};

#[test]
#[ignore = "needs the .NET SDK"]
fn each_call_has_its_effect() {
    play(dotnet("Tests").arg("tour"));
}

#[test]
#[ignore = "needs the .NET SDK"]
fn misuse_throws_and_nothing_crashes() {
    play(dotnet("Tests").arg("misuse"));
}

#[test]
fn the_guide_quotes_the_example() {
    expect_quoted("docs/csharp.md", "csharp", "bindings/csharp/Example");
}
