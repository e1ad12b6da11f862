//! What becomes of process replicas when their agent changes its name, or leaves.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use hansa_drivers::Ledger;
use hansa_model::process::record::{Record, decode, encode};
use hansa_model::process::slots::{Counts, Slots};
use tokio::time::timeout;

/// A lone agent leads as soon as it has written its vote.
const ELECTION: Duration = Duration::from_secs(10);

/// The other agents list a silent one's replicas for 10 s, and then start their own.
pub const HANDOVER: Duration = Duration::from_secs(12);

/// Gives every slot to the only agent of a region, before its driver starts. Slots go by name, so an agent that
/// has gained or lost a Raft address would otherwise stop its replicas and wait for its former self.
pub async fn take_all_slots(ledger: &dyn Ledger) -> Result<()> {
    let (own, mut changes) = (ledger.agents().own, ledger.changes());
    if ledger.records().entries.is_empty() {
        return Ok(());
    }
    // Only a leader's records are sure to be the latest.
    timeout(ELECTION, changes.wait_for(|()| ledger.agents().leading)).await.context("it does not lead")??;
    for (service, stored) in ledger.records().entries {
        let Ok(record) = decode::<Record>(&stored.value) else { continue };
        if record.slots.owners().into_iter().any(|owner| *owner != own) {
            let shares = Counts::from([(own.clone(), record.slots.shares.values().sum())]);
            let slots = Slots { shares, held: Counts::new(), among: [own.clone()].into() };
            let value = encode(&Record { slots, ..record }).into();
            ledger.write(&service, Some(stored.version), Some(value)).await?;
        }
    }
    Ok(())
}

/// Says how many were running. Goes by what is on disk, so a cluster that has left the configuration is
/// stopped too.
pub async fn stop(dir: &Path) -> Result<usize> {
    let mut stopped = 0;
    if dir.exists() {
        for cluster in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
            stopped += hansa_process::stop_all(&cluster?.path()).await?;
        }
    }
    Ok(stopped)
}
