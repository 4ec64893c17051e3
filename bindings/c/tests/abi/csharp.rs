//! Generates the C# package's imports, structs and enums with csbindgen.

use std::fs;
use std::path::Path;

use csbindgen::Builder;

use crate::{expect_committed, files, in_crate};

/// Public in C#, where their names have no `Qm`.
const PUBLIC_ENUMS: &str = "Audience BounceReason DisconnectReason DrainState Durability \
                            HandoffReason Presence SessionState Status TransferRefusal";
/// Public too, but written by hand with the same layout, as they have properties and methods.
const PUBLIC_STRUCTS: &str = "Box CommitId Due Place Position";

fn generate(builder: Builder, name: &str) -> String {
    let sources = files(&in_crate("src")).into_iter();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let builder = sources.fold(builder, Builder::input_extern_file);
    let header = "// To renew it: QUADMESH_BLESS=1 cargo test --workspace --test abi";
    let builder = builder.csharp_file_header(header);
    builder.generate_csharp_file(&path).unwrap();
    fs::read_to_string(path).unwrap()
}

#[test]
fn the_committed_imports_are_what_csbindgen_makes() {
    // csbindgen leaves out a type that has an alias, and uses the alias in its place.
    let public = PUBLIC_ENUMS.split(' ').chain(PUBLIC_STRUCTS.split(' '));
    let aliases: String = public.map(|it| format!("type Qm{it} = {it};")).collect();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aliases.rs");
    let others = "type QmLocal = Vector3; type QmText = *const c_char;";
    fs::write(&path, aliases + others).unwrap();
    let builder = Builder::new()
        .input_extern_file(path)
        .always_included_types(["QmKind", "QmTargetKind"])
        .csharp_namespace("Quadmesh.Interop")
        .csharp_import_namespace("System.Numerics")
        .csharp_class_name("Native")
        .csharp_dll_name("quadmesh_c")
        .csharp_dll_name_if("(UNITY_IOS || UNITY_TVOS) && !UNITY_EDITOR", "__Internal")
        .csharp_use_function_pointer(false)
        .csharp_generate_const_filter(|name| ["QM_NAME_SIZE", "QM_FAR"].contains(&name));
    // csbindgen reads neither a raw identifier nor an array's length from a constant.
    let code = generate(builder, "Native.g.cs")
        .replace("r#", "")
        .replace("[];", "[(int)Native.QM_NAME_SIZE];");
    // The header has the same comments, and no game sees these declarations.
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with("///");
    let code: String = code.split_inclusive('\n').filter(is_code).collect();
    expect_committed(
        "../csharp/Quadmesh/Runtime/Interop/Native.g.cs",
        code.as_bytes(),
    );
}

#[test]
fn the_committed_enums_are_what_csbindgen_makes() {
    let builder = Builder::new()
        .method_filter(|_| false)
        .always_included_types(PUBLIC_ENUMS.split(' ').map(|it| format!("Qm{it}")))
        .csharp_type_rename(|name| name.replacen("Qm", "", 1))
        .csharp_namespace("Quadmesh")
        .csharp_class_accessibility("public");
    // In the public API they are `int`s, as is usual in C#.
    let mut code = String::new();
    for line in generate(builder, "Enums.g.cs")
        .replace(" : uint", "")
        .lines()
    {
        match line.trim().strip_prefix("/// ") {
            // A summary takes one line, and not three.
            Some(text) if text != "<summary>" => code += &format!(" {}", text.trim()),
            _ => code += &format!("\n{}", line.trim_end()),
        }
    }
    let code = format!("{}\n", code.trim());
    expect_committed("../csharp/Quadmesh/Runtime/Enums.g.cs", code.as_bytes());
}
