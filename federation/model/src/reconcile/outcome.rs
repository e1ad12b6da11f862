//! From the fates of a template's objects to the one outcome that is reported.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::resource::{Live, ObjectKey};
use crate::status::{Health, ObjectProblem, Outcome, SyncState};

const PROBLEMS: usize = 10;
const MESSAGE_CHARS: usize = 600;

/// How one object stands after an agent has done what it could.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Applied(Arc<Live>),
    /// It is no longer wanted, and the cluster has been told.
    Going,
    Waiting(String),
    Unknown(String),
    Failed(String),
}

impl Fate {
    fn health(&self) -> Health {
        match self {
            Self::Applied(live) => live.health,
            Self::Going => Health::Healthy,
            Self::Waiting(_) => Health::Progressing,
            Self::Unknown(_) => Health::Unknown,
            Self::Failed(_) => Health::Degraded,
        }
    }

    fn complaint(&self) -> Option<&str> {
        match self {
            Self::Applied(live) => (live.health != Health::Healthy).then_some(&live.message),
            Self::Going => Some("is being deleted"),
            Self::Waiting(reason) | Self::Unknown(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

/// The outcome of an assignment that is to run, or else to be removed.
pub fn outcome(runs: bool, fates: &[(ObjectKey, Fate)]) -> Outcome {
    let any = |test: fn(&Fate) -> bool| fates.iter().any(|(_, fate)| test(fate));
    let sync = match runs {
        false => SyncState::Removing,
        true if any(|fate| matches!(fate, Fate::Failed(_))) => SyncState::Failed,
        true if any(|fate| matches!(fate, Fate::Unknown(_))) => SyncState::Unknown,
        true if any(|fate| matches!(fate, Fate::Waiting(_))) => SyncState::Applying,
        true => SyncState::Synced,
    };
    let health =
        fates.iter().map(|(_, fate)| fate.health()).max().filter(|_| runs).unwrap_or(Health::Unknown);

    let mut troubled: Vec<_> =
        fates.iter().filter_map(|(key, fate)| Some((key, fate, fate.complaint()?))).collect();
    troubled.sort_by_key(|(key, fate, _)| (Reverse(fate.health()), matches!(fate, Fate::Applied(_)), *key));
    let problems: Vec<_> = (troubled.iter().take(PROBLEMS))
        .map(|(key, _, message)| ObjectProblem {
            object: key.to_string(),
            message: message.chars().take(MESSAGE_CHARS).collect(),
        })
        .collect();
    let more = if troubled.len() > 1 { format!(" (and {} more)", troubled.len() - 1) } else { String::new() };
    let message = problems
        .first()
        .map(|first| format!("{}: {}{more}", first.object, first.message))
        .unwrap_or_default();

    let counts = fates
        .iter()
        .filter_map(|(_, fate)| if let Fate::Applied(live) = fate { live.replicas } else { None });
    let replicas = counts.clone().next().map(|_| counts.sum());
    Outcome { sync, health, message, replicas, problems }
}
