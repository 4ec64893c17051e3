use super::*;
#[test]
fn a_written_config_loads_as_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    let mut config = Config::default();
    config.balancer.weights.insert("big boss".into(), 2.5);
    std::fs::write(&path, config.to_toml()).unwrap();
    assert_eq!(
        Config::load(Some(&path)).unwrap().to_toml(),
        config.to_toml()
    );
}
