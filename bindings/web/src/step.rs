//! Runs a game's step, which is JavaScript, on a predicted entity.

use std::cell::RefCell;

use quadmesh_web::client::Predicted;
use quadmesh_web::{Position, Simulated};
use wasm_bindgen::prelude::{JsValue, wasm_bindgen};

use crate::class::Declared;
use crate::{Outcome, export_position};

#[wasm_bindgen]
extern "C" {
    /// `Stepper` in `step.ts`. It throws nothing, and the closures last only for the call.
    pub type Stepper;
    #[wasm_bindgen(method)]
    fn run(
        this: &Stepper,
        input: Vec<u8>,
        tick_hz: u32,
        position: &dyn Fn() -> JsValue,
        set_position: &dyn Fn(f64, f64, f64) -> Outcome,
        get: &dyn Fn(usize, usize) -> JsValue,
        set: &dyn Fn(usize, usize, JsValue) -> Outcome,
    );
}

impl Stepper {
    pub fn step(&self, classes: &[Declared], entity: &mut Predicted<'_>, input: &[u8]) {
        let tick_hz = entity.tick_hz();
        let entity = RefCell::new(entity);
        self.run(
            input.to_vec(),
            tick_hz,
            &|| export_position(entity.borrow().position()),
            &|x, y, z| Ok(entity.borrow_mut().set_position(Position::new(x, y, z))?),
            &|class, index| classes[class].export(index, |field| entity.borrow().get(field)),
            &|class, index, value| {
                let class = &classes[class];
                let value = class.import(index, &value)?;
                Ok(class.dynamic.set(*entity.borrow_mut(), index, value)?)
            },
        );
    }
}
