//! Tests of the whole crate, on SQLite files and over loopback with mutual TLS.

mod crash;
mod decisions;
mod failing;
mod founding;
mod lone;
mod loopback;
mod messages;
mod plan;
mod recovery;
mod region;
mod replication;
mod resizing;
mod rotation;
mod store;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hansa_host::Host;
use hansa_storage::{SqliteStore, Store};
use tokio::time::{Instant, sleep};

use crate::{Command, Config, Group, Role};

const DEADLINE: Duration = Duration::from_secs(60);

async fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

async fn sqlite(folder: &Path) -> Arc<dyn Store> {
    Arc::new(SqliteStore::open(&folder.join("agent.db")).await.unwrap())
}

fn alone(name: &str) -> Config {
    Config { name: name.into(), peers: vec![name.into()], transport: None, snapshot_every: 8 }
}

/// A lone agent, once it leads.
async fn lone_leader(name: &str, store: Arc<dyn Store>) -> Group {
    let group = Group::start(alone(name), Host::real(), store).await.unwrap();
    until("the lone agent leads", || (role(&group) == Role::Leading).then_some(())).await;
    group
}

fn role(group: &Group) -> Role {
    group.standing().borrow().role.clone()
}

fn value(group: &Group, key: &str) -> Option<Bytes> {
    group.state().borrow().get(key).map(|entry| entry.value.clone())
}

fn put(key: &str, value: impl Into<Bytes>) -> Command {
    let mut command = Command::default();
    command.put(key, value);
    command
}
