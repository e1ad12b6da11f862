//! Which kinds a cluster serves. Each version of each group is asked for by itself, so one that is down hides
//! no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::{Api, Failure, escape, root};
use crate::connection::Connection;

/// What Hansa does with an object.
const VERBS: [&str; 4] = ["get", "list", "watch", "patch"];

#[derive(Default)]
pub struct Discovery {
    /// By API version. Each has a lock of its own, so that kinds which ask together share a request.
    answers: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Option<Answer>>>>>,
}

struct Answer {
    asked: Instant,
    kinds: Result<BTreeMap<String, Api>, Failure>,
    received: Instant,
}

impl Discovery {
    /// `None` is the cluster's present word that it does not serve the kind. Only a find comes from memory.
    pub async fn find(
        &self,
        connection: &Connection,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Api>, Failure> {
        let wanted = Instant::now();
        let slot = self.answers.lock().entry(api_version.into()).or_default().clone();
        let mut slot = slot.lock().await;
        let usable = |answer: &Answer| match &answer.kinds {
            Ok(kinds) => kinds.contains_key(kind) || answer.asked >= wanted,
            // Those who queued behind a time-out do not each wait for another.
            Err(_) => answer.received >= wanted,
        };
        let answer = match slot.take().filter(usable) {
            Some(answer) => answer,
            None => Answer {
                asked: Instant::now(),
                kinds: ask(connection, api_version).await,
                received: Instant::now(),
            },
        };
        slot.insert(answer).kinds.as_ref().map(|kinds| kinds.get(kind).cloned()).map_err(Clone::clone)
    }

    /// The kind in any version of its group: an object outlives the version that it was written through.
    pub async fn find_any(
        &self,
        connection: &Connection,
        group: &str,
        kind: &str,
    ) -> Result<Option<Api>, Failure> {
        if group.is_empty() {
            return self.find(connection, "v1", kind).await;
        }
        let found = unless_missing(connection.get(&format!("/apis/{}", escape(group))).await)?;
        for version in list(&found["versions"]).filter_map(|version| version["groupVersion"].as_str()) {
            if let Some(api) = self.find(connection, version, kind).await? {
                return Ok(Some(api));
            }
        }
        Ok(None)
    }

    pub fn forget(&self, api_version: &str) {
        self.answers.lock().remove(api_version);
    }
}

async fn ask(connection: &Connection, api_version: &str) -> Result<BTreeMap<String, Api>, Failure> {
    let found = unless_missing(connection.get(&root(api_version)).await).map_err(|failure| Failure {
        message: format!("cannot look up the API {api_version}: {}", failure.message),
        ..failure
    })?;
    let kinds = list(&found["resources"]).filter_map(|resource| {
        let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?;
        let usable = VERBS.iter().all(|verb| list(&resource["verbs"]).any(|served| served == verb));
        let api = Api::new(api_version, plural, resource["namespaced"] == true);
        Some((resource["kind"].as_str().filter(|_| usable)?.to_owned(), api))
    });
    Ok(kinds.collect())
}

fn unless_missing(answer: Result<Value, Failure>) -> Result<Value, Failure> {
    answer.or_else(|failure| if failure.code == Some(404) { Ok(Value::Null) } else { Err(failure) })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
