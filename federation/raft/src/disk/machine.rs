//! The state machine. A state is durable before it is published, and published before its proposer hears.
//!
//! Since every state is durable, the present one serves as the snapshot, and no second copy is kept.

use std::io;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use hansa_storage::{Space, Store, Transaction};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::sync::watch;

use super::{Identity, META, Writer, read_meta, unreadable};
use crate::consensus::{LogId, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::state::{Entries, execute};
use crate::{Entry, Error, State, lineage, record};

const SPACE: Space = "raft-state";
pub(super) const APPLIED: &str = "applied";

pub struct Machine {
    now: Snapshot,
    published: watch::Sender<State>,
    identity: Arc<Identity>,
    writer: Writer,
}

impl Machine {
    pub(super) async fn load(
        store: &dyn Store,
        writer: Writer,
        identity: Arc<Identity>,
    ) -> Result<Self, Error> {
        let mut entries = Entries::new();
        for (key, bytes) in store.all(SPACE).await? {
            let entry = record::decode(&bytes).map_err(|e| unreadable(SPACE, &key, e))?;
            entries.insert(key.into(), entry);
        }
        let meta = read_meta::<record::Applied>(store, APPLIED).await?.map(SnapshotMeta::try_from);
        let meta = meta.transpose().map_err(|e| unreadable(META, APPLIED, e))?.unwrap_or_default();
        let published = watch::Sender::default();
        let machine = Self { now: Snapshot { meta, snapshot: entries }, published, identity, writer };
        machine.publish();
        Ok(machine)
    }

    pub fn subscribe(&self) -> watch::Receiver<State> {
        self.published.subscribe()
    }

    fn publish(&self) {
        if let Some(last) = self.now.meta.last_log_id {
            let entries = self.now.snapshot.clone();
            let known = self.identity.group();
            let group = known.as_deref().map(|known| lineage::id(known).into());
            let predecessors =
                known.iter().flat_map(|it| lineage::predecessors(it)).map(Into::into).collect();
            self.published.send_replace(State { group, predecessors, index: last.index, entries });
        }
    }

    /// Moves on to `next`, given the writes that turn the stored entries into its entries.
    async fn advance(&mut self, next: Snapshot, mut transaction: Transaction) -> io::Result<()> {
        transaction.put(META, APPLIED, record::encode(&record::Applied::from(&next.meta))?);
        self.writer.write(transaction).await?;
        self.now = next;
        self.publish();
        Ok(())
    }
}

pub(super) fn write(transaction: &mut Transaction, key: &str, entry: Option<&Entry>) -> io::Result<()> {
    match entry {
        Some(entry) => transaction.put(SPACE, key, record::encode(entry)?),
        None => transaction.delete(SPACE, key),
    }
    Ok(())
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Entries;
    type SnapshotBuilder = Frozen;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.now.meta.last_log_id, self.now.meta.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut next = self.now.clone();
        let mut transaction = Transaction::default();
        let mut answers = Vec::new();
        while let Some((entry, responder)) = entries.try_next().await? {
            next.meta.last_log_id = Some(entry.log_id);
            let mut held = true;
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Membership(membership) => {
                    next.meta.last_membership = StoredMembership::new(Some(entry.log_id), membership);
                }
                EntryPayload::Normal(command) => {
                    held = execute(&mut next.snapshot, entry.log_id.index, &command);
                    for (key, _) in command.changes.iter().filter(|_| held) {
                        write(&mut transaction, key, next.snapshot.get(key.as_str()))?;
                    }
                }
            }
            answers.extend(responder.map(|responder| (responder, held)));
        }
        self.advance(next, transaction).await?;
        for (responder, held) in answers {
            responder.send(held);
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Frozen {
        Frozen(self.now.clone())
    }

    /// Writes only the difference, in one transaction.
    async fn install_snapshot(&mut self, meta: &SnapshotMeta, entries: Entries) -> io::Result<()> {
        let old = &self.now.snapshot;
        let gone = old.keys().filter(|key| !entries.contains_key(*key));
        let changed = entries.iter().filter(|(key, entry)| old.get(*key) != Some(entry)).map(|(key, _)| key);
        let mut transaction = Transaction::default();
        for key in gone.chain(changed) {
            write(&mut transaction, key, entries.get(key))?;
        }
        self.advance(Snapshot { meta: meta.clone(), snapshot: entries }, transaction).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.now.meta.last_log_id.map(|_| self.now.clone()))
    }
}

/// The state at the moment when a snapshot was asked for.
pub struct Frozen(Snapshot);

impl RaftSnapshotBuilder<Types> for Frozen {
    type SnapshotData = Entries;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        Ok(self.0.clone())
    }
}
