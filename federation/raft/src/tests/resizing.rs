//! Groups that grow and shrink, also through a crash at any write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use futures::future::ready;
use futures::{StreamExt, stream};
use hansa_host::Host;
use hansa_storage::MemoryStore;
use openraft::EntryPayload;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use tokio::time::timeout;

use super::failing::Failing;
use super::region::Region;
use super::{DEADLINE, lone_leader, put, sqlite, value};
use crate::consensus::{LeaderId, LogEntry, LogId, Membership, Vote};
use crate::disk::Disk;
use crate::tasks::Tasks;
use crate::{Error, Retirement};

#[tokio::test]
async fn a_lone_agent_grows_to_five_and_the_group_shrinks_to_another() {
    let mut region = Region::new(5);
    let lone = lone_leader("solo", sqlite(region.folders[0].path()).await).await;
    lone.propose(put("one", "")).await.unwrap();
    let id = lone.state().borrow().group().unwrap().to_owned();
    lone.shutdown().await;

    // A new agent is listed first, and the new ones start first.
    region.list(&[1, 0, 2]);
    region.roll(&[1, 2, 0]).await;
    region.whole().await;
    region.spread("three", "").await;

    region.list(&[3, 4, 0, 1, 2]);
    region.roll(&[3, 4, 0, 1, 2]).await;
    region.whole().await;
    region.spread("five", "").await;

    // One of those that leave is away, and learns of it later.
    region.stop(1).await;
    region.list(&[2, 3, 4]);
    region.roll(&[2, 3, 4]).await;
    assert_eq!(region.retired(0).await, Retirement::Removed);
    region.whole().await;
    region.start(1).await;
    assert_eq!(region.retired(1).await, Retirement::Removed);
    region.spread("three again", "").await;

    region.list(&[4]);
    region.roll(&[4, 3]).await;
    for agent in [2, 3] {
        assert_eq!(region.retired(agent).await, Retirement::Removed);
    }
    region.whole().await;
    region.spread("one again", "").await;
    for key in ["one", "three", "five", "three again"] {
        assert!(value(&region.running[&4], key).is_some(), "{key}");
    }
    assert_eq!(region.id(), id);

    region.stop(4).await;
    let again = region.start_with(3, region.config(3), sqlite(region.folders[3].path()).await).await;
    assert!(matches!(again, Err(Error::Retired(Retirement::Removed))), "{again:?}");
    lone_leader("solo", sqlite(region.folders[4].path()).await).await;
}

#[tokio::test]
async fn an_empty_agent_must_list_itself() {
    let mut region = Region::new(2);
    region.list(&[1]);
    let refusal = region.start_with(0, region.config(0), Arc::new(MemoryStore::default())).await;
    assert!(refusal.unwrap_err().to_string().contains("not among the Raft peers"));
}

/// The last entry of a change to one agent reached only those that leave.
#[tokio::test]
async fn a_change_is_finished_though_those_that_leave_are_ahead_of_the_one_that_stays() {
    let mut region = Region::new(3);
    let (host, stores) = (Host::real(), [(); 3].map(|()| Arc::new(MemoryStore::default())));
    let (tasks, mut disks) = (Tasks::new(host.clone()), Vec::new());
    for (store, name) in stores.iter().zip(&region.names) {
        disks.push(Disk::open(store.clone(), name, &host, &tasks).await.unwrap());
    }
    let ids: Vec<_> = disks.iter().map(|disk| disk.identity.node()).collect();
    let (all, one) = (BTreeSet::from_iter(ids.clone()), BTreeSet::from([ids[1]]));
    let leader_id = LeaderId { term: 1, node_id: ids[0] };
    let entries = (0..).zip([vec![all.clone()], vec![all, one.clone()], vec![one]]).map(|(index, voters)| {
        let names = ids.iter().copied().zip(region.names.clone()).filter(|(id, _)| voters[0].contains(id));
        let membership = Membership::new(voters.clone(), names.collect::<BTreeMap<_, _>>()).unwrap();
        LogEntry { log_id: LogId::new(leader_id, index), payload: EntryPayload::Membership(membership) }
    });
    let entries: Vec<_> = entries.collect();
    for (mut disk, count) in disks.into_iter().zip([3, 2, 3]) {
        disk.identity.join("group").await.unwrap();
        disk.log.save_vote(&Vote { leader_id, committed: true }).await.unwrap();
        disk.log.blocking_append(entries[..count].to_vec()).await.unwrap();
    }
    tasks.shutdown().await;

    region.list(&[1]);
    for (agent, store) in stores.into_iter().enumerate() {
        region.start_with(agent, region.config(agent), store).await.unwrap();
    }
    for agent in [0, 2] {
        assert_eq!(region.retired(agent).await, Retirement::Removed);
    }
    region.whole().await;
}

/// Agent 0 leads alone, grows to three, and leaves agent 1 alone. The victim's disk fails after so many
/// writes; says whether it came to that.
async fn resize_through_a_failure(victim: usize, writes: isize, lands: bool) -> bool {
    let mut region = Region::new(3);
    let stores = [(); 3].map(|()| Arc::new(MemoryStore::default()));
    let lone = lone_leader("solo", stores[0].clone()).await;
    lone.propose(put("kept", "yes")).await.unwrap();
    let id = lone.state().borrow().group().unwrap().to_owned();
    lone.shutdown().await;

    let failing = Failing { store: stores[victim].clone(), writes: AtomicIsize::new(writes), lands };
    let failing = Arc::new(failing);
    let start = async |region: &mut Region, agent: usize| {
        if region.running.contains_key(&agent) {
            region.stop(agent).await;
        }
        let sound = agent != victim || failing.writes.load(Ordering::Relaxed) < 0;
        if sound || region.start_with(agent, region.config(agent), failing.clone()).await.is_err() {
            match region.start_with(agent, region.config(agent), stores[agent].clone()).await {
                Ok(()) | Err(Error::Retired(_)) => {}
                Err(error) => panic!("{error}"),
            }
        }
    };
    for listed in [&[0, 1, 2][..], &[1]] {
        region.list(listed);
        for agent in [1, 2, 0] {
            start(&mut region, agent).await;
        }
        loop {
            let stops = region
                .running
                .iter()
                .map(|(agent, group)| Box::pin(async { (*agent, group.stopped().await) }));
            let stopped = tokio::select! {
                () = region.whole(), if region.running.len() == listed.len() => break,
                stopped = timeout(DEADLINE, futures::future::select_all(stops)) => {
                    stopped.unwrap_or_else(|_| panic!("stuck on {listed:?}: agent {victim}, write {writes}")).0
                },
            };
            match stopped {
                (agent, Error::Retired(_)) if !listed.contains(&agent) => drop(region.stop(agent).await),
                (agent, error) => {
                    assert!(error.to_string().contains("the disk is full"), "{error}");
                    start(&mut region, agent).await;
                }
            }
        }
    }
    assert_eq!(value(&region.running[&1], "kept").unwrap(), "yes");
    assert_eq!(region.id(), id);
    failing.writes.load(Ordering::Relaxed) < 0
}

#[tokio::test]
async fn a_crash_at_any_write_of_growing_or_shrinking_is_carried_on() {
    let victim = async |victim| {
        // A few at a time: many regions' handshakes on one thread would outlast their deadlines.
        let case = |writes| resize_through_a_failure(victim, writes, writes % 2 == 0);
        let crashes = stream::iter(0..).map(case).buffered(3).take_while(|crashed| ready(*crashed));
        assert!(crashes.count().await >= 10);
    };
    tokio::join!(victim(0), victim(1));
}
