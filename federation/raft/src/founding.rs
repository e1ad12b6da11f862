//! How a group comes to be: the first listed peer founds it, once every other answers as empty and
//! lists the same peers.
//!
//! The founder's first log entry is the point of no return. Before it is durable the founder is still empty
//! and starts over; after it, an ordinary election finishes the job. A founder that comes back with an empty
//! disk finds a peer that is not empty, and waits to be taken in like any other.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hansa_host::Backoff;
use tokio::time::sleep;

use crate::net::wire::Status;
use crate::node::Node;

const RETRY: Backoff = Backoff::new(Duration::from_millis(25), Duration::from_millis(250));

/// Ends once the node is in a group.
pub async fn run(node: Arc<Node>) {
    let name = node.identity.name();
    let Some((founder, others)) = node.listed.split_first().filter(|_| node.is_empty()) else { return };
    if *founder != name {
        tracing::info!("this agent is empty, and waits for {founder} to found a group or a leader to add it");
        return;
    }
    let (mut retry, mut logged) = (RETRY, Vec::new());
    while node.is_empty() {
        match founders(&node.listed, node.peers.survey(others.iter()).await) {
            Ok(mut nodes) => {
                nodes.insert(node.identity.node(), name);
                if let Err(error) = found(&node, nodes).await {
                    node.tasks.stop(format!("found a group: {error}"));
                }
                return;
            }
            Err(obstacle) if logged.contains(&obstacle) => {}
            Err(obstacle) => {
                tracing::info!("{obstacle}");
                logged.push(obstacle);
            }
        }
        sleep(retry.next(&node.host)).await;
    }
}

/// The other nodes of the new group, or what stands in its way.
fn founders(
    listed: &[String],
    answers: Vec<(String, io::Result<Status>)>,
) -> Result<BTreeMap<u64, String>, String> {
    let (mut nodes, mut missing) = (BTreeMap::new(), Vec::new());
    for (peer, answer) in answers {
        match answer {
            Ok(Status { group: Some(group), .. }) => {
                return Err(format!(
                    "{peer} is in group {group}; this agent is empty, and waits to be added"
                ));
            }
            Ok(Status { founds: true, .. }) => {
                return Err(format!(
                    "{peer} also lists itself first; give every agent the peers in one order"
                ));
            }
            Ok(status) if status.listed != BTreeSet::from_iter(listed.iter().cloned()) => {
                return Err(format!("{peer} lists other peers; give every agent the same"));
            }
            Ok(Status { node, .. }) => drop(nodes.insert(node, peer)),
            Err(error) => missing.push(format!("{peer} ({error})")),
        }
    }
    match missing.is_empty() {
        true => Ok(nodes),
        false => {
            Err(format!("a group is founded once every peer answers; waiting for {}", missing.join(", ")))
        }
    }
}

async fn found(node: &Node, nodes: BTreeMap<u64, String>) -> io::Result<()> {
    let Some(_vacancy) = node.vacancy().await else { return Ok(()) };
    let group = node.host.random_id();
    node.identity.join(&group).await?;
    node.raft.initialize(nodes).await.map_err(io::Error::other)?;
    tracing::info!("founded group {group} of {}", node.listed.join(", "));
    Ok(())
}
