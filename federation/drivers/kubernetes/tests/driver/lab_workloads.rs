//! Health and replicas, as real controllers report them.

use anyhow::ensure;
use hansa_drivers::Driver;
use hansa_lab::{NEVER_READY, PATIENCE, poll};
use hansa_model::status::{Health, Replicas};
use serde_json::json;

use crate::bench::bench;

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_service_becomes_healthy_with_replicas_and_a_bad_update_does_not() {
    let bench = bench("service").await;
    let workload = |image: &str| {
        bench.service(json!({
            "image": image, "replicas": 2, "command": ["web", "$(PORT)"], "env": {"EMPTY": ""},
            "ports": [{"name": "http", "port": 8080}, {"name": "admin", "port": 9090}], "health": {"http": "/ok"},
            "resources": {"cpu": 0.5, "memory": "64Mi"}, "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"key": "spot", "operator": "Exists"}],
        }))
    };
    let replicas = async |ready: usize, unready: usize| {
        let found = poll("the replicas", PATIENCE, async || {
            let found = bench.driver.replicas(&bench.template());
            let count = |ready| found.iter().filter(|replica| replica.ready == ready).count();
            ensure!((count(true), count(false)) == (ready, unready), "{found:?}");
            Ok(found)
        });
        found.await.unwrap()
    };
    let resources = bench.sync(&workload("web:1"), 7).await;
    let [_, service, deployment] = &resources[..] else { panic!("{resources:?}") };
    let live = bench.until_live(deployment, |live| live.health == Health::Healthy).await;
    assert_eq!(live.replicas, Some(Replicas { ready: 2, wanted: 2 }));
    let found = replicas(4, 0).await;
    let ports: Vec<_> =
        found.iter().map(|replica| (replica.port_name.as_str(), replica.port, replica.revision)).collect();
    assert_eq!(ports, [("http", 8080, 7), ("admin", 9090, 7)].repeat(2));

    bench.announced();
    let update = bench.render(&workload(NEVER_READY)).await.pop().unwrap();
    bench.converge(&update, 8).await.unwrap();
    assert_eq!(bench.live(deployment).health, Health::Progressing);
    replicas(4, 2).await;
    bench.until_announced(&service.id.key).await;
    let live = bench.until_live(deployment, |live| live.message == "1 of 2 replicas are updated").await;
    assert_eq!(live.health, Health::Progressing);

    bench.sync(&workload("web:3"), 9).await;
    bench.until_live(deployment, |live| live.health == Health::Healthy).await;
    assert!(replicas(4, 0).await.iter().all(|new| found.iter().all(|old| old.address != new.address)));
    bench.driver.delete(&service.id, &bench.live(service)).await.unwrap();
    replicas(0, 0).await;
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn every_kind_of_workload_is_healthy_only_with_ready_pods() {
    let bench = bench("workloads").await;
    let mut manifests = Vec::new();
    for image in ["good", NEVER_READY] {
        let containers = json!([{"name": "c", "image": image}]);
        let object = |api: &str, kind: &str, spec| {
            let name = format!("{}-{image}", kind.to_lowercase());
            json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
        };
        for kind in ["StatefulSet", "DaemonSet", "ReplicaSet"] {
            let labels = json!({"app": format!("{kind}-{image}")});
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
            manifests.push(object(
                "apps/v1",
                kind,
                json!({"selector": {"matchLabels": labels}, "template": template}),
            ));
        }
        let once = json!({"containers": containers, "restartPolicy": "Never"});
        manifests.push(object("batch/v1", "Job", json!({"template": {"spec": once}})));
        manifests.push(object("v1", "Pod", json!({"containers": containers})));
    }
    let resources = bench.sync(&bench.workload(manifests), 1).await;
    let (bad, good): (Vec<_>, Vec<_>) = resources.iter().partition(|r| r.id.key.name.ends_with(NEVER_READY));
    for resource in good {
        bench.until_live(resource, |live| live.health == Health::Healthy).await;
    }
    for resource in bad {
        let live = bench.until_live(resource, |live| !live.message.contains("controller")).await;
        assert_eq!(live.health, Health::Progressing, "{}", resource.id.key);
    }
    let other = crate::bench::bench("workloads").await;
    for resource in &resources {
        other.converge(resource, 1).await.unwrap();
    }
    assert_eq!(other.writes(), []);
}
