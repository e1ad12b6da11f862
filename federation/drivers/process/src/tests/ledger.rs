//! A region's Raft state in memory, where an agent can be cut off or given other records.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use hansa_drivers::{Agents, Error, Ledger, Record, Records};
use tokio::sync::{Mutex, mpsc, watch};

#[derive(Default)]
pub struct Region {
    pub records: Records,
    pub agents: Vec<String>,
    pub leader: Option<String>,
    /// What these agents see instead of `records`.
    pub pinned: BTreeMap<String, Records>,
    /// These neither send nor receive.
    pub cut: BTreeSet<String>,
    pub inboxes: BTreeMap<String, mpsc::UnboundedSender<(String, Bytes)>>,
    /// The size of every message so far.
    pub sent: Vec<usize>,
}

pub fn records_of(group: &str, index: u64) -> Records {
    Records { group: Some(group.into()), index, entries: BTreeMap::new() }
}

/// The first agent leads.
pub fn region(agents: &[&str]) -> watch::Sender<Region> {
    let agents: Vec<_> = agents.iter().map(|agent| agent.to_string()).collect();
    let leader = agents.first().cloned();
    watch::Sender::new(Region { records: records_of("first", 1), agents, leader, ..Region::default() })
}

pub struct Memory {
    own: String,
    region: watch::Sender<Region>,
    changes: watch::Receiver<()>,
    inbox: Mutex<mpsc::UnboundedReceiver<(String, Bytes)>>,
}

impl Memory {
    pub fn join(region: &watch::Sender<Region>, own: &str) -> Arc<Self> {
        let (sender, inbox) = mpsc::unbounded_channel();
        region.send_modify(|region| drop(region.inboxes.insert(own.into(), sender)));
        let ((mark, changes), mut watched) = (watch::channel(()), region.subscribe());
        tokio::spawn(async move { while watched.changed().await.is_ok() && mark.send(()).is_ok() {} });
        Arc::new(Self { own: own.into(), region: region.clone(), changes, inbox: Mutex::new(inbox) })
    }
}

#[async_trait]
impl Ledger for Memory {
    fn records(&self) -> Records {
        let region = self.region.borrow();
        region.pinned.get(&self.own).unwrap_or(&region.records).clone()
    }

    fn agents(&self) -> Agents {
        let region = self.region.borrow();
        let leading = region.leader.as_ref() == Some(&self.own);
        Agents { own: self.own.clone(), all: region.agents.clone(), leading }
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    async fn write(&self, key: &str, expected: Option<u64>, value: Option<Bytes>) -> Result<(), Error> {
        if !self.agents().leading {
            return Err(Error::Failed("this agent does not lead".into()));
        }
        let written = self.region.send_if_modified(|Region { records, .. }| {
            if records.entries.get(key).map(|record| record.version) != expected {
                return false;
            }
            records.index += 1;
            match value {
                Some(value) => records.entries.insert(key.into(), Record { version: records.index, value }),
                None => records.entries.remove(key),
            };
            true
        });
        if written { Ok(()) } else { Err(Error::Stale) }
    }

    async fn tell(&self, agent: &str, message: Bytes) -> Result<(), Error> {
        let mut delivered = false;
        self.region.send_if_modified(|region| {
            region.sent.push(message.len());
            let open = !region.cut.contains(agent) && !region.cut.contains(&self.own);
            let inbox = region.inboxes.get(agent).filter(|_| open);
            delivered = inbox.is_some_and(|inbox| inbox.send((self.own.clone(), message)).is_ok());
            false
        });
        if delivered { Ok(()) } else { Err(Error::Failed("unreachable".into())) }
    }

    async fn hear(&self) -> (String, Bytes) {
        match self.inbox.lock().await.recv().await {
            Some(message) => message,
            None => std::future::pending().await,
        }
    }
}
