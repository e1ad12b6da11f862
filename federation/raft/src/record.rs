//! Raft's values as they are stored and sent: a version byte, then postcard.
//!
//! These mirror openraft's types so that an upgrade of openraft changes neither disk nor wire. postcard
//! names nothing, so the order of fields and variants is the format.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;
use openraft::EntryPayload;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Command;
use crate::consensus::{self, LeaderId};

const VERSION: u8 = 1;

pub fn encode(value: &impl Serialize) -> io::Result<Bytes> {
    postcard::to_stdvec(&(VERSION, value)).map(Bytes::from).map_err(io::Error::other)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    match bytes {
        [VERSION, rest @ ..] => postcard::from_bytes(rest).map_err(io::Error::other),
        [other, ..] => {
            Err(io::Error::other(format!("it has version {other}, and this program reads {VERSION}")))
        }
        [] => Err(io::Error::other("it is empty")),
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LogId {
    term: u64,
    leader: u64,
    index: u64,
}

impl From<consensus::LogId> for LogId {
    fn from(id: consensus::LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<LogId> for consensus::LogId {
    fn from(id: LogId) -> Self {
        Self::new(LeaderId { term: id.term, node_id: id.leader }, id.index)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Vote {
    term: u64,
    node: u64,
    committed: bool,
}

impl From<consensus::Vote> for Vote {
    fn from(vote: consensus::Vote) -> Self {
        Self { term: vote.leader_id.term, node: vote.leader_id.node_id, committed: vote.committed }
    }
}

impl From<Vote> for consensus::Vote {
    fn from(vote: Vote) -> Self {
        Self { leader_id: LeaderId { term: vote.term, node_id: vote.node }, committed: vote.committed }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Membership {
    /// One set, or two while the voters change.
    voters: Vec<BTreeSet<u64>>,
    /// Of voters and learners.
    names: BTreeMap<u64, String>,
}

impl From<&consensus::Membership> for Membership {
    fn from(membership: &consensus::Membership) -> Self {
        let names = membership.nodes().map(|(node, name)| (*node, name.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), names }
    }
}

impl TryFrom<Membership> for consensus::Membership {
    type Error = io::Error;

    fn try_from(membership: Membership) -> io::Result<Self> {
        Self::new(membership.voters, membership.names).map_err(io::Error::other)
    }
}

#[derive(Serialize, Deserialize)]
pub struct LogEntry {
    id: LogId,
    payload: Payload,
}

#[derive(Serialize, Deserialize)]
enum Payload {
    Blank,
    Command(Command),
    Membership(Membership),
}

impl From<consensus::LogEntry> for LogEntry {
    fn from(entry: consensus::LogEntry) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(command) => Payload::Command(command),
            EntryPayload::Membership(membership) => Payload::Membership((&membership).into()),
        };
        Self { id: entry.log_id.into(), payload }
    }
}

impl TryFrom<LogEntry> for consensus::LogEntry {
    type Error = io::Error;

    fn try_from(entry: LogEntry) -> io::Result<Self> {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Command(command) => EntryPayload::Normal(command),
            Payload::Membership(membership) => EntryPayload::Membership(membership.try_into()?),
        };
        Ok(Self { log_id: entry.id.into(), payload })
    }
}

/// How far a state machine or a snapshot has come, and who the members were by then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Applied {
    last: Option<LogId>,
    membership_since: Option<LogId>,
    membership: Membership,
}

impl From<&consensus::SnapshotMeta> for Applied {
    fn from(meta: &consensus::SnapshotMeta) -> Self {
        Self {
            last: meta.last_log_id.map(Into::into),
            membership_since: meta.last_membership.log_id().map(Into::into),
            membership: meta.last_membership.membership().into(),
        }
    }
}

impl TryFrom<Applied> for consensus::SnapshotMeta {
    type Error = io::Error;

    fn try_from(applied: Applied) -> io::Result<Self> {
        let since = applied.membership_since.map(Into::into);
        Ok(Self {
            last_log_id: applied.last.map(Into::into),
            last_membership: consensus::StoredMembership::new(since, applied.membership.try_into()?),
        })
    }
}
