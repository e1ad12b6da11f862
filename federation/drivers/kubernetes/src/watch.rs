//! Keeps the cache of one kind in step with the cluster, for as long as it runs.
//!
//! The server is asked to end each watch after a few seconds, so silence for longer means a dead connection.
//! After any failure the kind is listed anew: the cluster that answers next may have been restored.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use hansa_model::kubernetes::stamp::SELECTOR;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::api::{Failure, escape};
use crate::connection::parse;
use crate::kind::{Kind, WatchState};

const WATCH_FOR: Duration = Duration::from_secs(15);
const DEAD_AFTER: Duration = Duration::from_secs(20);
const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(3);

/// Keeps a server that ends every watch at once from being asked in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_millis(500);

/// Objects in one page of a list, which is all that is ever held whole.
const PAGE: usize = 250;

/// The server no longer has the history to go on from. That is routine, and a new list mends it.
const EXPIRED: Option<u16> = Some(410);

pub async fn run(kind: Arc<Kind>) {
    let mut delay = FIRST_DELAY;
    loop {
        let (defined, began) = (kind.cluster.definitions.notified(), Instant::now());
        let Err(failure) = follow(&kind).await;
        if began.elapsed() > LONGEST_DELAY {
            delay = FIRST_DELAY;
        }
        if failure.code == Some(404) {
            kind.lose();
        }
        if failure.code != EXPIRED || delay == LONGEST_DELAY {
            kind.set_watch(WatchState::Failing(failure.into()));
        }
        let jitter = (RandomState::new().hash_one(&kind.name) % 500) as f64 / 1000.0;
        tokio::select! {
            () = sleep(delay.mul_f64(1.0 - jitter)) => delay = LONGEST_DELAY.min(delay * 2),
            () = defined => delay = FIRST_DELAY,
        }
    }
}

async fn follow(kind: &Kind) -> Result<Infallible, Failure> {
    let api = kind.api().await?.ok_or_else(|| kind.not_served())?;
    let selector = if kind.is_unfiltered() { "" } else { SELECTOR };
    let path = format!("{}?labelSelector={}", api.collection(""), escape(selector));
    let mut version = list(kind, &path).await?;
    let server = kind.cluster.connection.server();
    loop {
        let began = Instant::now();
        watch(kind, &path, &mut version, server.as_deref()).await?;
        sleep_until(began + SHORTEST_WATCH).await;
    }
}

/// Gives the version to watch from.
async fn list(kind: &Kind, path: &str) -> Result<String, Failure> {
    kind.cache(|cache| cache.begin_list());
    let (mut sightings, mut next) = (Vec::new(), String::new());
    loop {
        let page = kind.cluster.connection.get(&format!("{path}&limit={PAGE}&continue={next}")).await?;
        let version = version_of(&page)?;
        sightings.extend(page["items"].as_array().into_iter().flatten().map(|object| kind.sight(object)));
        next = escape(page["metadata"]["continue"].as_str().unwrap_or_default());
        if next.is_empty() {
            kind.cache(|cache| cache.listed(sightings, &version));
            return Ok(version);
        }
    }
}

/// Follows one watch to its end, moving `version` along.
async fn watch(kind: &Kind, path: &str, version: &mut String, server: Option<&str>) -> Result<(), Failure> {
    let connection = &kind.cluster.connection;
    let path = format!(
        "{path}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
        WATCH_FOR.as_secs(),
        escape(version)
    );
    let mut lines = pin!(connection.stream(&path).await?.lines());
    if connection.server().is_some_and(|now| Some(now.as_str()) != server) {
        return Err(Failure { code: EXPIRED, ..Failure::other("the kubeconfig now names another server") });
    }
    kind.set_watch(WatchState::Working);
    let broken = |cause: String| {
        connection.distrust();
        Failure::other(format!("the watch on {} broke: {cause}", kind.name))
    };
    let silent = |_| broken(format!("the API server has been silent for {} s", DEAD_AFTER.as_secs()));
    while let Some(line) = timeout(DEAD_AFTER, lines.next()).await.map_err(silent)? {
        let event = parse(line.map_err(|error| broken(error.to_string()))?).await?;
        let object = &event["object"];
        if event["type"] == "ERROR" {
            let message = format!("the watch on {} ended: {}", kind.name, object["message"]);
            let code = object["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(Failure { code, ..Failure::other(message) });
        }
        *version = version_of(object)?;
        let sighting = kind.sight(object);
        kind.cache(|cache| match event["type"].as_str() {
            Some("ADDED" | "MODIFIED") => cache.watched(sighting),
            Some("DELETED") => cache.watched_leave(&sighting),
            _ => cache.reached(version),
        });
    }
    Ok(())
}

/// Also keeps an answer that is no list from passing for an empty one.
fn version_of(value: &Value) -> Result<String, Failure> {
    let version = value["metadata"]["resourceVersion"].as_str().map(String::from);
    version.ok_or_else(|| Failure::other("the API server's answer has no resourceVersion"))
}
