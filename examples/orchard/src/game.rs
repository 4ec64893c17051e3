use quadmesh::{EntityError, Simulated};

quadmesh::class! {
    pub struct Picker as "picker" {
        pub name: String => Everyone,
        pub apples: u32 => Player,
    }
}

/// One input is one pace, and says which way.
pub fn walk(picker: &mut impl Simulated, input: &[u8]) -> Result<(), EntityError> {
    let mut at = picker.position();
    match input {
        b"east" => at.x += 1.0,
        b"west" => at.x -= 1.0,
        _ => {}
    }
    picker.set_position(at)
}
