//! Who a store belongs to.
//!
//! The node id is drawn when the store is new and is durable before anyone hears it, so an empty disk never
//! votes under an id that once promised something.

use std::io;
use std::sync::Arc;

use hansa_host::Host;
use hansa_storage::{Store, Transaction};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{META, Writer, read_meta};
use crate::{Error, Retirement, record};

const KEY: &str = "identity";

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    node: u64,
    name: String,
    group: Option<Arc<str>>,
    retired: Option<Retirement>,
}

pub struct Identity {
    record: Mutex<Record>,
    writer: Writer,
}

impl Identity {
    pub(super) async fn load(
        store: &dyn Store,
        writer: Writer,
        name: &str,
        host: &Host,
    ) -> Result<Self, Error> {
        if let Some(record) = read_meta(store, KEY).await? {
            return Ok(Self { record: Mutex::new(record), writer });
        }
        let record = Record { node: host.random_u64(), name: name.into(), group: None, retired: None };
        let identity = Self { record: Mutex::new(record), writer };
        identity.change(|_| {}).await.map_err(|e| Error::Stopped(e.to_string()))?;
        Ok(identity)
    }

    pub fn node(&self) -> u64 {
        self.record.lock().node
    }

    pub fn name(&self) -> String {
        self.record.lock().name.clone()
    }

    /// As a [lineage](crate::lineage).
    pub fn group(&self) -> Option<Arc<str>> {
        self.record.lock().group.clone()
    }

    pub fn retired(&self) -> Option<Retirement> {
        self.record.lock().retired.clone()
    }

    pub async fn retire(&self, retirement: Retirement) -> io::Result<()> {
        self.change(|record| record.retired = Some(retirement)).await
    }

    /// Becomes a new node of a new group, together with the rest of `transaction`.
    pub(super) async fn renew(&self, group: &str, node: u64, transaction: Transaction) -> io::Result<()> {
        let record = Record { node, name: self.name(), group: Some(group.into()), retired: None };
        self.store(record, transaction).await
    }

    pub async fn rename(&self, name: &str) -> io::Result<()> {
        self.change(|record| record.name = name.into()).await
    }

    pub async fn join(&self, group: &str) -> io::Result<()> {
        self.change(|record| record.group = Some(group.into())).await
    }

    async fn change(&self, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        let mut record = self.record.lock().clone();
        change(&mut record);
        self.store(record, Transaction::default()).await
    }

    async fn store(&self, record: Record, mut transaction: Transaction) -> io::Result<()> {
        transaction.put(META, KEY, record::encode(&record)?);
        self.writer.write(transaction).await?;
        *self.record.lock() = record;
        Ok(())
    }
}
