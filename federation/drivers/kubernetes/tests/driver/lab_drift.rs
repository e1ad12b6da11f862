//! Every change to what Hansa wrote is drift, and nothing else is.

use hansa_drivers::Driver;
use hansa_model::resource::{Conformance, Observation};
use hansa_model::status::Health;
use serde_json::{Value, json};

use crate::bench::{bench, config_map};

fn deployment() -> Value {
    let container = json!({
        "name": "web", "image": "web:1", "ports": [{"containerPort": 80}], "securityContext": {},
        "env": [{"name": "WHEN", "value": "before"}], "resources": {"requests": {"cpu": "1000m"}},
    });
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "replicas": 1, "strategy": {}, "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}, "annotations": {}}, "spec": {"containers": [container]}},
    }})
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn each_way_of_editing_is_announced_and_repaired() {
    let bench = bench("edits").await;
    let resource = bench.put(deployment()).await;
    let spec = async || bench.kubectl(&["get", "deployment/web", "--output=jsonpath={.spec}"]).await;
    let original = spec().await;
    let remove = r#"[{"op": "remove", "path": "/spec/template/spec/containers/0/ports"}]"#;
    for edit in [
        &["edit", "deployment/web"][..],
        &["scale", "deployment/web", "--replicas=2"],
        &["set", "image", "deployment/web", "web=web:2"],
        &["patch", "deployment/web", "--type=json", "--patch", remove],
        &["annotate", "deployment/web", "hansa.dev/digest-"],
        &["patch", "deployment/web", "--type=merge", "--patch", r#"{"metadata": {"managedFields": [{}]}}"#],
    ] {
        bench.announced();
        bench.kubectl(edit).await;
        bench.until_live(&resource, |live| live.conformance == Conformance::Drifted).await;
        bench.until_announced(&resource.id.key).await;
        bench.converge(&resource, 1).await.unwrap();
        assert_eq!(bench.live(&resource).conformance, Conformance::Intact, "{edit:?}");
        assert_eq!(spec().await, original, "{edit:?}");
    }
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn an_object_that_leaves_the_watch_is_announced_and_restored() {
    let bench = bench("leaving").await;
    let resource = bench.put(config_map("web", json!({"a": "1"}))).await;
    let file = bench.kubeconfig.with_file_name("replacement.json");
    std::fs::write(&file, config_map("web", json!({"a": "2"})).to_string()).unwrap();
    for (edit, left) in [
        (&["label", "configmap/web", "hansa.dev/managed-"][..], Some((Conformance::Drifted, true))),
        (&["replace", "--filename", file.to_str().unwrap()], Some((Conformance::Unverified, false))),
        (&["delete", "configmap/web"], None),
    ] {
        bench.announced();
        bench.kubectl(edit).await;
        bench.until_announced(&resource.id.key).await;
        assert_eq!(bench.driver.observe(&resource.id), Observation::Absent, "{edit:?}");
        let read = bench.driver.read(&resource.id).await;
        assert_eq!(read.live().map(|live| (live.conformance, live.stamp.is_some())), left, "{edit:?}");
        bench.converge(&resource, 1).await.unwrap();
        assert_eq!(bench.live(&resource).conformance, Conformance::Intact);
        assert_eq!(
            bench.client.get(&bench.path("configmaps", "web")).await.unwrap().unwrap()["data"]["a"],
            "1"
        );
    }
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn defaults_status_and_the_additions_of_others_are_not_drift() {
    let bench = bench("settled").await;
    let resource = bench.put(deployment()).await;
    bench.kubectl(&["rollout", "restart", "deployment/web"]).await;
    bench.kubectl(&["set", "env", "deployment/web", "EXTRA=1"]).await;
    let path = "/apis/apps/v1/namespaces/settled/deployments/web";
    let stored = bench.client.patch(path, &json!({"metadata": {"labels": {"team": "x"}}})).await.unwrap();
    assert_eq!(stored["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"], "1");
    bench.until_seen(&resource, &stored).await;
    let live = bench.until_live(&resource, |live| live.health == Health::Healthy).await;
    assert_eq!(live.conformance, Conformance::Intact);

    let other = crate::bench::bench("settled").await;
    assert_eq!(other.until_live(&resource, |_| true).await.conformance, Conformance::Unverified);
    other.converge(&resource, 9).await.unwrap();
    assert_eq!(other.live(&resource).conformance, Conformance::Intact);
    assert_eq!(other.writes(), []);
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn only_a_change_that_matters_is_announced() {
    let bench = bench("quiet").await;
    let resource = bench.put(config_map("web", json!({"a": "1"}))).await;
    bench.announced();
    let stored =
        bench.client.patch(&bench.path("configmaps", "web"), &json!({"data": {"b": "2"}})).await.unwrap();
    bench.until_seen(&resource, &stored).await;
    bench.driver.read(&resource.id).await;
    assert!(!bench.announced().contains(&resource.id.key));
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn string_data_is_checked_also_by_an_agent_that_did_not_write_it() {
    let bench = bench("secret").await;
    let secret =
        |data| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data});
    let path = bench.path("secrets", "db");
    bench.put(secret(json!({"a": "one", "dropped": "two"}))).await;
    let resource = bench.put(secret(json!({"a": "one"}))).await;
    let stored = bench.client.patch(&path, &json!({"data": {"a": "dHdv"}})).await.unwrap();
    assert_eq!(bench.until_seen(&resource, &stored).await.conformance, Conformance::Drifted);

    let other = crate::bench::bench("secret").await;
    other.until_live(&resource, |live| live.conformance == Conformance::Unverified).await;
    other.converge(&resource, 1).await.unwrap();
    assert_eq!(other.writes().len(), 1);
    assert_eq!(bench.client.get(&path).await.unwrap().unwrap()["data"], json!({"a": "b25l"}));
    bench.until_live(&resource, |live| live.conformance == Conformance::Intact).await;
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn the_rules_of_an_aggregated_role_are_left_to_their_controller() {
    let bench = bench("aggregated").await;
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "aggregated"},
        "aggregationRule": {"clusterRoleSelectors": [selector]}, "rules": [],
    });
    let resource = bench.put(role).await;
    bench
        .kubectl(&["wait", "clusterrole/aggregated", "--for=jsonpath={.rules[0].verbs[0]}", "--timeout=60s"])
        .await;
    assert_eq!(bench.driver.read(&resource.id).await.live().unwrap().conformance, Conformance::Intact);
}
