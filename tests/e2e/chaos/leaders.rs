//! A leader that is replaced while it lives, and can still reach the hub and the cluster with its old state.

use std::convert::Infallible;

use super::sandbox::{port_of, set};
use super::scene::others;
use super::*;
use crate::harness::signal;

/// Changes one template and deletes another, and then makes drift for the old leader to repair wrongly.
async fn move_on_without(scene: &Scene, old: usize) {
    within(60, "from the fault to a change applied and a template pruned", async {
        scene.hub.apply(&[web("2")]).await;
        scene.hub.cli("delete template extra -n shop").await.ok();
        scene.successor(old).await;
        scene.has_value("web", "2").await;
        scene.goes(&map("extra")).await;
    })
    .await;
    scene.delete(&map("web")).await;
    scene.has_value("web", "2").await;
}

async fn nothing_stepped_back(scene: &Scene, history: scene::History) {
    scene.settled("web", 2).await;
    scene.agents_have("forgotten extra", |status| status["templates"]["shop/extra"].is_null()).await;
    scene.hub.apply(&[web("3")]).await;
    scene.settled("web", 3).await;
    scene.renewals(1).await;
    assert_eq!(history.up_to("3").await, ["1", "2", "3"]);
    assert_eq!(scene.get(&map("extra")).await, None);
}

/// Drops the Raft traffic of one agent. All three have the same address, so that is whatever is not on a
/// connection which one of the other two has dialled, and those are looked up again and again.
async fn sever(sandbox: &Sandbox, scene: &Scene, victim: usize) -> Infallible {
    let mut ports = Vec::new();
    for index in 0..3 {
        ports.push(port_of(scene.region.status(index).await.unwrap()["agent"].as_str().unwrap()));
    }
    let (pids, theirs) =
        (others(victim).map(|index| scene.pid(index)), others(victim).map(|index| ports[index]));
    loop {
        let (spared, theirs, own) = (set(sandbox.connections(&pids, &theirs)), set(theirs), ports[victim]);
        sandbox.drop_packets(&[
            format!("tcp dport {own}"),
            format!("tcp sport {own}"),
            format!("tcp dport {theirs} tcp sport != {spared}"),
            format!("tcp sport {theirs} tcp dport != {spared}"),
        ]);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn full_a_leader_cut_from_its_peers_alone_undoes_nothing() {
    isolated(async |sandbox| {
        let scene = Scene::start().await;
        let traffic = scene.deploy().await;
        let (history, old) = (scene.history().await, scene.region.leader().await);
        let meanwhile = async {
            until("packets to be dropped", async || {
                ensure!(sandbox.has_dropped());
                Ok(())
            })
            .await;
            move_on_without(&scene, old).await;
            assert_eq!(scene.region.status(old).await.unwrap()["templates"]["shop/web"][0]["revision"], 1);
        };
        tokio::select! {
            never = sever(sandbox, &scene, old) => match never {},
            () = meanwhile => sandbox.heal(),
        }
        nothing_stepped_back(&scene, history).await;
        traffic.finish();
    });
}

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn a_leader_that_is_stopped_and_continued_undoes_nothing() {
    isolated(async |_| {
        let scene = Scene::start().await;
        let traffic = scene.deploy().await;
        let (history, old) = (scene.history().await, scene.region.leader().await);
        signal(scene.pid(old), Signal::STOP);
        move_on_without(&scene, old).await;
        signal(scene.pid(old), Signal::CONT);
        nothing_stepped_back(&scene, history).await;
        traffic.finish();
    });
}
