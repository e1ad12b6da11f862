//! A run whose faults met no writes and no election proves nothing, and so fails.

use std::collections::BTreeMap;

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::fault::Fault;
use crate::history::{Entry, Event, Time};
use crate::topology::Region;

/// What happened while a fault that bears on it was in force.
#[derive(Debug, Default)]
pub struct Overlap {
    edits: usize,
    cluster_writes: usize,
    elections: usize,
}

impl Overlap {
    pub fn of(history: &[Entry]) -> Self {
        let (mut overlap, mut faults, mut leader) = (Self::default(), BTreeMap::<usize, Fault>::new(), None);
        for entry in history {
            let disturbed = |region| faults.values().any(|fault| fault.disturbs(region));
            match entry.event {
                Event::Began(id, fault) => drop(faults.insert(id, fault)),
                Event::Ended(id) => drop(faults.remove(&id)),
                Event::Acknowledged => overlap.edits += usize::from(Region::ALL.into_iter().any(disturbed)),
                Event::Wrote { site, .. } => overlap.cluster_writes += usize::from(disturbed(site.region())),
                Event::Raft { agent, leading: true, .. } if Region::of_agent(agent) == Region::East => {
                    let changed = leader.replace(agent).is_some_and(|before| before != agent);
                    overlap.elections += usize::from(changed && disturbed(Region::East));
                }
                _ => {}
            }
        }
        overlap
    }

    pub fn is_real(&self) -> bool {
        self.edits >= 3 && self.cluster_writes >= 3 && self.elections >= 1
    }
}

pub fn was_real(timeline: &Timeline<'_>) -> Vec<Violation> {
    let overlap = Overlap::of(timeline.history);
    Vec::from_iter(
        (!overlap.is_real()).then(|| Check::FaultsOverlapped.broken(Time::ZERO, format!("only {overlap:?}"))),
    )
}
