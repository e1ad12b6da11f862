//! Public manifests that were not written for Hansa.

use hansa_lab::AGENT;

use super::*;

const KINDS: [&str; 3] = [
    "/apis/apps/v1/namespaces/shop/deployments",
    "/api/v1/namespaces/shop/services",
    "/api/v1/namespaces/shop/serviceaccounts",
];

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn corpus_online_boutique_is_placed_repaired_moved_and_healthy() {
    let Federation { hub, lab, .. } = &Federation::start(&["a", "b", "tainted"], 1).await;
    let [a, b, tainted] = &lab.servers[..] else { panic!() };
    hub.cli("taint cluster tainted dedicated=ml:NoSchedule").await.ok();
    let file = corpus("online-boutique/kubernetes-manifests.yaml");
    hub.run(
        &[
            "apply",
            "-f",
            file.to_str().unwrap(),
            "-n",
            "shop",
            "--name",
            "boutique",
            "--selector",
            "env=prod",
        ],
        "",
    )
    .await
    .ok();
    hub.wait("boutique", "synced").await;
    assert_eq!((managed(a, &KINDS).await.len(), managed(b, &KINDS).await.len()), (35, 35));
    assert!(tainted.requests(AGENT).unwrap().iter().all(|request| !request.is_write()));
    assert_eq!(hub.status("boutique").await["healthy"], 0, "no pod runs yet");

    let (frontend, cart) = (format!("{}/frontend", KINDS[0]), format!("{}/cartservice", KINDS[1]));
    let image = "/spec/template/spec/containers/0/image";
    let mut edited = a.client().get(&frontend).await.unwrap().unwrap();
    let wanted = std::mem::replace(edited.pointer_mut(image).unwrap(), "someone/else:1".into());
    a.client().replace(&frontend, &edited).await.unwrap();
    within_two_seconds("an edit is repaired", holds(a, &frontend, image, wanted)).await;
    a.client().delete(&cart).await.unwrap();
    within_two_seconds("a deletion is repaired", holds(a, &cart, "/metadata/name", "cartservice")).await;

    hub.cli("label cluster b env=dev --overwrite").await.ok();
    until("b to be pruned", async || {
        ensure!(managed(b, &KINDS).await.is_empty());
        Ok(())
    })
    .await;
    holds(b, "/api/v1/namespaces/shop", "/status/phase", "Active").await;
    hub.cli("label cluster b env=prod --overwrite").await.ok();
    hub.wait("boutique", "synced").await;
    assert_eq!(managed(b, &KINDS).await.len(), 35);

    let written = a.writes(AGENT).unwrap().len();
    a.run_workloads().await.unwrap();
    b.run_workloads().await.unwrap();
    hub.wait("boutique", "healthy").await;
    assert_eq!(hub.status("boutique").await["clusters"][0]["replicas"], json!({"ready": 12, "wanted": 12}));
    renewals(a, 2).await;
    assert_eq!(a.writes(AGENT).unwrap().len(), written, "what controllers fill in is no drift");
}
