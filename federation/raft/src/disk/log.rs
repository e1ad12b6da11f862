//! The Raft log and the vote.
//!
//! An entry is readable as soon as it is appended, so a leader sends it while its own fsync runs. It counts
//! towards a quorum only once it is durable.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use hansa_storage::{Space, Store, Transaction};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogIdOptionExt, LogState, RaftLogReader};
use parking_lot::Mutex;

use super::{META, Writer, read_meta, unreadable};
use crate::consensus::{BATCH_BYTES, LogEntry, LogId, Types, Vote};
use crate::{Error, record};

pub(super) const SPACE: Space = "raft-log";
pub(super) const VOTE: &str = "vote";
pub(super) const PURGED: &str = "purged";

#[derive(Clone)]
pub struct Log {
    memory: Arc<Mutex<Memory>>,
    writer: Writer,
}

struct Memory {
    vote: Option<Vote>,
    purged: Option<LogId>,
    entries: BTreeMap<u64, LogEntry>,
}

/// Of fixed width, so that keys sort as indexes do.
fn key(index: u64) -> String {
    format!("{index:016x}")
}

fn size(entry: &LogEntry) -> usize {
    match &entry.payload {
        EntryPayload::Normal(command) => command.size(),
        EntryPayload::Blank | EntryPayload::Membership(_) => 0,
    }
}

impl Log {
    pub(super) async fn load(store: &dyn Store, writer: Writer) -> Result<Self, Error> {
        let mut entries = BTreeMap::new();
        for (key, bytes) in store.all(SPACE).await? {
            let entry = record::decode::<record::LogEntry>(&bytes).and_then(LogEntry::try_from);
            let entry = entry.map_err(|e| unreadable(SPACE, &key, e))?;
            entries.insert(entry.log_id.index, entry);
        }
        let vote = read_meta::<record::Vote>(store, VOTE).await?.map(Into::into);
        let purged = read_meta::<record::LogId>(store, PURGED).await?.map(Into::into);
        Ok(Self { memory: Arc::new(Mutex::new(Memory { vote, purged, entries })), writer })
    }

    /// Whether it has never held an entry.
    pub fn is_untouched(&self) -> bool {
        let memory = self.memory.lock();
        memory.entries.is_empty() && memory.purged.is_none()
    }

    /// The size of the commands that it holds.
    pub fn bytes(&self) -> usize {
        self.memory.lock().entries.values().map(size).sum()
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<LogEntry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        // Only the start goes to the map, which panics on a range that runs backwards.
        let from = (range.start_bound().cloned(), std::ops::Bound::Unbounded);
        let memory = self.memory.lock();
        let entries = memory.entries.range(from).take_while(|(index, _)| range.contains(index));
        Ok(entries.map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<LogEntry>> {
        let memory = self.memory.lock();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (index, entry) in memory.entries.range(start..) {
            if *index >= end || bytes >= BATCH_BYTES {
                break;
            }
            bytes += size(entry);
            batch.push(entry.clone());
        }
        Ok(batch)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.memory.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let memory = self.memory.lock();
        let last = memory.entries.last_key_value().map(|(_, entry)| entry.log_id);
        Ok(LogState { last_purged_log_id: memory.purged, last_log_id: last.or(memory.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        let mut transaction = Transaction::default();
        transaction.put(META, VOTE, record::encode(&record::Vote::from(*vote))?);
        self.writer.write(transaction).await?;
        self.memory.lock().vote = Some(*vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = LogEntry> + Send,
        I::IntoIter: Send,
    {
        let mut transaction = Transaction::default();
        for entry in entries {
            let index = entry.log_id.index;
            transaction.put(SPACE, key(index), record::encode(&record::LogEntry::from(entry.clone()))?);
            self.memory.lock().entries.insert(index, entry);
        }
        self.writer.submit(transaction, |result| flushed.io_completed(result));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let from = last.next_index();
        self.memory.lock().entries.split_off(&from);
        let mut transaction = Transaction::default();
        transaction.delete_range(SPACE, key(from), None);
        self.writer.write(transaction).await
    }

    async fn purge(&mut self, through: LogId) -> io::Result<()> {
        let kept = through.index + 1;
        let mut transaction = Transaction::default();
        transaction.put(META, PURGED, record::encode(&record::LogId::from(through))?);
        transaction.delete_range(SPACE, "", Some(key(kept)));
        // Waiting would hold up heartbeats, and a purge that a crash loses is merely done again.
        self.writer.submit(transaction, drop);
        let mut memory = self.memory.lock();
        memory.entries = memory.entries.split_off(&kept);
        memory.purged = Some(through);
        Ok(())
    }
}
