//! Founds a new group from the disk of one survivor, when the old group has lost its quorum for good.
//!
//! It is one write, so a crash leaves either the old group's store or the new one's.

use std::collections::BTreeSet;
use std::sync::Arc;

use hansa_host::Host;
use hansa_storage::Store;

use crate::consensus::{Membership, seeded};
use crate::disk::Disk;
use crate::net::Peers;
use crate::net::wire::Status;
use crate::tasks::Tasks;
use crate::{Config, Error, lineage};

/// What [`recover`] did.
#[derive(Debug)]
pub struct Recovery {
    pub group: String,
    pub predecessor: String,
    /// The last of the old group's log entries that the survivor had. Any later ones are lost.
    pub kept: u64,
    /// The old group's other agents, sorted.
    pub others: Vec<String>,
}

/// Makes the stopped agent's store the only member of a new group. If it fails, nothing has changed.
pub async fn recover(config: Config, host: Host, store: Arc<dyn Store>) -> Result<Recovery, Error> {
    config.check()?;
    let tasks = Tasks::new(host.clone());
    let recovery = seeded(&host, Box::pin(refound(config, &host, store, &tasks))).await;
    tasks.shutdown().await;
    recovery
}

async fn refound(
    config: Config,
    host: &Host,
    store: Arc<dyn Store>,
    tasks: &Tasks,
) -> Result<Recovery, Error> {
    let mut disk = Disk::open(store, &config.name, host, tasks).await?;
    let membership = disk.membership().await?;
    let (node, name) = (disk.identity.node(), disk.identity.name());
    let refuse = |why: &str| Err(Error::Config(why.into()));
    let Some(old) = disk.identity.group().filter(|_| membership.nodes().next().is_some()) else {
        return refuse("this agent is empty; recover from one that was in the group");
    };
    if membership.voter_ids().eq([node]) {
        return refuse("this agent is its group's only voter, and needs no recovery; start it");
    }
    if name != config.name {
        return Err(Error::OtherAgent { stored: name, configured: config.name });
    }

    let members = membership.nodes().map(|(_, name)| name.clone());
    let others: BTreeSet<_> = members.filter(|other| *other != name).collect();
    let asked: BTreeSet<_> = others.iter().chain(&config.peers).filter(|other| **other != name).collect();
    let peers = Peers::new(host.clone(), config.transport.map(|transport| transport.tls), tasks.clone());
    let answers = peers.survey(asked.into_iter()).await;
    let answers: Vec<_> = answers.into_iter().filter_map(|(_, status)| status.ok()).collect();
    if let Some(obstacle) = obstacle(&membership, &old, node, &answers) {
        return refuse(&obstacle);
    }

    let group = host.random_id();
    let kept = disk.refound(&lineage::extend(&old, &group), host.random_u64()).await;
    let kept = kept.map_err(|e| Error::Stopped(e.to_string()))?;
    Ok(Recovery { group, predecessor: lineage::id(&old).into(), kept, others: others.into_iter().collect() })
}

/// Why the node `own` must not found a group in place of `group`, if it must not.
pub(crate) fn obstacle(membership: &Membership, group: &str, own: u64, answers: &[Status]) -> Option<String> {
    for Status { name, group: its, .. } in answers {
        if let Some(its) = its.as_deref().filter(|its| lineage::succeeds(its, group)) {
            return Some(format!(
                "{name} has been recovered already, as group {}; to join it, empty this agent's data folder \
                 and start the agent",
                lineage::id(its)
            ));
        }
    }
    let fellows: Vec<_> = answers.iter().filter(|status| status.group.as_deref() == Some(group)).collect();
    let present: BTreeSet<_> = fellows.iter().map(|status| status.node).chain([own]).collect();
    let majority = |voters: &BTreeSet<u64>| 2 * voters.intersection(&present).count() > voters.len();
    let alive = membership.get_joint_config().iter().all(majority) || fellows.iter().any(|it| it.leading);
    alive.then(|| {
        let names: Vec<_> = fellows.iter().map(|status| status.name.as_str()).collect();
        format!(
            "enough of the group answers for a quorum ({}), so it needs no recovery; start this agent",
            names.join(", ")
        )
    })
}
