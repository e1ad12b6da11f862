//! What the region's Raft state holds for each service, and what one agent's copy of it has a say over.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::program::Spec;
use super::slots::Slots;
use crate::digest::{Digest, to_json};
use crate::name::QualifiedName;
use crate::resource::Stamp;

/// The version of every format that the process driver stores or sends.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    value: T,
}

/// Why stored or received bytes cannot be used. It never quotes them, since variables may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is in format {0}, and this agent reads format {FORMAT}")]
    Format(u32),
    #[error("it is damaged")]
    Damaged,
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    to_json(&Versioned { format: FORMAT, value }).into_bytes()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    match serde_json::from_slice(bytes).map_err(|_| Unreadable::Damaged)? {
        Head { format: FORMAT } => serde_json::from_slice(bytes)
            .map(|whole: Versioned<T>| whole.value)
            .map_err(|_| Unreadable::Damaged),
        Head { format } => Err(Unreadable::Format(format)),
    }
}

/// Which object something belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The same from a record's creation to its deletion.
    pub uid: String,
    pub stamp: Stamp,
}

/// One service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub origin: Origin,
    pub spec: Spec,
    pub slots: Slots,
}

/// A record, with the log index at which it was put and the digest of its program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub version: u64,
    pub program: Digest,
    pub record: Record,
}

impl Stored {
    pub fn new(version: u64, record: Record) -> Self {
        Self { version, program: record.spec.program.digest(), record }
    }
}

/// A place in one Raft group's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub group: String,
    pub index: u64,
}

impl Position {
    /// Whether this is `other`, or later in the same log.
    pub fn reaches(&self, other: &Self) -> bool {
        self.group == other.group && self.index >= other.index
    }
}

/// One agent's copy of the records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Desired {
    /// `None` until the agent has joined a group.
    pub position: Option<Position>,
    pub services: BTreeMap<QualifiedName, Result<Arc<Stored>, Unreadable>>,
}

impl Desired {
    pub fn get(&self, service: &QualifiedName) -> Option<&Stored> {
        self.services.get(service)?.as_deref().ok()
    }

    /// How many slots of a service are an agent's.
    pub fn slots(&self, service: &QualifiedName, agent: &str) -> u32 {
        self.get(service).map_or(0, |stored| stored.record.slots.of(agent))
    }

    /// Whether these records have a say over a replica that was started at `since`. Those that are behind it
    /// or unreadable have none, and another group's have one only if they name the service.
    pub fn govern(&self, service: &QualifiedName, since: &Position) -> bool {
        match (&self.position, self.services.get(service)) {
            (None, _) | (_, Some(Err(_))) => false,
            (Some(position), record) if position.group != since.group => record.is_some(),
            (Some(position), _) => position.reaches(since),
        }
    }
}
