//! What the tasks of one agent's Raft node share.
//!
//! A node is *empty* until it holds a log entry or a snapshot. While it is, it has promised no group
//! anything but a vote, so it joins whichever group calls it by its node id. After that its group is fixed.

use std::sync::Arc;
use std::time::Duration;

use hansa_host::Host;
use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::{Instant, sleep};

use crate::State;
use crate::consensus::{Metrics, Raft, Vote};
use crate::disk::{Identity, Log};
use crate::net::wire::Status;
use crate::net::{Inboxes, Peers};
use crate::standing::{self, Heard};
use crate::tasks::Tasks;

/// Past this, the log is cut back without waiting for the usual number of entries.
const MAX_LOG_BYTES: usize = 64 << 20;
const LOG_CHECK: Duration = Duration::from_secs(2);

pub struct Node {
    pub raft: Raft,
    pub identity: Arc<Identity>,
    pub log: Log,
    pub state: watch::Receiver<State>,
    /// The agents as configured.
    pub listed: Vec<String>,
    pub peers: Arc<Peers>,
    pub inboxes: Inboxes,
    pub heard: watch::Sender<Option<Heard>>,
    pub joining: Mutex<()>,
    pub host: Host,
    pub tasks: Tasks,
}

impl Node {
    pub fn is_empty(&self) -> bool {
        self.log.is_untouched() && self.state.borrow().group().is_none()
    }

    /// If the node is empty, the sole right to choose its group and give it its first entries.
    pub async fn vacancy(&self) -> Option<MutexGuard<'_, ()>> {
        Some(self.joining.lock().await).filter(|_| self.is_empty())
    }

    pub fn status(&self) -> Status {
        let group = if self.is_empty() { None } else { self.identity.group() };
        let name = self.identity.name();
        let metrics = self.metrics();
        let stored = [&metrics.membership_config, &metrics.committed_membership_config];
        Status {
            founds: self.listed.first() == Some(&name),
            name,
            node: self.identity.node(),
            group,
            listed: self.listed.iter().cloned().collect(),
            members: stored.iter().flat_map(|it| standing::names(self, it.membership())).collect(),
            leading: standing::leads(&metrics),
        }
    }

    pub fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    pub fn heard_from(&self, leader: String, vote: Vote) {
        self.heard.send_replace(Some(Heard { leader, vote, at: Instant::now() }));
    }

    /// Keeps a run of large commands from filling memory and disk.
    pub async fn bound_log(self: Arc<Self>) {
        loop {
            sleep(LOG_CHECK).await;
            if self.log.bytes() > MAX_LOG_BYTES {
                let applied = self.metrics().last_applied;
                // These fail only when Raft has stopped, which is reported where it is seen first.
                self.raft.trigger().snapshot().await.ok();
                self.raft.wait(Some(LOG_CHECK)).metrics(|now| now.snapshot >= applied, "snapshot").await.ok();
                self.raft.trigger().purge_log(applied.index().unwrap_or(0)).await.ok();
            }
        }
    }
}
