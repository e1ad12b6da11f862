//! What the tests of this crate share.

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::document::{Cluster, Template};

/// Property tests run the same cases every time.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1358), failure_persistence: None, ..Config::default() }
}

pub fn cluster(name: &str, labels: Value, taints: Value) -> Cluster {
    let value =
        json!({"metadata": {"name": name, "labels": labels}, "spec": {"region": "eu", "taints": taints}});
    Cluster::from_value(value).unwrap()
}

pub fn template(spec: Value) -> Result<Template, crate::invalid::Invalid> {
    Template::from_value(json!({"metadata": {"name": "web"}, "spec": spec}), Some("shop"))
}
