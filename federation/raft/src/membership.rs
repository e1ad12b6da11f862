//! Keeps asking the other agents who they are. A leader carries out what [`crate::plan`] makes of the answers,
//! and any agent may learn from them that it is [retired](crate::retirement).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use openraft::ChangeMembers;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::consensus::Metrics;
use crate::net::wire::Status;
use crate::node::Node;
use crate::plan::{Step, agreed, next_step};
use crate::{Role, Standing, retirement};

/// Between looks while a change is under way, and otherwise.
const PAUSE: Duration = Duration::from_millis(200);
const REST: Duration = Duration::from_millis(800);
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run(node: Arc<Node>, mut standing: watch::Receiver<Standing>) {
    let mut awaited = Vec::new();
    // A follower is a member by its leader's word, and a lone leader has nobody to ask.
    let due = |now: &Standing| match now.role {
        Role::Leading => now.members.len() > 1 || node.listed.len() > 1,
        Role::Following(_) => false,
        Role::NoLeader => true,
    };
    while standing.wait_for(due).await.is_ok() {
        let mut step = None;
        let own = node.status();
        if let Some(group) = &own.group {
            let mut answers = ask(&node, own.members.union(&own.listed)).await;
            if let Some(retirement) = retirement::judge(&own, &answers) {
                return retirement::retire(&node, retirement).await;
            }
            if own.leading {
                answers.insert(0, own.clone());
                step = look(&node, group, &own, answers).await;
            }
        }
        let busy = step.is_some();
        match step {
            Some(Step::Await(agents)) if agents == awaited => {}
            Some(step) => take(&node, step, &mut awaited).await,
            None => awaited.clear(),
        }
        sleep(PAUSE).await;
        if !busy {
            tokio::select! {
                biased;
                _ = standing.changed() => {}
                () = node.peers.stranger.notified() => {}
                () = sleep(REST) => {}
            }
        }
    }
}

/// The answers of those other agents that give one.
async fn ask(node: &Node, agents: impl Iterator<Item = &String>) -> Vec<Status> {
    let own = node.identity.name();
    let others: Vec<_> = agents.filter(|agent| **agent != own).collect();
    let answers = node.peers.survey(others.into_iter()).await;
    answers.into_iter().filter_map(|(_, status)| status.ok()).collect()
}

async fn look(node: &Node, group: &str, own: &Status, mut answers: Vec<Status>) -> Option<Step> {
    // The other voters can agree on agents that the leader's own list lacks.
    let wanted = agreed(node.metrics().membership_config.membership(), &answers).cloned().unwrap_or_default();
    answers.extend(ask(node, (&(&wanted - &own.members) - &own.listed).iter()).await);

    let Metrics { id, membership_config, replication, .. } = node.metrics();
    // A node that holds the latest membership entry has all that came before it joined.
    let caught_up = replication?.into_iter().filter(|(_, matched)| matched >= membership_config.log_id());
    let caught_up: BTreeSet<_> = caught_up.map(|(id, _)| id).chain([id]).collect();
    next_step(membership_config.membership(), group, &answers, &caught_up)
}

async fn take(node: &Node, step: Step, awaited: &mut Vec<String>) {
    let stored = node.metrics().membership_config;
    let name = |id: &u64| stored.get_node(id).map_or("", String::as_str);
    let (change, done) = match step {
        Step::Await(agents) => {
            tracing::info!(
                "the group's voters change once every listed peer is up, lists the same peers and has caught \
                 up; waiting for {}",
                agents.join(", ")
            );
            *awaited = agents;
            return;
        }
        Step::Rename(id, new) => {
            let done = format!("the group now knows agent {} as {new}", name(&id));
            (ChangeMembers::SetNodes(BTreeMap::from([(id, new)])), done)
        }
        Step::AddLearner(id, name) => {
            let done = format!("agent {name} has joined as a new node, and is catching up");
            (ChangeMembers::AddNodes(BTreeMap::from([(id, name)])), done)
        }
        Step::DropLearner(id) => {
            let done = format!("node {id:016x} of agent {} has left before it had a vote", name(&id));
            (ChangeMembers::RemoveNodes([id].into()), done)
        }
        Step::SetVoters(ids) => {
            let names: BTreeSet<_> = ids.iter().map(name).collect();
            let done = format!("the group's voters are now [{}]", Vec::from_iter(names).join(", "));
            (ChangeMembers::ReplaceAllVoters(ids), done)
        }
    };
    match timeout(STEP_TIMEOUT, node.raft.change_membership(change, false)).await {
        Ok(Ok(_)) => tracing::info!("{done}"),
        Ok(Err(error)) => tracing::warn!("change the group's members: {error}"),
        Err(_) => tracing::warn!("change the group's members: no quorum confirmed it in time"),
    }
}
