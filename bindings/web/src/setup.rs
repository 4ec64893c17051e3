//! Gathers a game's classes, and connects.

use std::sync::Arc;

use quadmesh_web::client::Options;
use quadmesh_web::{Client, Transport};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use crate::Outcome;
use crate::class::Declared;
use crate::session::Session;
use crate::step::Stepper;

pub const TRANSPORTS: [(&str, Transport); 2] = [
    ("webtransport", Transport::WebTransport),
    ("websocket", Transport::WebSocket),
];

#[wasm_bindgen]
#[derive(Default)]
pub struct Setup {
    classes: Vec<Declared>,
    /// For each class, its step if it is deterministic.
    steps: Vec<Option<Stepper>>,
}

#[wasm_bindgen]
impl Setup {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn declare(
        &mut self,
        name: &str,
        version: u32,
        fields: Vec<String>,
        types: Vec<String>,
        step: Option<Stepper>,
    ) -> Outcome {
        let fields = fields.into_iter().zip(types).collect();
        self.classes.push(Declared::new(name, version, fields)?);
        self.steps.push(step);
        Ok(())
    }

    pub fn connect(
        self,
        token: &str,
        game_version: &str,
        transport: Option<String>,
        predict: Option<Stepper>,
    ) -> Outcome<Session> {
        let classes: Arc<[Declared]> = self.classes.into();
        let mut options = Options::new().game_version(game_version);
        for (class, step) in classes.iter().zip(self.steps) {
            let classes = classes.clone();
            options = match step {
                None => options.dynamic_class(&class.dynamic),
                Some(step) => options.dynamic_deterministic(&class.dynamic, move |entity| {
                    step.step(&classes, entity, &[]);
                    Ok(())
                }),
            };
        }
        if let Some(step) = predict {
            let classes = classes.clone();
            options = options.predict(move |avatar, input| step.step(&classes, avatar, input));
        }
        let token = token.parse()?;
        let client = match transport {
            Some(name) => Client::connect_over(options, &token, transport_named(&name)?)?,
            None => Client::connect(options, &token)?,
        };
        Ok(Session::new(client, classes))
    }
}

fn transport_named(name: &str) -> Outcome<Transport> {
    let known = TRANSPORTS.iter().find(|it| it.0 == name);
    let unknown = || format!("the transports are webtransport and websocket, not {name:?}");
    Ok(known.ok_or_else(|| JsError::new(&unknown()))?.1)
}
