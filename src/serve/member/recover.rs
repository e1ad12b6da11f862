//! `hansa member recover`: founds a new group from one survivor's disk, and says what is left to do.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hansa_host::Host;
use hansa_raft::Recovery;
use hansa_storage::SqliteStore;

use super::{STORE, raft_config, read_config, tokens};

pub async fn run(file: &Path) -> Result<()> {
    let (config, _) = read_config(file)?;
    let raft = raft_config(&config, &tokens::read(&config)?)?;
    let (dir, database) = (config.data_dir.display(), config.data_dir.join(STORE));
    ensure!(database.exists(), "{dir} holds no agent's state; recover on an agent that still has its disk");
    let store = match SqliteStore::open(&database).await {
        Err(hansa_storage::Error::Locked(_)) => bail!("an agent is running in {dir}; stop it first"),
        opened => opened?,
    };
    let recovery = hansa_raft::recover(raft, Host::real(), Arc::new(store)).await;
    let Recovery { group, predecessor, kept, others } =
        recovery.with_context(|| format!("cannot recover from {dir}"))?;
    let (region, file, others) = (&config.region, file.display(), others.join(", "));
    crate::output::say(format_args!(
        "founded group {group} of region {region} in place of group {predecessor}, with this agent alone

It has all that this agent had, up to log entry {kept}. Whatever the old group committed without this agent
is lost: the hub sends its own changes again, but local changes have to be made again.

Next:
  1. Start this agent: hansa member --config {file}
  2. Let the hub accept the new group: hansa region trust {region} {group}
  3. The other agents ({others}) must start empty. On each that still has its
     disk, stop the agent, run `hansa member --config FILE --stop-replicas`, and empty its dataDir.
     Those in raft.peers are taken in as they come up, and vote once all are there."
    ))
}
