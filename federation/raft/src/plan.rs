//! The next change to a group's members, chosen from the membership and the agents' answers alone. So a new
//! leader carries on wherever the last one stopped.
//!
//! The voters' addresses change only to a list that a majority of the voters give, and only once every agent
//! on it gives it too and has caught up. So one agent's list changes nothing, and silence removes nobody. An
//! agent that lost its disk needs no such agreement: its new node takes the vote of the old one at its address.

use std::collections::BTreeSet;

use crate::consensus::Membership;
use crate::net::wire::Status;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// A lone agent has taken another name, which others must know before they join it.
    Rename(u64, String),
    AddLearner(u64, String),
    DropLearner(u64),
    SetVoters(BTreeSet<u64>),
    /// The voters agree on a list, and these agents on it are not ready.
    Await(Vec<String>),
}

/// The peers that a majority of the voters list.
pub fn agreed<'a>(membership: &Membership, answers: &'a [Status]) -> Option<&'a BTreeSet<String>> {
    let voters: BTreeSet<_> = membership.voter_ids().collect();
    let lists = answers.iter().filter(|status| voters.contains(&status.node)).map(|status| &status.listed);
    lists.clone().find(|list| 2 * lists.clone().filter(|other| other == list).count() > voters.len())
}

/// `answers` starts with the leader's own.
pub fn next_step(
    membership: &Membership,
    group: &str,
    answers: &[Status],
    caught_up: &BTreeSet<u64>,
) -> Option<Step> {
    let voters = match &membership.get_joint_config()[..] {
        [voters] => voters,
        joint => return joint.last().cloned().map(Step::SetVoters),
    };
    let name = |id: &u64| membership.get_node(id);
    let misnamed = |status: &Status| name(&status.node).is_some_and(|known| *known != status.name);
    if let Some(own) = answers.first().filter(|own| misnamed(own)) {
        return Some(Step::Rename(own.node, own.name.clone()));
    }
    // Any other that is misnamed runs on a copy of a member's disk.
    let ours = answers.iter().filter(|status| status.group.as_deref().is_none_or(|its| its == group));
    let ours: Vec<_> = ours.filter(|status| !misnamed(status)).cloned().collect();

    let seats: BTreeSet<_> = voters.iter().filter_map(name).cloned().collect();
    let wanted = agreed(membership, &ours);
    let invited = |status: &&Status| wanted == Some(&status.listed) && status.listed.contains(&status.name);
    let mut welcome = ours.iter().filter(|status| seats.contains(&status.name) || invited(status));
    let admission = welcome.find_map(|status| {
        let node = status.node;
        let superseded = |id: &u64| *id != node && name(id) == Some(&status.name);
        if let Some(learner) = membership.learner_ids().find(superseded) {
            Some(Step::DropLearner(learner))
        } else if name(&node).is_none() {
            Some(Step::AddLearner(node, status.name.clone()))
        } else if voters.iter().any(superseded) && caught_up.contains(&node) {
            Some(Step::SetVoters(voters.iter().copied().filter(|id| !superseded(id)).chain([node]).collect()))
        } else {
            None
        }
    });
    if admission.is_some() {
        return admission;
    }

    let wanted = wanted?;
    let unwanted = |id: &u64| name(id).is_some_and(|name| !seats.contains(name) && !wanted.contains(name));
    if let Some(learner) = membership.learner_ids().find(unwanted) {
        return Some(Step::DropLearner(learner));
    }
    if *wanted == seats {
        return None;
    }
    let ready: Vec<_> = ours.iter().filter(invited).filter(|it| caught_up.contains(&it.node)).collect();
    let missing = wanted.iter().filter(|name| !ready.iter().any(|status| status.name == **name));
    Some(match missing.cloned().collect::<Vec<_>>() {
        missing if missing.is_empty() => Step::SetVoters(ready.iter().map(|status| status.node).collect()),
        missing => Step::Await(missing),
    })
}
