//! The leader's care for an agent that lost its disk: the new node at its address becomes a learner, catches
//! up, and takes the old node's vote.
//!
//! Each step is chosen from the membership and the peers' answers alone, so a new leader carries on wherever
//! the last one stopped. Silence removes nobody.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use openraft::ChangeMembers;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::consensus::{Membership, Metrics};
use crate::net::wire::Status;
use crate::node::Node;
use crate::{Role, Standing};

const PAUSE: Duration = Duration::from_millis(200);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    AddLearner(u64, String),
    DropLearner(u64),
    SetVoters(BTreeSet<u64>),
}

pub async fn run(node: Arc<Node>, mut standing: watch::Receiver<Standing>) {
    while standing.wait_for(|now| now.role == Role::Leading).await.is_ok() {
        let metrics = node.metrics();
        let membership = metrics.membership_config.membership();
        if membership.get_joint_config().len() == 1 && membership.learner_ids().next().is_none() {
            tokio::select! {
                biased;
                _ = standing.changed() => continue,
                () = node.peers.stranger.notified() => {}
            }
        }
        if let Some(step) = look(&node).await {
            take(&node, step).await;
        }
        sleep(PAUSE).await;
    }
}

async fn look(node: &Node) -> Option<Step> {
    let Metrics { id, membership_config, replication, .. } = node.metrics();
    let membership = membership_config.membership();
    let others: BTreeSet<_> =
        membership.nodes().filter(|(other, _)| **other != id).map(|(_, name)| name).collect();
    let answers = node.peers.survey(others.into_iter()).await;
    let answers: Vec<_> = answers.into_iter().filter_map(|(_, status)| status.ok()).collect();
    // A node that holds the latest membership entry has all that came before it joined.
    let caught_up = replication?.into_iter().filter(|(_, matched)| matched >= membership_config.log_id());
    next_step(membership, &node.identity.group()?, &answers, &caught_up.map(|(id, _)| id).collect())
}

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
    let mut ours = answers.iter().filter(|status| status.group.as_deref().is_none_or(|its| its == group));
    ours.find_map(|Status { name, node, .. }| {
        let superseded = |id: &u64| id != node && membership.get_node(id) == Some(name);
        if let Some(learner) = membership.learner_ids().find(superseded) {
            Some(Step::DropLearner(learner))
        } else if membership.get_node(node).is_none() {
            Some(Step::AddLearner(*node, name.clone()))
        } else if !voters.contains(node) && caught_up.contains(node) {
            Some(Step::SetVoters(
                voters.iter().copied().filter(|id| !superseded(id)).chain([*node]).collect(),
            ))
        } else {
            None
        }
    })
}

async fn take(node: &Node, step: Step) {
    let (change, done) = match step {
        Step::AddLearner(id, name) => {
            let done = format!("agent {name} is back as a new node, and is catching up");
            (ChangeMembers::AddNodes(BTreeMap::from([(id, name)])), done)
        }
        Step::DropLearner(id) => {
            (ChangeMembers::RemoveNodes([id].into()), format!("node {id:016x} was gone before it caught up"))
        }
        Step::SetVoters(ids) => {
            (ChangeMembers::ReplaceAllVoters(ids), "the new node has replaced the old one as a voter".into())
        }
    };
    match timeout(STEP_TIMEOUT, node.raft.change_membership(change, false)).await {
        Ok(Ok(_)) => tracing::info!("{done}"),
        Ok(Err(error)) => tracing::warn!("change the group's members: {error}"),
        Err(_) => tracing::warn!("change the group's members: no quorum confirmed it in time"),
    }
}
