//! Founding a group, who is kept out of it, and agents that return with an empty disk.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use hansa_storage::MemoryStore;
use tokio::time::{sleep, timeout};

use super::failing::Failing;
use super::region::{Region, new_token};
use super::{alone, put, role, sqlite, until, value};
use crate::net::Lane;
use crate::net::wire::{Call, Request};
use crate::{Config, DEFAULT_SNAPSHOT_EVERY, Error, Role, Standing};

/// Whether the first peer is still trying after several rounds.
async fn cannot_found(region: &Region) -> bool {
    timeout(Duration::from_secs(1), crate::founding::run(region.running[&0].node.clone())).await.is_err()
}

#[tokio::test]
async fn nothing_is_founded_until_every_peer_answers_and_a_wrong_token_is_no_answer() {
    let mut region = Region::new(3);
    let mut outsider = region.config(2);
    outsider.transport.as_mut().unwrap().tls = new_token();
    region.start_with(2, outsider, Arc::new(MemoryStore::default())).await.unwrap();
    region.start(1).await;
    region.start(0).await;

    for (from, to) in [(0, 2), (2, 0)] {
        let refusal = region.running[&from].tell(&region.names[to], "topic", Bytes::new()).await;
        assert!(matches!(refusal, Err(Error::Unreachable { .. })), "{refusal:?}");
    }
    assert!(cannot_found(&region).await);
    for group in region.running.values() {
        assert!(group.node.is_empty());
        assert_eq!(
            *group.standing().borrow(),
            Standing { role: Role::NoLeader, members: region.names.clone() }
        );
    }
    region.stop(2).await;
    region.start(2).await;
    region.spread("founded", "yes").await;
}

#[tokio::test]
async fn agents_that_each_list_themselves_first_found_nothing() {
    let mut region = Region::new(3);
    for agent in 0..3 {
        let mut config = region.config(agent);
        config.peers.rotate_left(agent);
        region.start_with(agent, config, Arc::new(MemoryStore::default())).await.unwrap();
    }
    assert!(cannot_found(&region).await);
    assert!(region.running.values().all(|group| group.node.is_empty()));
}

#[tokio::test]
async fn agents_that_list_different_peers_found_nothing() {
    let mut region = Region::new(4);
    region.list(&[0, 1, 2]);
    region.start(0).await;
    region.start(1).await;
    region.list(&[3, 1, 2]);
    region.start(2).await;
    assert!(cannot_found(&region).await);
    assert!(region.running.values().all(|group| group.node.is_empty()));
}

#[tokio::test]
async fn every_disk_can_be_lost_in_turn_the_first_peers_too() {
    let mut region = Region::founded(3).await;
    let id = region.id();
    for agent in [2, 0, 1] {
        let old = region.running[&agent].node.identity.node();
        region.wipe(agent).await;
        region.start(agent).await;
        assert_ne!(region.running[&agent].node.identity.node(), old);
        region.whole().await;
        region.spread("last-wiped", agent.to_string()).await;
        assert_eq!(value(&region.running[&agent], "founded").unwrap(), "yes");
        assert_eq!(region.id(), id);
    }
}

/// With the usual distance between snapshots, and agent 2 stopped before so many entries were written.
async fn missing(entries: usize) -> (Region, Arc<MemoryStore>) {
    let mut region = Region::new(3);
    let stores = [(); 3].map(|()| Arc::new(MemoryStore::default()));
    for (agent, store) in stores.iter().enumerate() {
        let config = Config { snapshot_every: DEFAULT_SNAPSHOT_EVERY, ..region.config(agent) };
        region.start_with(agent, config, store.clone()).await.unwrap();
    }
    region.spread("founded", "yes").await;
    region.stop(2).await;
    for round in 0..entries / 50 {
        let writes = (0..50).map(|key| region.propose(put(&format!("key/{key}"), round.to_string())));
        join_all(writes).await.into_iter().for_each(Result::unwrap);
    }
    region.spread("last", "yes").await;
    (region, stores[2].clone())
}

#[tokio::test]
async fn a_follower_that_missed_over_a_thousand_entries_catches_up() {
    let (mut region, store) = missing(1200).await;
    region.start_with(2, region.config(2), store).await.unwrap();
    region.spread("back", "yes").await;
    assert_eq!(value(&region.running[&2], "key/49").unwrap(), "23");
    region.whole().await;
}

