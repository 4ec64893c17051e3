//! The example game that changes its world by proposals alone, and what its launcher would ask.

#[path = "../../examples/garden.rs"]
#[allow(dead_code, reason = "its `main` reads the command line")]
mod example;

use serde_json::json;

use crate::harness::{Mesh, PATIENT, take_turn};

#[test]
fn a_gardener_plants_and_waters_by_proposals_and_is_rolled_back_for_cheating() {
    let _turn = take_turn();
    let mesh = Mesh::new(PATIENT);
    let _daemon = mesh.start_daemon();
    let (key_file, address) = (mesh.path("data/secret.key"), mesh.mesh_address.to_string());
    let node =
        std::thread::spawn(move || example::serve(key_file.to_str().unwrap(), &address).unwrap());

    let token = mesh.post("/v1/tokens", &json!({"player": "ann"})).json();
    let diary = example::play(token["token"].as_str().unwrap()).unwrap();
    let expected = [
        "proposed 1: accepted; it is 1 high",
        "proposed 2: accepted; it is 2 high",
        "proposed 50: nothing grows that fast; it is 2 high",
    ];
    assert_eq!(diary, expected);
    let world = mesh.world();
    let plants: Vec<_> = world
        .of_class("plant")
        .map(|plant| json!(plant.fields))
        .collect();
    assert_eq!(plants, [json!({"name": "rose", "height": 2})]);

    let name = mesh.nodes()[0]["name"].as_str().unwrap().to_owned();
    mesh.post(&format!("/v1/nodes/{name}/drain"), &json!({}))
        .json();
    node.join().unwrap();
}

#[test]
fn a_launcher_is_told_the_version_and_its_address_without_a_credential() {
    let url = "https://example.com/garden";
    let mesh = Mesh::new(&format!(
        "[clients]\nversion = '2.0'\nalso_accepted = ['1.9']\nupdate_url = '{url}'"
    ));
    let _daemon = mesh.start_daemon();
    let expected = json!({"version": "2.0", "also_accepted": ["1.9"], "update_url": url});
    assert_eq!(mesh.http.get("/version").json(), expected);
}
