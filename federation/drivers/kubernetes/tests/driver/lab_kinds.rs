//! Kinds come and go, each by itself.

use anyhow::{Context, ensure};
use hansa_drivers::Driver;
use hansa_lab::{PATIENCE, poll};
use hansa_model::resource::Observation;
use hansa_model::status::Health;
use serde_json::{Value, json};

use crate::bench::{bench, config_map};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

fn definition(group: &str, scope: &str, served: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = ["v1", "v2"].map(
        |name| json!({"name": name, "served": name == served, "storage": name == "v1", "schema": schema}),
    );
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions},
    })
}

fn widget(group: &str) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"}, "spec": {"of": group}})
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn instances_follow_their_definitions_and_groups_are_kept_apart() {
    let bench = bench("widgets").await;
    let workload = bench.workload([
        widget("a.example.com"),
        widget("b.example.com"),
        definition("a.example.com", "Namespaced", "v1"),
        definition("b.example.com", "Cluster", "v1"),
    ]);
    let resources = bench.sync(&workload, 1).await;
    let [.., a, b] = &resources[..] else { panic!("{resources:?}") };
    assert_eq!(
        [a, b].map(|r| r.id.key.to_string()),
        ["Widget.a.example.com widgets/w", "Widget.b.example.com w"]
    );
    assert_ne!(bench.live(a).uid, bench.live(b).uid);
    for resource in &resources {
        let live = bench.until_live(resource, |live| live.health == Health::Healthy).await;
        assert_eq!(live.keep, resource.id.key.kind != "Widget");
    }
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_kind_that_others_define_is_found_followed_and_lost() {
    let bench = bench("foreign").await;
    let (driver, group) = (&bench.driver, "c.example.com");
    let workload = bench.workload([widget(group), config_map("web", json!({}))]);
    let missing = async || {
        let found = poll("the kind to be missing", PATIENCE, async || {
            let rendered = driver.render(&workload).unwrap();
            ensure!(rendered.resources.len() == 2, "{rendered:?}");
            let reason = rendered.unresolved[0].reason.clone().context("no reason yet")?;
            ensure!(reason.contains("no objects of kind Widget in c.example.com/v1"), reason);
            Ok(rendered.unresolved[0].id.clone())
        });
        found.await.unwrap()
    };
    let id = missing().await;
    assert!(matches!(driver.observe(&id), Observation::Unknown(_)));

    bench.client.create(DEFINITIONS, &definition(group, "Namespaced", "v1")).await.unwrap();
    let made = bench.live(&bench.sync(&workload, 1).await.pop().unwrap());

    let path = format!("{DEFINITIONS}/widgets.{group}");
    bench.client.patch(&path, &definition(group, "Namespaced", "v2")).await.unwrap();
    missing().await;
    assert_eq!(driver.read(&id).await.live().unwrap().uid, made.uid, "it lives on under v2");

    bench.client.delete(&path).await.unwrap();
    poll("the objects to go with their kind", PATIENCE, async || {
        ensure!(bench.client.get(&path).await?.is_none() && driver.read(&id).await == Observation::Absent);
        Ok(())
    })
    .await
    .unwrap();
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_kind_that_is_not_retained_is_forgotten_and_listed_anew_in_pages() {
    let bench = bench("pages").await;
    let ranges = (0..260)
        .map(|n| json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": format!("l{n}")}}));
    let resources = bench.sync(&bench.workload(ranges), 1).await;
    bench.driver.retain(&[("v1".into(), "LimitRange".into())].into());
    bench.live(&resources[1]);
    bench.driver.retain(&[].into());
    assert!(matches!(bench.driver.observe(&resources[1].id), Observation::Unknown(_)));
    bench.until_live(&resources[1], |_| true).await;
    assert!(resources.iter().all(|resource| bench.driver.observe(&resource.id).live().is_some()));
}
