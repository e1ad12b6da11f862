//! Manifests that people really run apply, and then need no further write.

use std::path::Path;

use hansa_drivers::Driver;
use hansa_model::document::manifest::flatten;
use hansa_model::resource::{Conformance, Resource};
use hansa_model::status::Health;
use serde_json::Value;

use crate::bench::{Bench, bench};

async fn load(bench: &Bench<'_>, path: &str) -> Vec<Value> {
    let path = Path::new(&std::env::var_os("HANSA_CORPUS").expect("HANSA_CORPUS")).join(path);
    let read =
        ["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--recursive", "--namespace="];
    let json = bench.kubectl(&[&read[..], &["--filename", path.to_str().unwrap()]].concat()).await;
    let documents = serde_json::Deserializer::from_str(&json).into_iter::<Value>();
    documents.flat_map(|document| flatten(document.unwrap())).map(|(_, object)| object).collect()
}

async fn settle(bench: &Bench<'_>, manifests: Vec<Value>) -> Vec<Resource> {
    let workload = bench.workload(manifests);
    let resources = bench.sync(&workload, 1).await;
    for resource in &resources {
        bench.until_live(resource, |live| live.health == Health::Healthy).await;
    }
    let other = Bench::on(bench.server, bench.namespace).await;
    other.render(&workload).await;
    for resource in &resources {
        let read = bench.driver.read(&resource.id).await;
        assert_eq!(read.live().unwrap().conformance, Conformance::Intact, "{}", resource.id.key);
        other.converge(resource, 2).await.unwrap();
    }
    assert_eq!(other.writes(), []);
    resources
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn corpus_online_boutique_becomes_healthy_and_stays_intact() {
    let bench = bench("boutique").await;
    let manifests = load(&bench, "online-boutique/kubernetes-manifests.yaml").await;
    assert_eq!(settle(&bench, manifests).await.len(), 35 + 1);
    assert_eq!(bench.writes().len(), 35 + 1);
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn corpus_kube_prometheus_becomes_healthy_and_stays_intact() {
    let bench = bench("monitoring").await;
    let mut manifests = load(&bench, "kube-prometheus/manifests").await;
    // The API server would dial the Service behind it.
    manifests.retain(|manifest| manifest["kind"] != "APIService");
    assert_eq!(settle(&bench, manifests).await.len(), 130);
}
