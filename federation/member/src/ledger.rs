//! Lends a corner of the region's Raft group, and its side channel, to a driver.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use hansa_drivers::{Agents, Error, Ledger, Record, Records};
use hansa_raft::{Command, Group, Role};
use tokio::sync::{Mutex, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::layout;

struct GroupLedger {
    group: Group,
    agent: String,
    /// Of its keys, and also the topic of its messages.
    prefix: String,
    inbox: Mutex<mpsc::Receiver<(String, Bytes)>>,
    changes: watch::Receiver<()>,
    _forwarder: AbortOnDropHandle<()>,
}

/// The ledger of one cluster, for the agent of this name.
pub fn ledger(group: &Group, agent: &str, cluster: &str) -> Arc<dyn Ledger> {
    let prefix = layout::ledger_key(cluster);
    let (changed, changes) = watch::channel(());
    let (mut state, mut standing) = (group.state(), group.standing());
    let forwarder = tokio::spawn(async move {
        while tokio::select! { open = state.changed() => open, open = standing.changed() => open }.is_ok() {
            changed.send_replace(());
        }
    });
    Arc::new(GroupLedger {
        group: group.clone(),
        agent: agent.into(),
        inbox: Mutex::new(group.inbox(&prefix)),
        prefix,
        changes,
        _forwarder: AbortOnDropHandle::new(forwarder),
    })
}

fn failed(error: hansa_raft::Error) -> Error {
    match error {
        hansa_raft::Error::Conflict => Error::Stale,
        other => Error::Failed(other.to_string()),
    }
}

#[async_trait]
impl Ledger for GroupLedger {
    fn records(&self) -> Records {
        let state = self.group.state().borrow().clone();
        let entries = state
            .under(&self.prefix)
            .map(|(key, entry)| (key.into(), Record { version: entry.version, value: entry.value.clone() }));
        Records { group: state.group().map(String::from), index: state.index(), entries: entries.collect() }
    }

    fn agents(&self) -> Agents {
        let standing = self.group.standing().borrow().clone();
        Agents { own: self.agent.clone(), all: standing.members, leading: standing.role == Role::Leading }
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    async fn write(&self, key: &str, expected: Option<u64>, value: Option<Bytes>) -> Result<(), Error> {
        let key = format!("{}{key}", self.prefix);
        let mut command = Command::default();
        command.expect(&key, expected);
        match value {
            Some(value) => command.put(key, value),
            None => command.delete(key),
        }
        self.group.propose(command).await.map_err(failed)
    }

    async fn tell(&self, agent: &str, message: Bytes) -> Result<(), Error> {
        self.group.tell(agent, &self.prefix, message).await.map_err(failed)
    }

    async fn hear(&self) -> (String, Bytes) {
        match self.inbox.lock().await.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }
}
