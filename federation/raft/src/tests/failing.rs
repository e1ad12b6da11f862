//! A disk that gives out.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use hansa_storage::{MemoryStore, Space, Store, Transaction};

/// Takes a number of writes, and then fails for good.
pub struct Failing {
    pub store: Arc<MemoryStore>,
    pub writes: AtomicIsize,
    /// Whether the first write to fail reaches the disk all the same.
    pub lands: bool,
}

#[async_trait]
impl Store for Failing {
    async fn get(&self, space: Space, key: &str) -> Result<Option<Bytes>, hansa_storage::Error> {
        self.store.get(space, key).await
    }

    async fn scan(
        &self,
        space: Space,
        from: &str,
        n: usize,
    ) -> Result<Vec<(String, Bytes)>, hansa_storage::Error> {
        self.store.scan(space, from, n).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<(), hansa_storage::Error> {
        let left = self.writes.fetch_sub(1, Ordering::Relaxed);
        if left > 0 || (left == 0 && self.lands) {
            self.store.commit(transaction).await?;
        }
        if left > 0 { Ok(()) } else { Err(hansa_storage::Error::Backend("the disk is full".into())) }
    }
}
