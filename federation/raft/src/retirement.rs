//! How an agent learns that its region has gone on without it. It then stops, and its store never starts again.
//!
//! Only another agent's word retires one, never silence.

use serde::{Deserialize, Serialize};

use crate::lineage;
use crate::net::wire::Status;
use crate::node::Node;

/// Why an agent has no more part in its region.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Retirement {
    #[error("this agent has been removed from its region; to add it again, empty its data folder")]
    Removed,
    #[error(
        "this agent's group has been replaced by group {group}, which was recovered from it; \
         to join that, empty this agent's data folder and start it again"
    )]
    Superseded { group: String },
}

/// `own` is from before the answers were asked for.
pub(crate) fn judge(own: &Status, answers: &[Status]) -> Option<Retirement> {
    let group = own.group.as_deref()?;
    answers.iter().find_map(|other| {
        let its = other.group.as_deref()?;
        if lineage::succeeds(its, group) {
            return Some(Retirement::Superseded { group: lineage::id(its).into() });
        }
        // Only a leader's membership is current. One that lists this agent may be about to add it.
        let known = other.members.contains(&own.name) || other.listed.contains(&own.name);
        (its == group && other.leading && !known).then_some(Retirement::Removed)
    })
}

pub(crate) async fn retire(node: &Node, retirement: Retirement) {
    // A store that fails has stopped the group already, and the agent is told again when it next starts.
    node.identity.retire(retirement.clone()).await.ok();
    node.tasks.stop(retirement);
}
