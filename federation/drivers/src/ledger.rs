//! What an agent lends to a driver whose cluster is the region itself, and has no API server to keep state.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::watch;

use crate::Error;

/// One cluster's corner of the region's Raft state, and a line to the same driver on the other agents.
#[async_trait]
pub trait Ledger: Send + Sync + 'static {
    /// This agent's durable copy. It is there with or without a quorum, and never steps back.
    fn records(&self) -> Records;

    fn agents(&self) -> Agents;

    /// Marked whenever `records` or `agents` may have changed.
    fn changes(&self) -> watch::Receiver<()>;

    /// Puts or deletes a record that is still at version `expected`; `None` is absent. Only a leader can.
    /// `records` shows the change by the time that this returns.
    async fn write(&self, key: &str, expected: Option<u64>, value: Option<Bytes>) -> Result<(), Error>;

    /// Sends a message outside Raft. It needs no quorum, may be lost, and is bounded in time.
    async fn tell(&self, agent: &str, message: Bytes) -> Result<(), Error>;

    /// The next message, with its sender. Safe to cancel.
    async fn hear(&self) -> (String, Bytes);
}

/// The records at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Records {
    /// The Raft group; `None` until this agent has joined one, when the lack of a record means nothing.
    pub group: Option<String>,
    /// How far the group's log has been applied here.
    pub index: u64,
    pub entries: BTreeMap<String, Record>,
}

/// A value, and the log index at which it was put.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub version: u64,
    pub value: Bytes,
}

/// The agents of the region, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agents {
    pub own: String,
    /// Sorted, with this one.
    pub all: Vec<String>,
    /// This agent leads, with a live quorum.
    pub leading: bool,
}
