//! The promises that only the compiler can see: what macros implement, and what threads may do.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;

use quadmesh::{
    Blob, Class, Client, ConnectToken, Disconnect, EntityId, Field, FieldType, Node, Quantised,
    Rotation, Secret, SpaceId, Tick, Trail, Vector, client, node,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const fn number<T>()
where
    T: Copy + Debug + Default + Display + Ord + Hash + Serialize + DeserializeOwned,
{
}
const fn field<T: FieldType>() {}
const fn movable<T: Send + 'static>() {}
const fn shared<T: Send + Sync + 'static>() {}

macro_rules! each {
    ($check:ident: $($kind:ty),*) => { $(const _: () = $check::<$kind>();)* };
}

each!(number: EntityId, SpaceId, Tick);
each!(field: bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, String, Blob, EntityId, SpaceId);
each!(field: Vector, Rotation, Quantised<8>, Trail, Option<Vec<BTreeMap<u8, Item>>>);
each!(movable: Node, Client, client::Options);
each!(shared: Secret, ConnectToken, Disconnect, Field<Item>, node::Options);
each!(shared: node::Event, node::Error, client::Event, client::Error);

quadmesh::record! { struct Item { count: u8 } }

quadmesh::class! {
    struct Chest as "chest", version = 2, weight = 1.5, priority = 0.5, ghost_radius = 9.0, transient = true {
        items: Vec<Item> => Group,
    }
}

const _: (&str, Field<Vec<Item>>) = (Chest::NAME, Chest::items);
