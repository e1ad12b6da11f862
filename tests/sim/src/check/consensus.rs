//! No consensus crosses a region.

use std::time::Duration;

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::history::{Event, Time};
use crate::topology::Node;

/// The slowest disk's commit, for the write itself and for those of the links that may be ahead of it.
const WRITE: Duration = Duration::from_secs(3);

pub fn stays_in_regions(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut asked = Time::ZERO;
    timeline.judge(Check::NoConsensusCrossesARegion, |at, event| match event {
        Event::Dialled { from, to } if *to != Node::Hub && from.region() != to.region() => {
            Some(format!("{from:?} dialled {to:?}"))
        }
        Event::Asked(_) => {
            asked = at;
            None
        }
        Event::Acknowledged | Event::Unanswered(_) if at - asked > WRITE => {
            Some(format!("a write at the hub waited for {:?}", at - asked))
        }
        Event::Unanswered(reason) if !timeline.any_fault(&(asked..at), |fault| fault.kills(Node::Hub)) => {
            Some(format!("a running hub failed a write: {reason}"))
        }
        _ => None,
    })
}
