//! A scene with a `QuadmeshEntity` in it, and the class that it declares.

use std::rc::Rc;

use godot::prelude::*;
use quadmesh::model::{
    Audience, ClassOptions, ClassSpec, DynamicClass, FieldSpec, Plain, Schema, Type,
};

use super::{Axes, Scenes};
use crate::arguments::{Outcome, alive, count};
use crate::entity::QuadmeshEntity;
use crate::property::Property;

/// The methods of a scene's root that are called if they are there.
pub const APPLY_INPUT: &str = "_apply_input";
pub const TICK: &str = "_tick";
pub const MIGRATE: &str = "_migrate";

pub struct Kind {
    pub class: DynamicClass,
    /// The class's fields, but for a trail, which comes last.
    pub properties: Vec<Property>,
    pub axes: Option<Axes>,
    pub takes_inputs: bool,
    pub takes_ticks: bool,
    scene: Gd<PackedScene>,
}

impl Kind {
    fn declare(scene: &Gd<PackedScene>) -> Outcome<Self> {
        let root = instantiate(scene)?;
        let (id, kind) = (root.instance_id(), Self::read(scene, &root));
        alive::<Node>(id).into_iter().for_each(Gd::free);
        kind
    }

    fn read(scene: &Gd<PackedScene>, root: &Gd<Node>) -> Outcome<Self> {
        let handle = QuadmeshEntity::under(root)?;
        let (name, options, lists, keeps_trail) = {
            let entity = handle.bind();
            let options = ClassOptions {
                version: count("a version", entity.version)?,
                weight: entity.weight as f32,
                priority: entity.priority as f32,
                ghost_radius: entity.ghost_radius as f32,
                transient: entity.transient,
                sleeps: entity.sleeps,
            };
            let lists = [
                (Audience::Everyone, entity.for_everyone.clone()),
                (Audience::Group, entity.for_group.clone()),
                (Audience::Player, entity.for_player.clone()),
                (Audience::Nodes, entity.for_nodes.clone()),
                (Audience::Owner, entity.for_owner.clone()),
            ];
            (entity.kind.to_string(), options, lists, entity.keeps_trail)
        };
        let far = handle.bind().far_properties.clone();
        if name.is_empty() {
            return Err("its QuadmeshEntity has no kind".into());
        }
        let axes = Axes::of(root);
        let [takes_inputs, takes_ticks] = [APPLY_INPUT, TICK].map(|name| root.has_method(name));
        let mut properties = Vec::new();
        for (audience, list) in lists {
            for entry in list.as_slice().iter().map(GString::to_string) {
                let root = alive(root.instance_id_unchecked()).ok_or("a getter freed it")?;
                let property = Property::declare(&root, &entry, audience);
                properties.push(property.map_err(|cause| format!("{entry:?}: {cause}"))?);
            }
        }
        for name in far.as_slice().iter().map(GString::to_string) {
            let marked = properties.iter_mut().find(|each| each.field.name == name);
            let unlisted = || format!("far_properties has {name:?}, which for_everyone lacks");
            marked.ok_or_else(unlisted)?.field.far = true;
        }
        let trail = keeps_trail.then(|| FieldSpec {
            name: "trail".into(),
            kind: Type::Plain(Plain::Trail),
            audience: Audience::Nodes,
            far: false,
        });
        let fields = properties.iter().map(|each| each.field.clone());
        let spec = ClassSpec::new(&name, options, fields.chain(trail).collect());
        Ok(Self {
            class: DynamicClass::new(spec)?,
            properties,
            axes,
            takes_inputs,
            takes_ticks,
            scene: scene.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.class.spec().name
    }

    pub fn instantiate(&self) -> Outcome<Gd<Node>> {
        instantiate(&self.scene)
    }

    pub fn index_of(&self, property: &str) -> Outcome<usize> {
        let mut properties = self.properties.iter();
        let index = properties.position(|each| each.field.name == property);
        index.ok_or_else(|| format!("{} synchronises no property {property:?}", self.name()).into())
    }
}

fn instantiate(scene: &Gd<PackedScene>) -> Outcome<Gd<Node>> {
    let root = scene.can_instantiate().then(|| scene.instantiate());
    Ok(root.flatten().ok_or("the scene cannot be instantiated")?)
}

/// Sorted by name, and then by version.
pub struct Kinds(Vec<Rc<Kind>>);

impl Kinds {
    pub fn declare(scenes: &Scenes) -> Outcome<Self> {
        let mut kinds = Vec::new();
        for (index, scene) in scenes.to_vec().iter().enumerate() {
            let scene = scene.as_ref().ok_or(format!("scenes[{index}] is empty"))?;
            let named = |cause| format!("scenes[{index}] ({}): {cause}", scene.get_path());
            kinds.push(Rc::new(Kind::declare(scene).map_err(named)?));
        }
        kinds.sort_by_key(|kind| (kind.name().to_owned(), kind.class.spec().version));
        let specs: Vec<_> = kinds.iter().map(|kind| kind.class.spec().clone()).collect();
        Schema::default().with(&specs)?;
        Ok(Self(kinds))
    }

    pub fn all(&self) -> &[Rc<Kind>] {
        &self.0
    }

    /// The newest version of that name, which stands for entities of every version.
    pub fn named(&self, name: &str) -> Option<&Rc<Kind>> {
        let after = self.0.partition_point(|kind| kind.name() <= name);
        self.0[..after].last().filter(|kind| kind.name() == name)
    }

    /// How positions that belong to no entity are given to scripts.
    pub fn axes(&self) -> Axes {
        match self.0.iter().any(|kind| kind.axes == Some(Axes::Solid)) {
            true => Axes::Solid,
            false => Axes::Flat,
        }
    }
}
