//! Status is an observation, with its revision and age.

use std::collections::BTreeSet;
use std::time::Duration;

use hansa_model::status::SyncState;

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::documents::Part;
use crate::history::Event;

const STALE: Duration = Duration::from_secs(30);

pub fn is_observed(timeline: &Timeline<'_>) -> Vec<Violation> {
    let mut written = BTreeSet::new();
    timeline.judge(Check::StatusIsAnObservation, |at, event| match event {
        Event::Wrote { site, part, content, .. } => {
            written.insert((*site, *part, content.edition));
            None
        }
        Event::Sample(sample) => {
            let mut claims = sample.shown.iter().filter(|(_, shown)| shown.sync != SyncState::Unknown);
            claims.find_map(|(site, shown)| {
                let evidence = sample.evidence.get(&site.cluster);
                let least =
                    evidence.map_or(Duration::MAX, |known| (at - known.seen).saturating_sub(known.transit));
                let applied = [Part::Deployment, Part::Service].into_iter().all(|part| {
                    shown.edition.is_some_and(|edition| written.contains(&(*site, part, edition)))
                });
                if least > STALE || shown.age_seconds.is_none_or(|age| age + 1 < least.as_secs()) {
                    Some(format!("{site:?} shows {shown:?}, and has not been seen for {least:?}"))
                } else {
                    (shown.sync == SyncState::Synced && !applied)
                        .then(|| format!("{site:?} shows {shown:?}, which was never applied"))
                }
            })
        }
        _ => None,
    })
}
