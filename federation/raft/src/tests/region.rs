//! Several agents in one process, each with a folder of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use hansa_host::tls::Mutual;
use hansa_host::{Host, RegionToken};
use hansa_storage::Store;
use tempfile::TempDir;
use tokio::time::{Instant, timeout};

use super::loopback::Loopback;
use super::{DEADLINE, put, role, sqlite, until, value};
use crate::{Command, Config, Error, Group, Retirement, Role, Transport};

pub struct Region {
    pub names: Vec<String>,
    /// What agents that start from now on list as their peers.
    listed: Vec<String>,
    pub network: Loopback,
    pub running: BTreeMap<usize, Group>,
    pub folders: Vec<TempDir>,
    tls: Mutual,
}

pub fn new_token() -> Mutual {
    Mutual::new(&[RegionToken::generate(&Host::real(), "eu-west", [0; 32])]).unwrap()
}

impl Region {
    /// With no agent running yet.
    pub fn new(size: usize) -> Self {
        let names: Vec<_> = (0..size).map(|agent| format!("agent-{agent}.test:7402")).collect();
        Self {
            listed: names.clone(),
            names,
            network: Loopback::default(),
            running: BTreeMap::new(),
            folders: (0..size).map(|_| TempDir::new().unwrap()).collect(),
            tls: new_token(),
        }
    }

    /// With every agent running, and holding the key `founded`.
    pub async fn founded(size: usize) -> Self {
        let mut region = Self::new(size);
        for agent in 0..size {
            region.start(agent).await;
        }
        region.spread("founded", "yes").await;
        region
    }

    pub fn list(&mut self, agents: &[usize]) {
        self.listed = agents.iter().map(|agent| self.names[*agent].clone()).collect();
    }

    /// Starts or restarts these agents in turn.
    pub async fn roll(&mut self, agents: &[usize]) {
        for &agent in agents {
            if self.running.contains_key(&agent) {
                self.stop(agent).await;
            }
            self.start(agent).await;
        }
    }

    /// Waits until the agent has stopped of itself, and says why.
    pub async fn retired(&mut self, agent: usize) -> Retirement {
        let stopped = timeout(DEADLINE, self.running[&agent].stopped()).await.expect("it still runs");
        self.stop(agent).await;
        match stopped {
            Error::Retired(retirement) => retirement,
            other => panic!("{other}"),
        }
    }

    pub fn config(&self, agent: usize) -> Config {
        let name = self.names[agent].clone();
        let transport = Some(Transport { listen: name.clone(), tls: self.tls.clone() });
        Config { name, peers: self.listed.clone(), transport, snapshot_every: 8 }
    }

    pub async fn start(&mut self, agent: usize) {
        let store = sqlite(self.folders[agent].path()).await;
        self.start_with(agent, self.config(agent), store).await.unwrap();
    }

    pub async fn start_with(
        &mut self,
        agent: usize,
        config: Config,
        store: Arc<dyn Store>,
    ) -> Result<(), Error> {
        let group = Group::start(config, self.network.host(&self.names[agent]), store).await?;
        self.running.insert(agent, group);
        Ok(())
    }

    /// A clone of the handle outlives the shutdown, which must release the store and the address all the same.
    pub async fn stop(&mut self, agent: usize) -> Group {
        let group = self.running.remove(&agent).unwrap();
        group.shutdown().await;
        group
    }

    pub async fn wipe(&mut self, agent: usize) {
        self.stop(agent).await;
        self.folders[agent] = TempDir::new().unwrap();
    }

    pub async fn leader(&self) -> usize {
        let leading = || self.running.iter().find(|(_, group)| role(group) == Role::Leading);
        until("an agent leads", || leading().map(|(agent, _)| *agent)).await
    }

    pub async fn follower(&self) -> usize {
        let leader = self.leader().await;
        self.running.keys().copied().rfind(|agent| *agent != leader).unwrap()
    }

    /// Proposes until a leader gives a verdict: on a loaded machine, leadership can move at any time.
    pub async fn propose(&self, command: Command) -> Result<(), Error> {
        let deadline = Instant::now() + DEADLINE;
        loop {
            match self.running[&self.leader().await].propose(command.clone()).await {
                Err(Error::NotLeader | Error::Timeout) if Instant::now() < deadline => {
                    tokio::task::yield_now().await;
                }
                verdict => return verdict,
            }
        }
    }

    /// Writes a value, and waits until every running agent has it.
    pub async fn spread(&self, key: &str, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        self.propose(put(key, bytes.clone())).await.unwrap();
        let has = |group| value(group, key).as_ref() == Some(&bytes);
        until(&format!("every agent has {key}"), || self.running.values().all(has).then_some(())).await;
    }

    /// Waits until the running agents have committed a membership of exactly their own nodes.
    pub async fn whole(&self) {
        let nodes: BTreeMap<_, _> = self
            .running
            .iter()
            .map(|(agent, group)| (group.node.identity.node(), &self.names[*agent]))
            .collect();
        let settled = |group: &Group| {
            let stored = group.node.metrics().committed_membership_config;
            let named = stored.nodes().map(|(node, name)| (*node, name)).eq(nodes.clone());
            named && *stored.get_joint_config() == [nodes.keys().copied().collect()]
        };
        until("every agent is a voter", || self.running.values().all(settled).then_some(())).await;
    }

    /// The id that all running agents agree on.
    pub fn id(&self) -> String {
        let ids = self.running.values().map(|group| group.state().borrow().group().unwrap().to_owned());
        let mut ids: Vec<_> = ids.collect();
        ids.dedup();
        assert_eq!(ids.len(), 1, "{ids:?}");
        ids.remove(0)
    }
}
