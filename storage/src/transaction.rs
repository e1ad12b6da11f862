//! A batch of changes, and what must be true for it to be made.

use bytes::Bytes;

use crate::Space;

/// Changes that a store makes together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Transaction {
    pub expectations: Vec<Expectation>,
    pub changes: Vec<Change>,
}

/// A key must hold exactly this value, or be absent.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub space: Space,
    pub key: String,
    pub value: Option<Bytes>,
}

/// One step of a [`Transaction`].
#[derive(Clone, Debug)]
pub enum Change {
    Put { space: Space, key: String, value: Bytes },
    Delete { space: Space, key: String },
    DeleteRange { space: Space, from: String, before: Option<String> },
}

impl Transaction {
    /// Fails the transaction with a conflict unless `key` holds `value`; `None` stands for absent.
    pub fn expect(&mut self, space: Space, key: impl Into<String>, value: Option<Bytes>) {
        self.expectations.push(Expectation { space, key: key.into(), value });
    }

    pub fn put(&mut self, space: Space, key: impl Into<String>, value: impl Into<Bytes>) {
        self.changes.push(Change::Put { space, key: key.into(), value: value.into() });
    }

    pub fn delete(&mut self, space: Space, key: impl Into<String>) {
        self.changes.push(Change::Delete { space, key: key.into() });
    }

    /// Deletes the keys from `from` up to but excluding `before`, or to the end of the space.
    pub fn delete_range(&mut self, space: Space, from: impl Into<String>, before: Option<String>) {
        self.changes.push(Change::DeleteRange { space, from: from.into(), before });
    }
}
