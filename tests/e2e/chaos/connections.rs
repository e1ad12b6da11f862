//! Connections that stop working and are never closed, and a credential that stops working.

use super::sandbox::{port_of, set};
use super::*;

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn a_link_and_watches_that_fall_silent_are_replaced_and_what_was_missed_arrives() {
    isolated(async |sandbox| {
        let scene = Scene::start().await;
        let traffic = scene.deploy().await;
        let pids = [0, 1, 2].map(|index| scene.pid(index));
        let mut rules = Vec::new();
        for port in [port_of(&scene.hub.address), scene.server().port()] {
            let open = sandbox.connections(&pids, &[port]);
            assert!(!open.is_empty(), "no agent is connected to port {port}");
            let open = set(open);
            rules.extend([
                format!("tcp dport {port} tcp sport {open}"),
                format!("tcp sport {port} tcp dport {open}"),
            ]);
        }
        sandbox.drop_packets(&rules);

        tokio::join!(
            within(30, "from a silent link to the missed change, in the cluster", async {
                scene.hub.apply(&[single("extra", "2")]).await;
                scene.has_value("extra", "2").await;
            }),
            within(30, "from a silent watch to the repair of the missed drift", async {
                scene.delete(DEPLOYMENT).await;
                scene.has(DEPLOYMENT, "/spec/replicas", 2.into()).await;
            }),
        );
        sandbox.heal();
        traffic.finish();
    });
}

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn a_revoked_credential_is_named_and_its_replacement_is_used_with_no_restart() {
    isolated(async |_| {
        let scene = Scene::start().await;
        let traffic = scene.deploy().await;
        let server = scene.server();
        server.revoke(hansa_lab::AGENT).await.unwrap();
        scene.hub.apply(&[web("2")]).await;
        until("the hub to show the cause", async || {
            let status = scene.hub.get("/v1/clusters/k8s").await.is(200)["status"].take();
            let message = status["message"].as_str().unwrap_or_default();
            ensure!(
                status["state"] == "Failing" && message.contains("does not accept the credentials"),
                "{status}"
            );
            Ok(())
        })
        .await;
        assert_eq!(scene.get(&map("web")).await.unwrap()["data"]["value"], "1");

        server.write_kubeconfig(&server.kubeconfig(), &server.new_user().unwrap()).unwrap();
        within(30, "from a new kubeconfig to the waiting change", scene.has_value("web", "2")).await;
        scene.hub.wait("web", "synced").await;
        traffic.finish();
    });
}
