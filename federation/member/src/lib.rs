//! The region agent.
//!
//! The leader's uplink commits what the hub sends to the region's Raft group. From there on the hub plays no
//! part: on every agent, one reconciler for each cluster reads the agent's own durable copy and carries it
//! out through a driver, as far as the fence allows. What they see goes on a board, from which the agent
//! answers look-ups and the uplink reports.

mod board;
mod fence;
mod layout;
mod ledger;
mod reconciler;
mod uplink;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hansa_drivers::Driver;
use hansa_host::tls::Connector;
use hansa_host::{Host, RegionToken};
use hansa_model::digest::Digest;
use hansa_model::endpoint::Endpoint;
use hansa_model::name::QualifiedName;
use hansa_model::status::{AgentRole, AgentStatus};
use hansa_raft::{Group, Role};
use tokio_util::sync::CancellationToken;

pub use ledger::ledger;
pub use uplink::HubAddress;

use crate::board::Board;
use crate::reconciler::Reconciler;

/// Who an agent is, and how it reaches the hub.
pub struct Settings {
    pub region: String,
    /// As in its Raft group.
    pub name: String,
    pub hub: HubAddress,
    /// Used if the hub's address asks for TLS.
    pub hub_tls: Connector,
    /// The first is presented to the hub.
    pub tokens: Vec<RegionToken>,
}

/// A handle to a running agent.
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

struct Shared {
    settings: Settings,
    host: Host,
    group: Group,
    board: Board,
    linked: AtomicBool,
    stopping: CancellationToken,
}

impl Agent {
    /// Starts from what is on disk, and waits for neither the hub, its peers nor its clusters.
    pub fn start(
        settings: Settings,
        host: Host,
        group: Group,
        drivers: BTreeMap<String, Arc<dyn Driver>>,
    ) -> Result<Self, String> {
        let feed = layout::feed(&group.state().borrow())?;
        if let Some(other) = feed.value.region.filter(|region| *region != settings.region) {
            return Err(format!("it holds the state of region {other}, not {}", settings.region));
        }
        let board = Board::new(&settings.region, &drivers);
        let shared = Arc::new(Shared {
            settings,
            host,
            group,
            board,
            linked: false.into(),
            stopping: Default::default(),
        });
        for (cluster, driver) in drivers {
            let (keeper, permits) = fence::keeper(shared.clone(), cluster.clone(), driver.clone());
            shared.spawn(keeper.run());
            shared.spawn(Reconciler::new(shared.clone(), cluster, driver, permits).run());
        }
        shared.spawn(uplink::run(shared.clone()));
        Ok(Self(shared))
    }

    /// Ends the agent's tasks. Its workloads go on.
    pub fn stop(&self) {
        self.0.stopping.cancel();
    }

    /// Resolves after [`stop`](Self::stop), or if one of the agent's tasks has died.
    pub async fn stopped(&self) {
        self.0.stopping.cancelled().await;
    }

    /// Whether `bearer` is one of this region's tokens, or the credential derived from one.
    pub fn admits(&self, bearer: &str) -> bool {
        // Comparing hashes takes the same time however much of a guess is right.
        let mut known = self.0.settings.tokens.iter().flat_map(|token| [token.reveal(), token.credential()]);
        known.any(|known| Digest::of(known) == Digest::of(bearer))
    }

    /// The replicas of a service in this region, or `None` if no template here exposes it.
    pub fn endpoints(&self, service: &QualifiedName) -> Option<Vec<Endpoint>> {
        self.0.board.endpoints(service)
    }

    pub fn status(&self) -> AgentStatus {
        let standing = self.0.group.standing().borrow().clone();
        AgentStatus {
            region: self.0.settings.region.clone(),
            agent: self.0.settings.name.clone(),
            role: match standing.role {
                Role::Leading => AgentRole::Leader,
                Role::Following(_) => AgentRole::Follower,
                Role::NoLeader => AgentRole::NoLeader,
            },
            agents: standing.members,
            linked: self.0.linked.load(Ordering::Relaxed),
            templates: self.0.board.templates(),
        }
    }
}

impl Shared {
    /// An agent that has lost one of its tasks stops, so that it is restarted whole.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        tokio::spawn(async move {
            let _guard = stopping.clone().drop_guard();
            stopping.run_until_cancelled(task).await
        });
    }

    fn state(&self) -> hansa_raft::State {
        self.group.state().borrow().clone()
    }

    fn leading(&self) -> bool {
        self.group.standing().borrow().role == Role::Leading
    }
}
