//! What was acknowledged survives: at the hub, and in a region's Raft group.

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::documents::Documents;
use crate::fault::Fault;
use crate::history::Event;
use crate::topology::{AGENTS, Node, Region};

pub fn acknowledged_survives(timeline: &Timeline<'_>) -> Vec<Violation> {
    [at_the_hub(timeline), in_the_regions(timeline)].concat()
}

fn at_the_hub(timeline: &Timeline<'_>) -> Vec<Violation> {
    // The two differ while an edit is unanswered.
    let (mut certain, mut perhaps) = (Documents::default(), Documents::default());
    timeline.judge(Check::AcknowledgedSurvives, |_, event| {
        match *event {
            Event::Asked(edit) => perhaps = certain.after(edit),
            Event::Acknowledged => certain = perhaps,
            Event::Restored(documents) => (certain, perhaps) = (documents, documents),
            Event::Read(found) => {
                let lost = found != certain && found != perhaps;
                let complaint =
                    lost.then(|| format!("the hub holds {found:?}, and has acknowledged {certain:?}"));
                (certain, perhaps) = (found, found);
                return complaint;
            }
            _ => {}
        }
        None
    })
}

fn in_the_regions(timeline: &Timeline<'_>) -> Vec<Violation> {
    let (mut standings, mut furthest) = ([(false, 0); AGENTS.len()], [0; Region::ALL.len()]);
    timeline.judge(Check::AcknowledgedSurvives, |_, event| match *event {
        Event::Began(_, Fault::Wipe(agent)) => {
            standings[agent] = (false, 0);
            None
        }
        Event::Raft { agent, leading, index } => {
            let (node, furthest) = (Node::Agent(agent), &mut furthest[Region::of_agent(agent) as usize]);
            let (led, before) = std::mem::replace(&mut standings[agent], (leading, index));
            *furthest = index.max(*furthest);
            if index < before {
                Some(format!("{node:?} had applied {before} entries, and now has {index}"))
            } else {
                (leading && !led && index < *furthest)
                    .then(|| format!("{node:?} leads with {index} entries, and {furthest} were committed"))
            }
        }
        _ => None,
    })
}
