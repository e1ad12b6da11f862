//! After healing, every cluster holds what the hub's documents ask for, and the hub says so.

use hansa_model::status::{LinkState, SyncState};

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::documents::{Intent, Part, REPLICAS};
use crate::history::{Answer, Content, Event, Local, Sample, Time};
use crate::topology::{AGENTS, Region, Site};

/// Judges the last sample.
pub fn reached(timeline: &Timeline<'_>) -> Vec<Violation> {
    let (mut wanted, mut last) = (None, None);
    for entry in timeline.history {
        match &entry.event {
            Event::Healed(intents) => wanted = Some(intents),
            Event::Sample(sample) => last = wanted.map(|wanted| (entry.at, sample, wanted)),
            _ => {}
        }
    }
    let Some((at, sample, wanted)) = last else {
        return vec![Check::RegionsConverge.broken(Time::ZERO, "nothing was seen after healing")];
    };
    let mut complaints = Vec::new();
    for region in
        Region::ALL.into_iter().filter(|region| sample.links.get(region) != Some(&LinkState::Linked))
    {
        complaints.push(format!("{region:?} is {:?}", sample.links.get(&region)));
    }
    for site in Site::all() {
        let intent = wanted.get(&site).copied();
        complaints
            .extend(Part::ALL.into_iter().filter_map(|part| object(timeline, sample, site, part, intent)));
        complaints.extend(status(sample, site, intent));
    }
    let placed = wanted.iter().filter(|(_, intent)| matches!(intent, Intent::Run(_)));
    let lost = placed.filter_map(|(site, _)| replicas(timeline, sample, *site));
    let lost = lost.map(|what| Check::AcknowledgedSurvives.broken(at, what));
    complaints.into_iter().map(|what| Check::RegionsConverge.broken(at, what)).chain(lost).collect()
}

/// The last local change that was acknowledged must be in force, unless something is known that can undo it.
fn replicas(timeline: &Timeline<'_>, sample: &Sample, site: Site) -> Option<String> {
    let (mut acknowledged, mut possible) = ((Time::ZERO, REPLICAS), Vec::new());
    for entry in timeline.history {
        let Event::Local { asked, site: changed, change, answer, .. } = &entry.event else { continue };
        let replicas = match change {
            _ if *changed != site => continue,
            Local::Scale(replicas) => u64::from(*replicas),
            Local::Brief(_) | Local::Clear => REPLICAS,
            Local::Hold => continue,
        };
        match answer {
            Answer::Made => acknowledged = (*asked, replicas),
            Answer::Unknown(_) => possible.push(replicas),
            Answer::Refused(_) => {}
        }
    }
    // A removal takes the local changes with it.
    let (asked, wanted) = acknowledged;
    possible.extend(
        (!timeline.trail.surely_wanted(site, Part::Deployment, asked, Time::MAX)).then_some(REPLICAS),
    );
    let found = sample.objects.get(&(site, Part::Deployment))?.replicas?;
    (found != wanted && !possible.contains(&found))
        .then(|| format!("{site:?} has {found} replicas, and {wanted} were acknowledged"))
}

fn object(
    timeline: &Timeline<'_>,
    sample: &Sample,
    site: Site,
    part: Part,
    intent: Option<Intent>,
) -> Option<String> {
    let found = sample.objects.get(&(site, part)).copied();
    match intent {
        Some(Intent::Run(edition)) if edition.has(part) => {
            // The count is judged with the local changes that may bear on it.
            let replicas = found.and_then(|found| found.replicas);
            let wanted = Content { edition: edition.number, replicas, drifted: false };
            (found != Some(wanted)).then(|| format!("the {part:?} of {site:?} is {found:?}, not {wanted:?}"))
        }
        _ => {
            let let_go = timeline.trail.possible(site, part, Time::MAX, Time::MAX).contains(&Intent::Leave);
            found
                .filter(|_| !let_go)
                .map(|found| format!("the {part:?} of {site:?} is still there: {found:?}"))
        }
    }
}

fn status(sample: &Sample, site: Site, intent: Option<Intent>) -> Option<String> {
    let shown = sample.shown.get(&site).map(|shown| shown.sync);
    let Some(Intent::Run(_)) = intent else {
        return shown.map(|shown| format!("{site:?} is not placed, and shows {shown:?}"));
    };
    let scaled =
        sample.objects.get(&(site, Part::Deployment)).is_some_and(|found| found.replicas != Some(REPLICAS));
    if shown != Some(if scaled { SyncState::Overridden } else { SyncState::Synced }) {
        return Some(format!("{site:?} shows {shown:?}"));
    }
    let serves = |agent: &usize| sample.served.get(agent).is_some_and(|served| served.contains(&site));
    let silent = site.region().agents().find(|agent| !serves(agent))?;
    Some(format!("{} gives no address for {site:?}", AGENTS[silent]))
}
