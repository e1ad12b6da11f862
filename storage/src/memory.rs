//! A store that lives as long as its value does, for tests that need no disk.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::{Change, Error, Space, Store, Transaction};

/// A [`Store`] in memory.
#[derive(Default)]
pub struct MemoryStore {
    spaces: Mutex<BTreeMap<Space, BTreeMap<String, Bytes>>>,
}

/// A copy of the contents at this moment, like a backup.
impl Clone for MemoryStore {
    fn clone(&self) -> Self {
        Self { spaces: Mutex::new(self.spaces.lock().clone()) }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, space: Space, key: &str) -> Result<Option<Bytes>, Error> {
        Ok(self.spaces.lock().entry(space).or_default().get(key).cloned())
    }

    async fn scan(&self, space: Space, from: &str, limit: usize) -> Result<Vec<(String, Bytes)>, Error> {
        let mut spaces = self.spaces.lock();
        let entries = spaces.entry(space).or_default().range(from.to_owned()..);
        Ok(entries.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    async fn commit(&self, transaction: Transaction) -> Result<(), Error> {
        let mut spaces = self.spaces.lock();
        for expected in transaction.expectations {
            if spaces.entry(expected.space).or_default().get(&expected.key) != expected.value.as_ref() {
                return Err(Error::Conflict { space: expected.space, key: expected.key });
            }
        }
        for change in transaction.changes {
            match change {
                Change::Put { space, key, value } => {
                    spaces.entry(space).or_default().insert(key, value);
                }
                Change::Delete { space, key } => {
                    spaces.entry(space).or_default().remove(&key);
                }
                Change::DeleteRange { space, from, before } => spaces
                    .entry(space)
                    .or_default()
                    .retain(|key, _| *key < from || before.as_ref().is_some_and(|before| key >= before)),
            }
        }
        Ok(())
    }
}
