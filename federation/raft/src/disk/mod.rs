//! What an agent keeps in its store: its identity, the log and the state machine.
//!
//! All three are read once, at the start, and then served from memory. Their writes share one queue, so the
//! store always holds a prefix of what happened.

mod identity;
mod log;
mod machine;
mod refound;
mod writer;

use std::io;
use std::sync::Arc;

use hansa_host::Host;
use hansa_storage::{Space, Store, claim_format};
use openraft::StorageHelper;
use serde::de::DeserializeOwned;

pub use identity::Identity;
pub use log::Log;
pub use machine::Machine;
use writer::Writer;

use crate::consensus::Membership;
use crate::tasks::Tasks;
use crate::{Error, record};

const FORMAT: &str = "agent/1";

/// Single records, each under a key that its module names.
const META: Space = "raft";

pub struct Disk {
    pub identity: Arc<Identity>,
    pub log: Log,
    pub machine: Machine,
}

impl Disk {
    /// Only a task among `tasks` keeps the store, so it is released when they end.
    pub async fn open(store: Arc<dyn Store>, name: &str, host: &Host, tasks: &Tasks) -> Result<Self, Error> {
        claim_format(&*store, FORMAT).await?;
        let writer = Writer::start(store.clone(), tasks);
        let log = Log::load(&*store, writer.clone()).await?;
        let identity = Arc::new(Identity::load(&*store, writer.clone(), name, host).await?);
        let machine = Machine::load(&*store, writer, identity.clone()).await?;
        Ok(Self { identity, log, machine })
    }

    /// The latest that the store holds, committed or not.
    pub async fn membership(&mut self) -> Result<Membership, Error> {
        let stored = StorageHelper::new(&mut self.log, &mut self.machine).get_membership().await;
        Ok(stored.map_err(|e| Error::Unreadable(e.to_string()))?.effective().membership().clone())
    }
}

fn unreadable(space: Space, key: &str, cause: io::Error) -> Error {
    Error::Unreadable(format!("{space}/{key}: {cause}"))
}

async fn read_meta<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>, Error> {
    let bytes = store.get(META, key).await?;
    bytes.map(|bytes| record::decode(&bytes)).transpose().map_err(|e| unreadable(META, key, e))
}
