//! Writes happen once, and only to what was seen.

use hansa_drivers::{Driver, Error};
use hansa_model::fence::Lease;
use hansa_model::resource::{Conformance, Observation, Sharing};
use serde_json::json;

use crate::bench::{bench, config_map};

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_creation_and_an_update_are_one_request_each_and_show_at_once() {
    let bench = bench("update").await;
    let awkward = "\u{7f} \u{85} \u{2028} \u{feff} \u{ffff} 🚢 / \\ \t\n";
    let mut seen = None;
    for (revision, data) in [(1, json!({"a": "1", "b": "2"})), (2, json!({"a": awkward}))] {
        let resource = bench.prepare(config_map("web", data.clone())).await;
        let (stamp, before) = (bench.stamp(&resource, revision), bench.requests().len());
        bench.driver.apply(&resource, &stamp, seen.as_deref()).await.unwrap();
        let live = bench.live(&resource);
        assert_eq!((live.stamp.as_ref(), live.conformance), (Some(&stamp), Conformance::Intact));
        assert_eq!(bench.requests().len(), before + 1);
        assert_eq!(bench.client.get(&bench.path("configmaps", "web")).await.unwrap().unwrap()["data"], data);
        seen = Some(live);
    }
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_write_is_refused_unless_the_object_is_as_it_was_seen() {
    let bench = bench("stale").await;
    let (driver, client, path) = (&bench.driver, bench.client, bench.path("configmaps", "web"));
    let resource = bench.prepare(config_map("web", json!({"a": "ours"}))).await;
    let stamp = bench.stamp(&resource, 1);
    let theirs = config_map("web", json!({"a": "theirs"}));

    client.create(&bench.path("configmaps", ""), &theirs).await.unwrap();
    assert_eq!(driver.apply(&resource, &stamp, None).await, Err(Error::Stale));

    let seen = driver.read(&resource.id).await;
    let seen = seen.live().unwrap();
    assert_eq!(seen.stamp, None);
    assert_eq!(driver.observe(&resource.id), Observation::Absent, "no watch would tell of its deletion");
    client.patch(&path, &json!({"data": {"b": "later"}})).await.unwrap();
    assert_eq!(driver.apply(&resource, &stamp, Some(seen)).await, Err(Error::Stale));
    assert_eq!(driver.delete(&resource.id, seen).await, Err(Error::Stale));

    client.delete(&path).await.unwrap();
    assert_eq!(driver.apply(&resource, &stamp, Some(seen)).await, Err(Error::Stale));
    assert_eq!(driver.delete(&resource.id, seen).await, Ok(()));

    let again = client.create(&bench.path("configmaps", ""), &theirs).await.unwrap();
    assert_eq!(driver.apply(&resource, &stamp, Some(seen)).await, Err(Error::Stale));
    assert_eq!(driver.delete(&resource.id, seen).await, Err(Error::Stale));
    assert_eq!(client.get(&path).await.unwrap(), Some(again));
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_deletion_shows_at_once_or_as_terminating() {
    let bench = bench("delete").await;
    let plain = bench.put(config_map("plain", json!({}))).await;
    bench.driver.delete(&plain.id, &bench.live(&plain)).await.unwrap();
    assert_eq!(bench.driver.observe(&plain.id), Observation::Absent);
    assert_eq!(bench.driver.read(&plain.id).await, Observation::Absent);

    let mut held = config_map("held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    let held = bench.put(held).await;
    bench.driver.delete(&held.id, &bench.live(&held)).await.unwrap();
    assert!(bench.live(&held).terminating);
    bench
        .client
        .patch(&bench.path("configmaps", "held"), &json!({"metadata": {"finalizers": null}}))
        .await
        .unwrap();
    bench.until(&held, |found| *found == Observation::Absent).await;
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn any_name_is_an_address() {
    let bench = bench("names").await;
    let name = "system:a b+c?watch=true#d&ü";
    let metadata = json!({"name": name, "namespace": "ignored"});
    let role = bench.put(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata})).await;
    assert_eq!(role.id.key.namespace, "");
    let read = bench.driver.read(&role.id).await;
    assert_eq!(read.live().unwrap().stamp.as_ref().unwrap().key.name, name);
    bench.driver.delete(&role.id, read.live().unwrap()).await.unwrap();
    let roles = bench.client.list("/apis/rbac.authorization.k8s.io/v1/clusterroles").await.unwrap();
    assert!(roles.iter().all(|role| role["metadata"]["name"] != name));
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_namespace_that_someone_else_made_needs_no_request() {
    let bench = bench("given").await;
    let resources = bench.render(&bench.workload([config_map("web", json!({}))])).await;
    assert_eq!(resources[0].sharing, Sharing::Implied);
    bench.client.create("/api/v1/namespaces", &json!({"metadata": {"name": "given"}})).await.unwrap();
    let live = bench.until_live(&resources[0], |_| true).await;
    assert!(live.keep && live.stamp.is_none());
    assert!(bench.requests().iter().all(|request| !request.uri.contains("given")));
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn a_refusal_is_in_the_servers_words_less_any_secret() {
    let bench = bench("refusal").await;
    let refusal = async |manifest| {
        let resource = bench.prepare(manifest).await;
        bench.converge(&resource, 1).await.unwrap_err().to_string()
    };
    let error = refusal(config_map("web", json!({"no spaces": "x"}))).await;
    assert!(error.contains("data[no spaces]: Invalid value"), "{error}");

    for (field, data, wanted) in [
        ("stringData", json!({"pin": 8_675_309, "word": "hunter2"}), "pin"),
        ("stringData", json!({"word": "hunter2", "no spaces": "hunter2"}), "no spaces"),
        ("stringData", json!(["hunter2"]), "stringData"),
        ("data", json!({"word": "hunter2!"}), "base64"),
    ] {
        let error =
            refusal(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, field: data}))
                .await;
        assert!(error.contains(wanted), "{error}");
        assert!(["hunter2", "aHVudGVyMg", "675309"].iter().all(|secret| !error.contains(secret)), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn the_fence_is_swapped_in_one_request_and_only_from_its_version() {
    let bench = bench("fence").await;
    let fence = bench.driver.fence().unwrap();
    let lease = Lease {
        group: "g".into(),
        cluster: "eu-1".into(),
        version: u64::MAX,
        holder: "10.0.0.1:7402".into(),
    };
    let swaps = || bench.requests().iter().filter(|request| request.is_write()).count();
    assert_eq!(fence.read().await, Ok(None));
    let first = fence.swap(None, &lease).await.unwrap();
    assert_eq!(fence.swap(None, &lease).await, Err(Error::Stale));

    let mut held = first.clone();
    for _ in 0..3 {
        let before = (bench.requests().len(), swaps());
        let next = fence.swap(Some(&held.version), &lease).await.unwrap();
        assert_eq!((bench.requests().len(), swaps()), (before.0 + 1, before.1 + 1));
        assert!(next.lease == lease && next.version != held.version);
        held = next;
    }
    assert_eq!(fence.swap(Some(&first.version), &lease).await, Err(Error::Stale));
    assert_eq!(fence.read().await, Ok(Some(held.clone())));

    assert!(
        bench
            .client
            .delete("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/hansa-fence")
            .await
            .unwrap()
    );
    assert_eq!(fence.swap(Some(&held.version), &lease).await, Err(Error::Stale));
    assert_eq!(fence.read().await, Ok(None));
}
