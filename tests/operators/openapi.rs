//! Holds the manual, and a real daemon's answers, to the OpenAPI description.

use std::sync::LazyLock;

use quadmesh::admin::Limits;
use serde_json::{Map, Value, json};

use crate::access::refusal;
use crate::stand_in::StandIn;

pub static DESCRIPTION: LazyLock<Value> = LazyLock::new(quadmesh::admin::description);

/// The described paths that take `method`.
pub fn paths(method: &str) -> Vec<&'static str> {
    let all = DESCRIPTION["paths"].as_object().unwrap().iter();
    let taking = all.filter(|(_, methods)| methods.get(method).is_some());
    taking.map(|(path, _)| path.as_str()).collect()
}

/// Checks a body against the description of a route, if that says it is JSON.
pub fn check_answer(method: &str, path: &str, body: &str) -> Result<(), String> {
    let contents = &DESCRIPTION["paths"][path][method]["responses"]["200"]["content"];
    let (kind, content) = contents.as_object().unwrap().iter().next().unwrap();
    if !kind.ends_with("json") {
        return Ok(());
    }
    let mut values = serde_json::Deserializer::from_str(body).into_iter();
    values.try_for_each(|value| check(&content["schema"], &value.unwrap(), path))
}

/// The part of JSON Schema that the description uses. A member that it omits is a fault too.
fn check(schema: &Value, value: &Value, at: &str) -> Result<(), String> {
    let list = |key: &str| match &schema[key] {
        Value::Null => Vec::new(),
        Value::Array(several) => several.clone(),
        one => vec![one.clone()],
    };
    if let Some(target) = schema["$ref"].as_str() {
        return check(DESCRIPTION.pointer(&target[1..]).unwrap(), value, at);
    }
    if list("oneOf")
        .iter()
        .any(|one| check(one, value, at).is_ok())
    {
        return Ok(());
    }
    if let [base, extension] = &list("allOf")[..] {
        let is_own = |name: &String| extension["properties"].get(name).is_some();
        let members = value.as_object().into_iter().flatten();
        let (own, inherited): (Map<_, _>, Map<_, _>) = members
            .map(|(name, member)| (name.clone(), member.clone()))
            .partition(|(name, _)| is_own(name));
        return check(base, &inherited.into(), at).and(check(extension, &own.into(), at));
    }
    let has_type = list("type").iter().any(|kind| is_a(value, kind));
    let is_listed = list("enum").is_empty() || list("enum").contains(value);
    let lacks = |name: &Value| value.get(name.as_str().unwrap()).is_none();
    if !has_type || !is_listed || list("required").iter().any(lacks) {
        return Err(format!("{at} is {value}, and not {schema}"));
    }
    for item in value.as_array().into_iter().flatten() {
        check(&schema["items"], item, at)?;
    }
    if let Some(properties) = schema.get("properties") {
        for (name, member) in value.as_object().into_iter().flatten() {
            check(&properties[name], member, &format!("{at}.{name}"))?;
        }
    }
    Ok(())
}

#[track_caller]
fn bad_request(daemon: &StandIn, method: &str, url: &str) -> String {
    let answer = match method {
        "get" => daemon.admin.get(url),
        _ => daemon.admin.post(url, &json!({})),
    };
    refusal(answer, 400)
}

fn is_a(value: &Value, kind: &Value) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

#[test]
fn every_route_is_in_the_manual() {
    let manual = include_str!("../../docs/http.md");
    for path in [paths("get"), paths("post")].concat() {
        assert!(manual.contains(&format!(" {path}` |")), "{path}");
    }
}

#[test]
fn an_answer_that_strays_from_its_description_is_caught() {
    let fits = |body: Value| check_answer("post", "/v1/tokens", &body.to_string()).is_ok();
    assert!(fits(json!({ "token": "a" })));
    assert!(!fits(json!({})));
    assert!(!fits(json!({ "token": 1 })));
    assert!(!fits(json!({ "token": "a", "more": 1 })));
}

#[test]
fn a_route_with_parameters_knows_those_described_and_refuses_a_misspelt_one() {
    let daemon = StandIn::start(Limits::default());
    for method in ["get", "post"] {
        for path in paths(method) {
            let all = DESCRIPTION["paths"][path][method]["parameters"].as_array();
            let in_query = all.into_iter().flatten().filter(|it| it["in"] == "query");
            for name in in_query.map(|it| it["name"].as_str().unwrap()) {
                let url = format!("{}?{name}s=1", path.replace("{id}", "1"));
                let message = bad_request(&daemon, method, &url);
                assert!(message.contains(&format!("`{name}`")), "{url}: {message}");
            }
        }
    }
}

#[test]
fn every_route_refuses_a_parameter_that_it_does_not_take_and_changes_nothing() {
    let daemon = StandIn::start(Limits::default());
    for method in ["get", "post"] {
        for path in paths(method) {
            let path = path.replace("{name}", "ada").replace("{id}", "7");
            let url = format!("{path}?reason=spam");
            let message = bad_request(&daemon, method, &url);
            assert!(message.contains("`reason`"), "{url}: {message}");
        }
    }
    assert_eq!(daemon.changes(), [""; 0]);
}
