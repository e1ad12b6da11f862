//! One agent with no peers.

use std::sync::Arc;

use hansa_host::Host;
use hansa_storage::{MemoryStore, Store, Transaction, claim_format};

use super::{alone, lone_leader, put, until, value};
use crate::{Command, Config, DEFAULT_SNAPSHOT_EVERY, Error, Group, MAX_COMMAND_BYTES};

#[tokio::test]
async fn it_keeps_its_state_under_a_new_name_and_lets_go_of_its_store() {
    let store = Arc::new(MemoryStore::default());
    let first = lone_leader("first", store.clone()).await;
    first.propose(put("a", "1")).await.unwrap();
    first.shutdown().await;
    assert_eq!(Arc::strong_count(&store), 1);

    let second = lone_leader("second", store.clone()).await;
    assert_eq!(second.standing().borrow().members, ["second"]);
    assert_eq!(second.state().borrow().group(), first.state().borrow().group());
    assert_eq!(value(&second, "a").unwrap(), "1");
    drop(second);
    until("dropping the handle frees the store", || (Arc::strong_count(&store) == 1).then_some(())).await;
}

#[tokio::test]
async fn a_command_is_all_or_nothing() {
    let group = lone_leader("solo", Arc::new(MemoryStore::default())).await;
    group.propose(put("a", "1")).await.unwrap();
    let version = group.state().borrow().get("a").unwrap().version;
    assert_eq!(version, group.state().borrow().index());
    let swap = |expected| {
        let mut command = put("b", "2");
        command.delete("a");
        command.expect("a", expected);
        group.propose(command)
    };
    for stale in [None, Some(version - 1)] {
        assert!(matches!(swap(stale).await, Err(Error::Conflict)));
        assert_eq!((value(&group, "a"), value(&group, "b")), (Some("1".into()), None));
    }
    swap(Some(version)).await.unwrap();
    assert_eq!((value(&group, "a"), value(&group, "b")), (None, Some("2".into())));
    assert!(matches!(group.propose(put("c", vec![0; MAX_COMMAND_BYTES])).await, Err(Error::TooLarge { .. })));
    group.propose(Command::default()).await.unwrap();
}

#[tokio::test]
async fn large_commands_do_not_pile_up_in_the_log() {
    let config = Config { snapshot_every: DEFAULT_SNAPSHOT_EVERY, ..alone("solo") };
    let store = Arc::new(MemoryStore::default());
    let group = Group::start(config, Host::real(), store.clone()).await.unwrap();
    group.standing().wait_for(|now| now.role == crate::Role::Leading).await.unwrap();
    let large = put("large", vec![0; 3 << 20]);
    for _ in 0..22 {
        group.propose(large.clone()).await.unwrap();
    }
    until("the log is cut back", || (group.node.log.bytes() == 0).then_some(())).await;
    group.propose(put("small", "")).await.unwrap();
    assert_eq!(store.all("raft-log").await.unwrap().len(), 1);
}

#[tokio::test]
async fn bad_settings_and_foreign_stores_are_refused() {
    let refusal = async |config, store: Arc<MemoryStore>| {
        Group::start(config, Host::real(), store).await.err().unwrap().to_string()
    };
    for (peers, cause) in [(["a", "a"], "twice"), (["b", "c"], "not among"), (["a", "b"], "listen on")] {
        let config = Config { peers: peers.map(Into::into).into(), ..alone("a") };
        assert!(refusal(config, Arc::default()).await.contains(cause));
    }

    let hubs = Arc::new(MemoryStore::default());
    claim_format(&*hubs, "hub/1").await.unwrap();
    assert!(refusal(alone("a"), hubs).await.contains("hub/1"));

    let later = Arc::new(MemoryStore::default());
    let mut transaction = Transaction::default();
    transaction.put("raft", "vote", vec![2, 0, 0, 0]);
    later.commit(transaction).await.unwrap();
    assert!(refusal(alone("a"), later).await.contains("raft/vote: it has version 2"));
}
