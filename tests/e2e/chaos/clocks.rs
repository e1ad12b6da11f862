//! Agents whose wall clocks are wrong, by libfaketime. Their monotonic clocks are left alone.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::*;
use crate::harness::{Daemon, client, hansa, send};

const TEN_MINUTES: i64 = 600;
const TTL: Duration = Duration::from_secs(15);

fn library() -> PathBuf {
    let mut folders = std::fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let found = folders
        .find_map(|folder| Some(folder.join("faketime/libfaketimeMT.so.1")).filter(|path| path.exists()));
    found.expect("this test needs Debian's libfaketime")
}

/// With a clock that is off by what its file `clock` says.
fn restart_with_a_clock(agent: &mut Agent, seconds: i64) {
    agent.kill();
    write_offset(agent, seconds);
    let mut command = hansa(&agent.home);
    command
        .env("LD_PRELOAD", library())
        .env("FAKETIME_TIMESTAMP_FILE", agent.home.join("clock"))
        .envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    let arguments = ["member", "--config", "member.yaml"];
    agent.daemon = Some(Daemon::spawn_from(command, &arguments, agent.home.join("agent.log")));
}

fn write_offset(agent: &Agent, seconds: i64) {
    std::fs::write(agent.home.join("clock.new"), format!("{seconds:+}\n")).unwrap();
    std::fs::rename(agent.home.join("clock.new"), agent.home.join("clock")).unwrap();
}

/// Returns once the agent dates its answers by the new clock. Those dates never step back, so nor can this.
async fn set_clock(agent: &Agent, seconds: i64) {
    write_offset(agent, seconds);
    let http = client().build().unwrap();
    until("the clock to jump", async || {
        let date = send(http.get(format!("{}/healthz", agent.url))).await?.header("date");
        let off = jiff::fmt::rfc2822::parse(&date)?.timestamp().as_second() - Timestamp::now().as_second();
        ensure!((off - seconds).abs() < 60, "it is {off} s off");
        Ok(())
    })
    .await;
}

#[test]
#[ignore = "needs the Kubernetes lab, libfaketime and namespaces"]
fn clocks_ten_minutes_off_change_nothing_and_end_no_local_change_early() {
    isolated(async |sandbox| {
        // libfaketime leaves files here when its process is killed.
        let _memory = sandbox.mount(Path::new("/dev/shm"));
        let mut scene = Scene::start().await;
        scene.agents_have("every member", |status| status["agents"].as_array().unwrap().len() == 3).await;
        scene.region.agents.iter_mut().for_each(|agent| restart_with_a_clock(agent, -TEN_MINUTES));
        let traffic = scene.deploy().await;
        let (pids, leader) = (scene.replicas(3).await, scene.region.leader().await);

        let asked = Instant::now();
        scene.local(leader, &format!("scale web --replicas 7 --ttl {}s", TTL.as_secs())).await.ok();
        scene.has(DEPLOYMENT, "/spec/replicas", 7.into()).await;
        let before = scene.writes().len();
        let (agents, [right, behind]) = (&scene.region.agents, scene::others(leader));
        tokio::join!(
            set_clock(&agents[leader], TEN_MINUTES),
            set_clock(&agents[right], 0),
            set_clock(&agents[behind], -TEN_MINUTES),
        );
        scene.has(DEPLOYMENT, "/spec/replicas", 2.into()).await;
        println!("a change made for {TTL:?} ended after {:.2?}", asked.elapsed());
        assert!((TTL..4 * TTL).contains(&asked.elapsed()));
        let writes = scene.writes().split_off(before);
        assert!(
            writes.iter().all(|write| write.verb == "patch" && write.uri.starts_with(DEPLOYMENT)),
            "{writes:?}"
        );
        assert_eq!(scene.replicas(3).await, pids);

        scene.hub.apply(&[web("2")]).await;
        scene.hub.wait("web", "synced").await;
        scene.hub.wait("hello", "healthy").await;

        // Started with a wrong clock, an agent still knows its peers and the replica that it left running.
        restart_with_a_clock(&mut scene.region.agents[behind], TEN_MINUTES);
        set_clock(&scene.region.agents[behind], TEN_MINUTES).await;
        scene.settled("web", 2).await;
        assert_eq!(scene.replicas(3).await, pids);
        traffic.finish();
    });
}
