//! What the TypeScript in `../ts` calls. It converts values, and decides nothing.

#![cfg(target_family = "wasm")]
#![forbid(unsafe_code)]

mod class;
mod events;
mod session;
mod setup;
mod shape;
mod step;

use js_sys::{Object, Reflect};
use quadmesh_web::Position;
use wasm_bindgen::prelude::{JsError, JsValue, wasm_bindgen};

type Outcome<T = ()> = Result<T, JsError>;

// Each is far quicker than setting the members one by one from here.
#[wasm_bindgen(inline_js = "export const newPosition = (x, y, z) => ({ x, y, z });")]
extern "C" {
    #[wasm_bindgen(js_name = newPosition)]
    fn new_position(x: f64, y: f64, z: f64) -> JsValue;
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn log_error(message: &str);
}

/// Without this, a panic says only "unreachable".
#[wasm_bindgen(start)]
fn explain_panics() {
    std::panic::set_hook(Box::new(|panic| log_error(&format!("quadmesh {panic}"))));
}

fn export_position(Position { x, y, z }: Position) -> JsValue {
    new_position(x, y, z)
}

fn object<'a>(members: impl IntoIterator<Item = (&'a str, JsValue)>) -> JsValue {
    let object = Object::new();
    for (name, value) in members {
        // It fails only on a frozen object.
        let _ = Reflect::set(&object, &name.into(), &value);
    }
    object.into()
}

fn export_bytes(bytes: &[u8]) -> JsValue {
    js_sys::Uint8Array::from(bytes).into()
}
