//! The log and the state machine on SQLite, against openraft's own suite.

use hansa_host::Host;
use openraft::storage::RaftLogStorageExt;
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use super::{put, sqlite};
use crate::consensus::{BATCH_BYTES, LeaderId, LogEntry, LogId, Types, seeded};
use crate::disk::{Disk, Log, Machine};
use crate::tasks::Tasks;

struct OnSqlite;

impl StoreBuilder<Types, Log, Machine, TempDir> for OnSqlite {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let (folder, host) = (TempDir::new().unwrap(), Host::real());
        let store = sqlite(folder.path()).await;
        let disk = Disk::open(store, "solo", &host, &Tasks::new(host.clone())).await.unwrap();
        Ok((folder, disk.log, disk.machine))
    }
}

#[tokio::test]
async fn it_passes_openrafts_suite() {
    seeded(&Host::real(), Box::pin(Suite::test_all(OnSqlite))).await.unwrap();
}

#[tokio::test]
async fn a_batch_for_a_follower_is_capped_in_bytes() {
    let (_folder, mut log, _) = OnSqlite.build().await.unwrap();
    let entries =
        (0..).zip([2 * BATCH_BYTES, BATCH_BYTES / 2, BATCH_BYTES / 2, 1]).map(|(index, size)| LogEntry {
            log_id: LogId::new(LeaderId { term: 1, node_id: 1 }, index),
            payload: EntryPayload::Normal(put("key", vec![0; size])),
        });
    log.blocking_append(entries).await.unwrap();
    for (start, end, count) in [(0, 4, 1), (1, 4, 2), (2, 4, 2), (2, 3, 1)] {
        assert_eq!(log.limited_get_log_entries(start, end).await.unwrap().len(), count);
    }
}
