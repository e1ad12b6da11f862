//! Who the agents of a region are, and how this one reaches the others.

use std::collections::BTreeSet;

use hansa_host::tls::Mutual;

use crate::Error;

/// A snapshot costs no copy, so it can be frequent; the log is held in memory, so it should be.
pub const DEFAULT_SNAPSHOT_EVERY: u64 = 1000;

/// One agent's view of its group.
#[derive(Clone)]
pub struct Config {
    /// This agent's address as its peers list it; any stable name when it is alone.
    pub name: String,
    /// All agents. The first founds the group, and the group follows when its agents list others. Only an
    /// agent that is to leave is not among them.
    pub peers: Vec<String>,
    /// `None` for a lone agent with no listener.
    pub transport: Option<Transport>,
    /// How many log entries pass between snapshots. Half as many are kept after one, for slow followers.
    pub snapshot_every: u64,
}

/// How agents talk to each other.
#[derive(Clone)]
pub struct Transport {
    pub listen: String,
    pub tls: Mutual,
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        let fault = if let Some(peer) = self.peers.iter().find(|peer| !seen.insert(*peer)) {
            format!("the Raft peers list {peer} twice")
        } else if self.transport.is_none() && !self.peers.contains(&self.name) {
            return Err(self.unlisted());
        } else if self.peers.len() > 1 && self.transport.is_none() {
            "an agent with Raft peers needs an address to listen on".into()
        } else if self.snapshot_every == 0 {
            "snapshots must be at least one log entry apart".into()
        } else {
            return Ok(());
        };
        Err(Error::Config(fault))
    }

    pub(crate) fn unlisted(&self) -> Error {
        let peers = self.peers.join(", ");
        Error::Config(format!("this agent, {}, is not among the Raft peers [{peers}]", self.name))
    }
}
