//! Rewrites a store, in one transaction, as that of a new group with one member.

use std::collections::BTreeMap;
use std::io;

use hansa_storage::Transaction;
use openraft::storage::RaftStateMachine;
use openraft::{EntryPayload, LogIdOptionExt, RaftLogReader};

use super::{Disk, META, log, machine};
use crate::consensus::{LeaderId, LogId, Membership, SnapshotMeta, StoredMembership, Vote};
use crate::record;
use crate::state::execute;

/// The new log starts this far on, past any index that the old group reached without the survivor.
const LEAP: u64 = 1 << 32;

impl Disk {
    /// Returns the last index of the old log. Entries that were not yet applied are kept too, since the old
    /// leader may have acknowledged them.
    pub async fn refound(mut self, lineage: &str, node: u64) -> io::Result<u64> {
        let applied = self.machine.get_current_snapshot().await?;
        let (mut last, mut entries) =
            applied.map(|it| (it.meta.last_log_id, it.snapshot)).unwrap_or_default();
        let mut transaction = Transaction::default();
        for entry in self.log.try_get_log_entries(last.next_index()..).await? {
            // A crash just after a snapshot arrived leaves entries of an earlier leader that it overruled.
            if Some(entry.log_id) < last {
                break;
            }
            last = Some(entry.log_id);
            if let EntryPayload::Normal(command) = entry.payload
                && execute(&mut entries, entry.log_id.index, &command)
            {
                for (key, _) in &command.changes {
                    machine::write(&mut transaction, key, entries.get(key.as_str()))?;
                }
            }
        }

        let kept = last.index().unwrap_or(0);
        let leader_id = LeaderId { term: last.map_or(0, |last| last.leader_id.term) + 1, node_id: node };
        let start = LogId::new(leader_id, kept + LEAP);
        let alone = Membership::new(vec![[node].into()], BTreeMap::from([(node, self.identity.name())]));
        let last_membership = StoredMembership::new(Some(start), alone.map_err(io::Error::other)?);
        let meta = SnapshotMeta { last_log_id: Some(start), last_membership };
        let vote = Vote { leader_id, committed: false };
        transaction.put(META, machine::APPLIED, record::encode(&record::Applied::from(&meta))?);
        transaction.put(META, log::PURGED, record::encode(&record::LogId::from(start))?);
        transaction.put(META, log::VOTE, record::encode(&record::Vote::from(vote))?);
        transaction.delete_range(log::SPACE, "", None);
        self.identity.renew(lineage, node, transaction).await?;
        Ok(kept)
    }
}
