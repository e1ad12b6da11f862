//! The demo's eyes: it finds replicas as any client in a region would, at that region's agents.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hansa_model::document::DEFAULT_NAMESPACE;
use hansa_model::endpoint::Endpoint;
use hansa_model::status::{AgentStatus, AssignmentStatus};
use tokio::time::timeout;

use crate::client::{Client, found, read_token};
use crate::commands::hello::Greeting;
use crate::local::Region;
use crate::output::rows;
use crate::target::{Kind, Target};

pub const SERVICE: &str = "hello";

/// A look-up or request that takes longer has failed.
const PATIENCE: Duration = Duration::from_secs(5);

/// One region, seen from inside.
#[derive(Clone)]
pub struct Lookout {
    pub region: String,
    pub agents: Vec<Client>,
    token: String,
    http: reqwest::Client,
}

impl Lookout {
    pub fn new(region: &Region) -> Result<Self> {
        // Each request makes its own connection, so none is spared a replica that has stopped listening.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
        Ok(Self {
            region: region.site.region.clone(),
            agents: region.agents.iter().map(|agent| agent.api.clone()).collect(),
            token: read_token(&region.token_file)?,
            http: http.timeout(PATIENCE).build()?,
        })
    }

    /// The addresses of the ready replicas that one agent lists.
    pub async fn ready(&self, agent: &Client) -> Result<Vec<String>> {
        let service = Target::named(Kind::Endpoint, DEFAULT_NAMESPACE, SERVICE);
        let listed =
            timeout(PATIENCE, agent.list::<Endpoint>(&service, None)).await.context("a look-up timed out")?;
        Ok(found(listed)?.iter().flatten().filter(|endpoint| endpoint.ready).map(rows::address).collect())
    }

    pub async fn ask(&self, address: &str) -> Result<Greeting> {
        Ok(self.http.get(format!("http://{address}/")).send().await?.error_for_status()?.json().await?)
    }

    /// The replicas' process ids by address, if every agent lists the same `wanted` and all say `message`.
    pub async fn replicas(&self, wanted: usize, message: &str) -> Result<BTreeMap<String, u32>> {
        let mut replicas = BTreeMap::new();
        for agent in &self.agents {
            let ready = self.ready(agent).await?;
            ensure!(ready.len() == wanted, "{} lists {} ready replicas", agent.server(), ready.len());
            for address in ready {
                let greeting = self.ask(&address).await?;
                ensure!(greeting.message == message, "the replica at {address} says {:?}", greeting.message);
                replicas.insert(address, greeting.pid);
            }
        }
        ensure!(replicas.len() == wanted, "the agents of {} list different replicas", self.region);
        Ok(replicas)
    }

    /// What all of the agents say that they have been assigned.
    pub async fn assignments(&self) -> Result<Vec<AssignmentStatus>> {
        let mut all = Vec::new();
        for agent in &self.agents {
            let status: AgentStatus = agent.bearing(self.token.clone()).get("/v1/status").await?;
            all.extend(status.templates.into_values().flatten());
        }
        Ok(all)
    }
}
