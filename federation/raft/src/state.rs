//! The replicated map at one log index, and the one rule by which a command changes it.

use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::Command;

pub(crate) type Entries = OrdMap<Arc<str>, Entry>;

/// A region's state. It is cheap to clone, and a clone never changes.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) group: Option<Arc<str>>,
    pub(crate) predecessors: Arc<[String]>,
    pub(crate) index: u64,
    pub(crate) entries: Entries,
}

/// A value and its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The log index of the last put.
    pub version: u64,
    pub value: Bytes,
}

impl State {
    /// The group's random id. It is known from the first committed entry on, and never changes.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// The ids of the groups that this one was recovered from, oldest first.
    pub fn predecessors(&self) -> &[String] {
        &self.predecessors
    }

    /// The log index last applied.
    pub fn index(&self) -> u64 {
        self.index
    }

    pub fn get(&self, key: &str) -> Option<&Entry> {
        self.entries.get(key)
    }

    /// The entries whose keys start with `prefix`, in order, with the prefix stripped.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Entry)> + 'a {
        self.entries
            .range::<_, str>((Bound::Included(prefix), Bound::Unbounded))
            .map_while(move |(key, entry)| Some((key.strip_prefix(prefix)?, entry)))
    }
}

/// Carries out the command at log index `index` if its expectations hold, and says whether they did.
pub(crate) fn execute(entries: &mut Entries, index: u64, command: &Command) -> bool {
    let version = |key: &str| entries.get(key).map(|entry| entry.version);
    if command.expectations.iter().any(|(key, expected)| version(key) != *expected) {
        return false;
    }
    for (key, value) in &command.changes {
        match value {
            Some(value) => {
                entries.insert(key.as_str().into(), Entry { version: index, value: value.clone() })
            }
            None => entries.remove(key.as_str()),
        };
    }
    true
}
