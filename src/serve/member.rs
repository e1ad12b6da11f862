//! `hansa member`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Error, Result, bail, ensure};
use hansa_drivers::Driver;
use hansa_host::tls::{Connector, Mutual};
use hansa_host::{Host, RegionToken, files};
use hansa_kubernetes::KubernetesDriver;
use hansa_member::{Agent, HubAddress, Settings};
use hansa_model::config::{MemberConfig, SYSTEM_CA};
use hansa_model::invalid::{At, Invalid};
use hansa_process::ProcessDriver;
use hansa_raft::{Group, Transport};
use hansa_storage::SqliteStore;

use super::{certificate_names, listen, read_tokens, url, wants_tls};

/// The folder under `dataDir` that has one for each process cluster.
const PROCESSES: &str = "processes";

/// The agent's flags.
#[derive(clap::Args)]
pub struct Args {
    /// The agent's member.yaml
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Stop the process replicas that a stopped agent has left running, and exit
    #[arg(long)]
    stop_replicas: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let (config, hub) = read_config(&args.config)?;
    if args.stop_replicas {
        return stop_replicas(&config.data_dir.join(PROCESSES)).await;
    }
    let signal = crate::signals::stop()?;
    let host = Host::real();
    let tokens = region_tokens(&config)?;
    let hub_tls = match config.hub_ca.as_deref() {
        Some(ca) if ca == Path::new(SYSTEM_CA) => Connector::system(),
        Some(ca) => Connector::from_file(ca),
        None => Connector::pinned(tokens.iter().map(|token| token.hub_ca).collect()),
    }?;
    if !hub.uses_tls()
        && hub.host() != "localhost"
        && !hub.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    {
        tracing::warn!(%hub, "the link is not encrypted; give the hub an https URL");
    }

    // Whatever can be refused comes before the disk is touched.
    let mut drivers = kubernetes_drivers(&config).await?;
    let (listener, address) = listen(&host, &config.listen).await?;
    let dir = &config.data_dir;
    files::create_private_dir(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let group = start_group(&config, &host, &tokens).await?;
    drivers.extend(process_drivers(&config, &group).await?);

    let mut tls = None;
    if let Some(token) = tokens.first().filter(|_| wants_tls(config.tls, address)) {
        let authority = token.authority()?;
        fs::write(dir.join("ca.crt"), authority.certificate_pem())
            .with_context(|| format!("cannot write to {}", dir.display()))?;
        tls = Some(
            authority
                .issue(&certificate_names(address, config.advertised_host().map(String::from)))?
                .acceptor()?,
        );
    }
    let settings =
        Settings { region: config.region.clone(), name: config.agent_name().into(), hub, hub_tls, tokens };
    let agent = Agent::start(settings, host, group.clone(), drivers).map_err(Error::msg);
    let agent = agent.with_context(|| format!("cannot start from {}", dir.display()))?;
    tracing::info!(
        region = config.region,
        agent = config.agent_name(),
        url = url(tls.is_some(), address),
        "the agent is serving"
    );

    let mut ended = Ok(());
    let stop = async {
        ended = tokio::select! {
            () = signal => Ok(()),
            error = group.stopped() => Err(Error::new(error).context("the agent's Raft node has failed")),
            () = agent.stopped() => Err(Error::msg("one of the agent's tasks has died")),
        };
        agent.stop();
    };
    hansa_api::serve(hansa_api::agent::router(agent.clone()), listener, tls, stop).await?;
    group.shutdown().await;
    ended
}

fn read_config(path: &Path) -> Result<(MemberConfig, HubAddress)> {
    let origin = path.display().to_string();
    let bytes = fs::read(path).with_context(|| format!("cannot read {origin}"))?;
    let file = std::path::absolute(path)?;
    let value = hansa_gitops::value(&origin, &bytes)?;
    let check = || -> Result<_, Invalid> {
        let config =
            MemberConfig::from_value(value, file.parent().unwrap_or(&file), &|name| env::var(name).ok())?;
        let hub = config.hub.parse::<HubAddress>().at("hub")?;
        Ok((config, hub))
    };
    Ok(check().map_err(|invalid| hansa_gitops::locate(&origin, &bytes, invalid))?)
}

fn region_tokens(config: &MemberConfig) -> Result<Vec<RegionToken>> {
    let (file, region) = (config.token_file.display(), &config.region);
    let issue = || format!("`hansa region token {region} --out {file}` issues one");
    let lines = read_tokens(&config.token_file)
        .with_context(|| format!("the agent needs its region's token; {}", issue()))?;
    ensure!(!lines.is_empty(), "{file} holds no token; {}", issue());
    let parse = |(line, text): (usize, String)| match text.parse::<RegionToken>() {
        Ok(token) if token.region == *region => Ok(token),
        Ok(token) => {
            bail!("{file}:{line}: the token is for region {:?}, and this agent is in {region}", token.region)
        }
        Err(error) => bail!("{file}:{line}: {error}"),
    };
    lines.into_iter().map(parse).collect()
}

async fn start_group(config: &MemberConfig, host: &Host, tokens: &[RegionToken]) -> Result<Group> {
    let name = config.agent_name().to_owned();
    let (peers, transport) = match &config.raft {
        Some(raft) => {
            (raft.peers.clone(), Some(Transport { listen: raft.listen.clone(), tls: Mutual::new(tokens)? }))
        }
        None => (vec![name.clone()], None),
    };
    let raft =
        hansa_raft::Config { name, peers, transport, snapshot_every: hansa_raft::DEFAULT_SNAPSHOT_EVERY };
    let store = SqliteStore::open(&config.data_dir.join("agent.db")).await?;
    let group = Group::start(raft, host.clone(), Arc::new(store)).await;
    group.with_context(|| format!("cannot start from {}", config.data_dir.display()))
}

type Drivers = BTreeMap<String, Arc<dyn Driver>>;

async fn kubernetes_drivers(config: &MemberConfig) -> Result<Drivers> {
    let mut drivers = Drivers::new();
    for cluster in &config.clusters {
        let Some(kubernetes) = cluster.kubernetes.clone() else { continue };
        let driver = KubernetesDriver::start(kubernetes).await.map_err(Error::msg);
        drivers.insert(
            cluster.name.clone(),
            Arc::new(driver.with_context(|| format!("cluster {}", cluster.name))?),
        );
    }
    Ok(drivers)
}

async fn process_drivers(config: &MemberConfig, group: &Group) -> Result<Drivers> {
    let mut drivers = Drivers::new();
    for name in
        config.clusters.iter().filter(|cluster| cluster.process.is_some()).map(|cluster| &cluster.name)
    {
        let host = config.advertised_host().context("process replicas need `advertise`")?.into();
        let settings = hansa_process::Settings { dir: config.data_dir.join(PROCESSES).join(name), host };
        let driver =
            ProcessDriver::start(settings, hansa_member::ledger(group, config.agent_name(), name)).await;
        drivers.insert(name.clone(), Arc::new(driver.with_context(|| format!("cluster {name}"))?));
    }
    Ok(drivers)
}

/// Goes by what is on disk, so a cluster that has left the configuration is stopped too.
async fn stop_replicas(dir: &Path) -> Result<()> {
    let mut stopped = 0;
    if dir.exists() {
        for cluster in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
            stopped += hansa_process::stop_all(&cluster?.path()).await?;
        }
    }
    crate::output::say(format_args!("stopped {}", crate::output::count(stopped, "replica")))
}
