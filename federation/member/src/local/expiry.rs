//! Clears local changes whose time is up.
//!
//! The leader counts the time down by its monotonic clock, and writes what is left to Raft now and then. No
//! wall clock is read, so a wrong one ends nothing early; a change of leader can only make a change last longer.

use std::collections::BTreeMap;
use std::time::Duration;

use hansa_model::name::QualifiedName;
use hansa_raft::{Command, Role};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::{LocalError, clear};
use crate::Shared;
use crate::layout::{self, TIMERS};

const CHECKPOINT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);

/// Kept under the id of its changes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Timer {
    template: QualifiedName,
    millis_left: u64,
}

pub fn set(command: &mut Command, id: &str, template: &QualifiedName, millis_left: u64) {
    command.put(format!("{TIMERS}{id}"), layout::encode(&Timer { template: template.clone(), millis_left }));
}

pub async fn run(agent: &Shared) {
    let mut standing = agent.group.standing();
    while standing.wait_for(|now| now.role == Role::Leading).await.is_ok() {
        tokio::select! {
            biased;
            _ = async { standing.wait_for(|now| now.role != Role::Leading).await.is_ok() } => {}
            () = count_down(agent) => return,
        }
    }
}

async fn count_down(agent: &Shared) {
    let mut states = agent.group.state();
    // For each timer: the version that was read, when, and what it said.
    let mut running: BTreeMap<String, (u64, Instant, Timer)> = BTreeMap::new();
    loop {
        let state = states.borrow_and_update().clone();
        let mut before = std::mem::take(&mut running);
        for (id, entry) in state.under(TIMERS) {
            let known = before.remove(id).filter(|(version, ..)| *version == entry.version);
            let read = || Some((entry.version, Instant::now(), layout::decode(id, entry).ok()?));
            running.extend(known.or_else(read).map(|timer| (id.to_owned(), timer)));
        }
        let due = |(_, since, timer): &(u64, Instant, Timer)| {
            *since + Duration::from_millis(timer.millis_left).min(CHECKPOINT)
        };
        let next = running.iter().min_by_key(|(_, timer)| due(timer));
        tokio::select! {
            biased;
            () = sleep_until(next.map_or_else(Instant::now, |(_, timer)| due(timer))), if next.is_some() => {
                if let Some((id, (_, since, timer))) = next && advance(agent, id, timer, since.elapsed()).await.is_none() {
                    sleep(RETRY).await;
                }
            }
            open = states.changed() => if open.is_err() { return },
        }
    }
}

async fn advance(agent: &Shared, id: &str, timer: &Timer, elapsed: Duration) -> Option<()> {
    let left =
        u64::try_from(Duration::from_millis(timer.millis_left).saturating_sub(elapsed).as_millis()).ok()?;
    let in_force = layout::rows(&agent.state())
        .any(|row| row.is_err() || row.is_ok_and(|row| row.changes().any(|change| change.id == id)));
    let mut command = Command::default();
    if left > 0 && in_force {
        set(&mut command, id, &timer.template, left);
    } else {
        match clear(agent, timer.template.clone(), None, Some(id.into()), "its expiry").await {
            Ok(_) | Err(LocalError::NotFound(_)) => command.delete(format!("{TIMERS}{id}")),
            Err(_) => return None,
        }
    }
    agent.group.propose(command).await.ok()
}
