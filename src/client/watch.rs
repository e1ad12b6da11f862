//! A watch that outlives its connections, and the hub itself.
//!
//! Each connection starts with a whole snapshot instead of resuming: a hub keeps status in memory, so after
//! its restart nothing that was seen before can be relied on.

use std::time::Duration;

use anyhow::{Context, Result};
use eventsource_stream::Eventsource;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hansa_model::document::Metadata;
use hansa_model::reply::WatchEvent;
use reqwest::Method;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::{Client, status};
use crate::target::Target;

/// The hub sends a keep-alive every 10 seconds.
const SILENCE: Duration = Duration::from_secs(25);

const RETRY_AFTER: Duration = Duration::from_millis(500);

pub enum Update<T> {
    /// Everything that matches, in place of all that came before.
    Snapshot(Vec<T>),
    Changed(T),
    Deleted(Metadata),
    /// Nothing is known until the next snapshot.
    Lost(anyhow::Error),
}

type Events = BoxStream<'static, Result<String>>;

struct Watch {
    client: Client,
    target: Target,
    labels: Option<String>,
    events: Option<Events>,
    connected_before: bool,
}

impl Client {
    /// Never ends. An error means that the hub refused, and that asking again will not help.
    pub fn watch<T>(&self, target: &Target, labels: Option<&str>) -> BoxStream<'static, Result<Update<T>>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let (client, target, labels) = (self.clone(), target.clone(), labels.map(String::from));
        let watch = Watch { client, target, labels, events: None, connected_before: false };
        let updates = stream::unfold(watch, |mut watch| async move {
            let update = watch.next().await.or_else(|error| {
                watch.events = None;
                let passing = status(&error).is_none_or(|code| code.is_server_error() || code == 429);
                if passing && !error.is::<serde_json::Error>() { Ok(Update::Lost(error)) } else { Err(error) }
            });
            Some((update, watch))
        });
        updates.boxed()
    }
}

impl Watch {
    async fn next<T: DeserializeOwned>(&mut self) -> Result<Update<T>> {
        let Some(events) = &mut self.events else { return self.connect().await.map(Update::Snapshot) };
        loop {
            match event(events).await? {
                WatchEvent::Added(item) | WatchEvent::Modified(item) => return Ok(Update::Changed(item)),
                WatchEvent::Deleted(gone) => return Ok(Update::Deleted(gone.metadata)),
                WatchEvent::Bookmark => {}
            }
        }
    }

    async fn connect<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        if std::mem::replace(&mut self.connected_before, true) {
            sleep(RETRY_AFTER).await;
        }
        let field = self.target.item().map(|name| format!("metadata.name={name}"));
        let query = [
            ("watch", Some("true")),
            ("labelSelector", self.labels.as_deref()),
            ("fieldSelector", field.as_deref()),
        ];
        let request = self.client.request(Method::GET, &self.target.list_path()).query(&query);
        let response = timeout(SILENCE, self.client.send(request)).await.context("the hub is silent")??;

        let chunks = stream::try_unfold(response, |mut response| async move {
            let chunk = timeout(SILENCE, response.chunk()).await??;
            anyhow::Ok(chunk.map(|chunk| (chunk, response)))
        });
        let events = chunks.eventsource().map_ok(|event| event.data);
        let mut events = events.map_err(|_| anyhow::anyhow!("the connection to the hub broke")).boxed();
        let mut items = Vec::new();
        while let WatchEvent::Added(item) = event(&mut events).await? {
            items.push(item);
        }
        self.events = Some(events);
        Ok(items)
    }
}

async fn event<T: DeserializeOwned>(events: &mut Events) -> Result<WatchEvent<T>> {
    let data = events.next().await.context("the hub closed the connection")??;
    serde_json::from_str(&data).context("cannot read the hub's event; use the hub's version of hansa")
}