#[tokio::test]
async fn a_new_node_shows_no_state_from_before_it_joined() {
    let (mut region, _) = missing(700).await;
    region.start(2).await;
    let mut state = region.running[&2].state();
    let first = timeout(super::DEADLINE, state.wait_for(|state| state.group().is_some())).await;
    assert!(first.unwrap().unwrap().get("last").is_some());
}

#[tokio::test]
async fn an_empty_majority_founds_no_second_group_beside_a_survivor() {
    let mut region = Region::founded(3).await;
    region.wipe(0).await;
    region.wipe(1).await;
    until("the survivor has no leader", || (role(&region.running[&2]) == Role::NoLeader).then_some(())).await;
    region.start(1).await;
    region.start(0).await;
    assert!(cannot_found(&region).await);
    assert!(region.running[&0].node.is_empty() && region.running[&1].node.is_empty());
    assert_eq!(value(&region.running[&2], "founded").unwrap(), "yes");
}

#[tokio::test]
async fn a_call_for_another_group_or_node_is_refused() {
    let region = Region::founded(3).await;
    let (id, node) = (region.id(), region.running[&1].node.identity.node());
    let call = async |group: &str, target| {
        let call = Call::Chunk { offset: 0, entries: Vec::new() };
        let request = Request::Raft { from: region.names[0].clone(), group: group.into(), target, call };
        loop {
            match region.running[&0].node.peers.call(&region.names[1], Lane::Snapshot, &request).await {
                Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {}
                result => return result.map(drop).map_err(|error| error.to_string()),
            }
        }
    };
    assert_eq!(call(&id, node).await, Ok(()));
    assert!(call("another", node).await.unwrap_err().contains(&format!("of group {id}")));
    assert!(call(&id, node ^ 1).await.unwrap_err().contains(&format!("node {node:016x}")));
}

#[tokio::test]
async fn a_store_keeps_its_agent_and_its_members() {
    let mut region = Region::founded(3).await;
    region.stop(1).await;
    region.stop(2).await;
    let store = sqlite(region.folders[1].path()).await;
    let other = region.start_with(2, region.config(2), store.clone()).await;
    assert!(matches!(other, Err(Error::OtherAgent { stored, .. }) if stored == region.names[1]));
    let deaf = region.start_with(1, alone(&region.names[1]), store.clone()).await;
    assert!(matches!(deaf, Err(Error::Config(_))));

    let mut fewer = region.config(1);
    fewer.peers = vec![fewer.name.clone()];
    region.start_with(1, fewer, store).await.unwrap();
    assert_eq!(region.running[&1].standing().borrow().members, region.names);
    region.spread("still", "three").await;
}

async fn found_through_a_failure(victim: usize, writes: isize, lands: bool) {
    let mut region = Region::new(3);
    let store = Arc::new(MemoryStore::default());
    for agent in (0..3).filter(|agent| *agent != victim) {
        region.start_with(agent, region.config(agent), Arc::new(MemoryStore::default())).await.unwrap();
    }
    let failing = Arc::new(Failing { store: store.clone(), writes: writes.into(), lands });
    let error = match region.start_with(victim, region.config(victim), failing).await {
        Err(error) => error,
        Ok(()) => {
            let group = region.running[&victim].clone();
            let traffic = async {
                for _ in 0..writes {
                    region.propose(put("traffic", "")).await.ok();
                    sleep(Duration::from_millis(10)).await;
                }
                sleep(super::DEADLINE).await;
            };
            let error = tokio::select! {
                error = group.stopped() => error,
                () = traffic => panic!("the agent outlived its disk"),
            };
            region.stop(victim).await;
            error
        }
    };
    assert!(error.to_string().contains("the disk is full"), "{error}");
    region.start_with(victim, region.config(victim), store).await.unwrap();
    region.spread("founded", "yes").await;
    region.whole().await;
    assert_eq!(region.id().len(), 16);
}

#[tokio::test]
async fn a_crash_at_any_write_of_founding_wedges_nothing() {
    for victim in [0, 1] {
        let cases = (0..8).flat_map(|writes| [(writes, false), (writes, true)]);
        join_all(cases.map(|(writes, lands)| found_through_a_failure(victim, writes, lands))).await;
    }
}
