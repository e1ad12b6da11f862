//! Founding a new group from one survivor.

use std::sync::Arc;

use hansa_host::Host;
use hansa_storage::MemoryStore;
use tempfile::TempDir;

use super::failing::Failing;
use super::region::Region;
use super::{alone, lone_leader, put, sqlite, until, value};
use crate::{Error, Recovery, Retirement, recover};

async fn recover_from(region: &Region, agent: usize) -> Result<Recovery, Error> {
    let store = sqlite(region.folders[agent].path()).await;
    recover(region.config(agent), region.network.host(&region.names[agent]), store).await
}

#[tokio::test]
async fn a_survivor_leads_alone_retires_the_old_members_and_takes_them_in_empty() {
    let mut region = Region::founded(3).await;
    let old = region.id();
    region.stop(2).await;
    let refusal = recover_from(&region, 2).await.unwrap_err().to_string();
    assert!(refusal.contains("answers for a quorum"), "{refusal}");
    for round in 0..20 {
        region.spread("missed", round.to_string()).await;
    }
    let reached = region.running[&0].state().borrow().index();
    region.stop(0).await;
    region.stop(1).await;

    let recovery = recover_from(&region, 2).await.unwrap();
    assert_eq!((&recovery.predecessor, &recovery.others[..]), (&old, &region.names[..2]));
    assert!(recover_from(&region, 2).await.unwrap_err().to_string().contains("only voter"));
    region.start(2).await;
    assert!(region.running[&2].state().borrow().index() > reached);
    region.spread("recovered", "yes").await;
    assert!(recover_from(&region, 1).await.unwrap_err().to_string().contains("recovered already"));

    // Together they are a quorum of the old group.
    region.roll(&[0, 1]).await;
    for agent in [0, 1] {
        assert_eq!(region.retired(agent).await, Retirement::Superseded { group: recovery.group.clone() });
    }
    for agent in [0, 1] {
        region.folders[agent] = TempDir::new().unwrap();
        region.start(agent).await;
        region.spread("joined", agent.to_string()).await;
    }
    region.whole().await;
    assert_ne!(recovery.group, old);
    assert_eq!(region.id(), recovery.group);
    for group in region.running.values() {
        assert_eq!(group.state().borrow().predecessors(), std::slice::from_ref(&old));
        assert_eq!((value(group, "founded"), value(group, "missed")), (Some("yes".into()), None));
    }

    for agent in 0..3 {
        region.stop(agent).await;
    }
    recover_from(&region, 0).await.unwrap();
    region.start(0).await;
    assert_eq!(region.running[&0].state().borrow().predecessors(), [old, recovery.group]);
}

#[tokio::test]
async fn an_entry_that_the_survivor_had_not_yet_applied_is_kept() {
    let mut region = Region::founded(3).await;
    let leader = region.leader().await;
    let group = region.running[&leader].clone();
    region.network.isolate(&region.names[leader]);
    // Past the check that it leads, which may lapse at any time now.
    let write = crate::consensus::seeded(&Host::real(), group.node.raft.client_write(put("pending", "yes")));
    let before = group.node.log.bytes();
    tokio::select! {
        biased;
        result = write => panic!("it was answered with no quorum: {result:?}"),
        () = until("it is in the log", || (group.node.log.bytes() > before).then_some(())) => {}
    }
    // Writes land in order, so after this one the entry is durable.
    group.node.identity.rename(&region.names[leader]).await.unwrap();
    assert_eq!(value(&group, "pending"), None);
    for agent in 0..3 {
        region.stop(agent).await;
    }
    recover_from(&region, leader).await.unwrap();
    region.start(leader).await;
    assert_eq!(value(&region.running[&leader], "pending").unwrap(), "yes");
}

#[tokio::test]
async fn a_crash_while_recovering_leaves_the_old_group_or_the_new() {
    for lands in [false, true] {
        let mut region = Region::new(3);
        let store = Arc::new(MemoryStore::default());
        region.start_with(0, region.config(0), store.clone()).await.unwrap();
        region.roll(&[1, 2]).await;
        region.spread("founded", "yes").await;
        let old = region.id();
        for agent in 0..3 {
            region.stop(agent).await;
        }
        let host = region.network.host(&region.names[0]);
        let failing = Arc::new(Failing { store: store.clone(), writes: 0.into(), lands });
        let failure = recover(region.config(0), host.clone(), failing).await.unwrap_err();
        assert!(failure.to_string().contains("the disk is full"), "{failure}");
        assert_eq!(recover(region.config(0), host, store.clone()).await.is_err(), lands);
        let group = lone_leader("solo", store).await;
        assert_eq!(group.state().borrow().predecessors(), [old]);
        assert_eq!(value(&group, "founded").unwrap(), "yes");
    }
}

#[tokio::test]
async fn an_empty_agent_has_nothing_to_recover() {
    let refusal = recover(alone("solo"), Host::real(), Arc::new(MemoryStore::default())).await.unwrap_err();
    assert!(refusal.to_string().contains("is empty"), "{refusal}");
}
