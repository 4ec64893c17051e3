//! What `/v1/openapi.json` says beyond what `utoipa` derives from the routes and their types.

use serde_json::{Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::OpenApi;

use super::problem::ErrorBody;
use crate::daemon::report::QuarantineItem;

/// Members that are strings in the code, and take only these values.
fn choices() -> [(&'static str, &'static str, Vec<&'static str>); 4] {
    [
        ("Status", "role", vec!["active", "standby"]),
        (
            "Player",
            "state",
            vec!["online", "away", "parked", "quarantined"],
        ),
        ("WaitingMail", "kind", crate::model::Mail::KINDS.into()),
        ("QuarantineItem", "kind", QuarantineItem::kinds()),
    ]
}

pub fn complete(derived: OpenApi) -> Value {
    let mut document = json!(derived);
    let access = "Every /v1 route needs a token, on any listener, except this description and \
        the Agones webhook.";
    document["info"] = json!({ "title": "quadmesh", "version": "1", "description": access });
    document["security"] = json!([{ "admin": [] }]);
    for operation in values(&mut document["paths"]).flat_map(values) {
        let responses = &mut operation["responses"];
        if responses["200"]["description"]
            .as_str()
            .is_none_or(str::is_empty)
        {
            responses["200"]["description"] = json!("Done.");
        }
        responses["default"] = json!({ "$ref": "#/components/responses/Error" });
    }
    // `utoipa` can say so only by admitting a body of `null`, which is refused.
    document["paths"]["/v1/players/{name}/kick"]["post"]["requestBody"]["required"] = json!(false);

    let components = &mut document["components"];
    for token in ["admin", "login"] {
        let source = format!("From `quadmesh token --{token}`.");
        components["securitySchemes"][token] =
            json!({ "type": "http", "scheme": "bearer", "description": source });
    }
    components["responses"]["Error"] = json!({
        "description": "Why the request failed.",
        "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } },
    });
    let schemas = &mut components["schemas"];
    schemas["Error"] = json!(ErrorBody::schema());
    for (schema, member, choices) in choices() {
        schemas[schema]["properties"][member]["enum"] = json!(choices);
    }
    values(schemas).for_each(require_nullable_members);
    document
}

/// `utoipa` takes an `Option` for a member that may be missing, but an answer writes it as null.
fn require_nullable_members(schema: &mut Value) {
    let members = schema["properties"].as_object().into_iter().flatten();
    let nullable = members.filter(|(_, member)| member["type"][1] == "null");
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    required.extend(nullable.map(|(name, _)| json!(name)));
    if !required.is_empty() {
        schema["required"] = required.into();
    }
}

fn values(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    let members = object.as_object_mut().into_iter().flatten();
    members.map(|(_, value)| value)
}
