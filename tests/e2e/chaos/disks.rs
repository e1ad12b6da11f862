//! A disk with no room left, under the hub and under an agent.

use reqwest::Method;

use super::*;

/// More than SQLite can put in space that its files already have.
const WRITES: u32 = 200;

fn bulky(number: u32) -> Value {
    single("extra", &format!("{number:>10}").repeat(10_000))
}

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn a_hub_out_of_disk_space_refuses_writes_and_loses_none_that_it_took() {
    isolated(async |sandbox| {
        let mut scene = Scene::start().await;
        scene.hub.kill();
        let disk = sandbox.shrink(&scene.hub.data());
        scene.hub.restart().await;
        let traffic = scene.deploy().await;
        let stored = async |scene: &Scene| {
            scene.hub.get("/v1/namespaces/shop/templates/extra").await.is(200)["spec"]["manifests"].take()
        };

        let mut numbers = 0..WRITES;
        for then_killed in [false, true] {
            let mut taken = stored(&scene).await;
            disk.fill();
            let refusal = loop {
                let mut document = bulky(numbers.next().expect("no write was refused"));
                let answer = scene.hub.call(Method::POST, "/v1/apply", &json!([document])).await;
                if answer.status != 200 {
                    break answer;
                }
                taken = document["spec"]["manifests"].take();
            };
            refusal.problem(503, &["full"]);
            assert!(stored(&scene).await == taken, "the hub shows a write that it refused");
            scene.has_value("extra", taken[0]["data"]["value"].as_str().unwrap()).await;

            if then_killed {
                scene.hub.kill();
            }
            disk.make_room();
            if then_killed {
                scene.hub.restart().await;
            }
            assert!(stored(&scene).await == taken, "the hub has lost a write that it took");
            within(30, "from room on the disk to a change in the cluster", async {
                let value = format!("killed: {then_killed}");
                scene.hub.apply(&[single("extra", &value)]).await;
                scene.has_value("extra", &value).await;
            })
            .await;
        }
        traffic.finish();
    });
}

#[test]
#[ignore = "needs the Kubernetes lab, nftables and namespaces"]
fn full_a_region_goes_on_when_its_leaders_disk_is_full_and_takes_the_agent_back() {
    isolated(async |sandbox| {
        let mut scene = Scene::start().await;
        scene.agents_have("every member", |status| status["agents"].as_array().unwrap().len() == 3).await;
        scene.region.agents.iter_mut().for_each(Agent::kill);
        let disks: Vec<_> =
            scene.region.agents.iter().map(|agent| sandbox.shrink(&agent.home.join("data"))).collect();
        scene.region.agents.iter_mut().for_each(Agent::restart);
        let traffic = scene.deploy().await;

        let victim = scene.region.leader().await;
        disks[victim].fill();
        let mut numbers = 0..WRITES;
        while scene.region.status(victim).await.is_ok() {
            let document = bulky(numbers.next().expect("the agent never ran out of room"));
            scene.hub.apply(std::slice::from_ref(&document)).await;
            let value = document["spec"]["manifests"][0]["data"]["value"].as_str().unwrap();
            within(30, "a change with the leader's disk full", scene.has_value("extra", value)).await;
        }
        scene.region.agents[victim].daemon.as_ref().unwrap().says("disk is full").await;
        scene.hub.apply(&[web("2")]).await;
        scene.has_value("web", "2").await;

        disks[victim].make_room();
        scene.region.agents[victim].restart();
        within(30, "from its restart to the agent having caught up", scene.settled("web", 2)).await;
        // Now there is no quorum without it.
        scene.region.agents[scene::others(victim)[0]].kill();
        scene.hub.apply(&[web("3")]).await;
        scene.has_value("web", "3").await;
        traffic.finish();
        // The agents stop their replicas by what is on these disks.
        drop(scene.region.agents.drain(..));
    });
}
