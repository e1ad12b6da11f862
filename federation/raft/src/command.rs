//! A change to the replicated map, and what must be true for it to be made.
//!
//! A command is stored and sent as it is declared here, so its fields are part of the record format.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The most that [`Command::size`] may be.
pub const MAX_COMMAND_BYTES: usize = 4 << 20;

/// An upper bound on the tags, lengths and version that are encoded with a key.
pub(crate) const ITEM_OVERHEAD: usize = 20;

/// Puts and deletes that are made together and in order, if every expectation holds before the first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Command {
    pub(crate) expectations: Vec<(String, Option<u64>)>,
    /// No value stands for a delete.
    pub(crate) changes: Vec<(String, Option<Bytes>)>,
}

impl Command {
    /// Fails the command with a conflict unless `key` is at `version`; `None` stands for absent.
    pub fn expect(&mut self, key: impl Into<String>, version: Option<u64>) {
        self.expectations.push((key.into(), version));
    }

    pub fn put(&mut self, key: impl Into<String>, value: impl Into<Bytes>) {
        self.changes.push((key.into(), Some(value.into())));
    }

    pub fn delete(&mut self, key: impl Into<String>) {
        self.changes.push((key.into(), None));
    }

    /// Whether it has no put and no delete, whatever it expects.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The bytes of its keys and values, and 20 more for each expectation, put and delete.
    pub fn size(&self) -> usize {
        let expectations = self.expectations.iter().map(|(key, _)| key.len());
        let changes =
            self.changes.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Bytes::len));
        expectations.chain(changes).map(|size| size + ITEM_OVERHEAD).sum()
    }
}

/// Shows no value: values can hold secrets, and openraft logs the commands that it handles.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("expects", &self.expectations)
            .field("changes", &self.changes.iter().map(|(key, _)| key).collect::<Vec<_>>())
            .finish()
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changes on {} conditions", self.changes.len(), self.expectations.len())
    }
}
