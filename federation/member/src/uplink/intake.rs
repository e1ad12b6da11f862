//! Commits what the hub sends to the region's Raft group.
//!
//! A batch's blobs go in first, in commands of bounded size; its rows and the cursor then go in as one. Every
//! command expects the feed record that this link started from or last wrote. So a link that has been
//! overtaken can write nothing, and the state never holds a row without its blobs.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use hansa_model::assignment::{Assignment, AssignmentKey, Intent};
use hansa_model::body::{Blob, Body};
use hansa_model::digest::Digest;
use hansa_model::link::{BATCH_BYTES, BATCH_ROWS, Batch, Down, Up};
use hansa_raft::Command;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::send;
use crate::Shared;
use crate::layout::{self, Feed, Versioned};

/// How long after a batch unused blobs are dropped, which keeps that off the path of a change.
const COLLECT_AFTER: Duration = Duration::from_secs(10);

/// Blobs dropped in one command.
const COLLECT_BLOBS: usize = 10_000;

struct Intake<'a> {
    agent: &'a Shared,
    feed: Versioned<Feed>,
    incoming: mpsc::UnboundedReceiver<Down>,
    outbox: &'a mpsc::Sender<Up>,
    /// Messages that came while blobs were awaited.
    deferred: VecDeque<Down>,
    /// Blobs that have come and are not committed yet, and their size.
    staged: BTreeMap<Digest, Blob>,
    staged_bytes: usize,
}

pub async fn run(
    agent: &Shared,
    feed: Versioned<Feed>,
    incoming: mpsc::UnboundedReceiver<Down>,
    outbox: &mpsc::Sender<Up>,
) -> Result<Infallible, String> {
    let mut intake = Intake {
        agent,
        feed,
        incoming,
        outbox,
        deferred: VecDeque::new(),
        staged: BTreeMap::new(),
        staged_bytes: 0,
    };
    let mut collect_at = None;
    loop {
        let message = match intake.deferred.pop_front() {
            Some(message) => Some(message),
            None => tokio::select! {
                biased;
                () = sleep_until(collect_at.unwrap_or_else(Instant::now)), if collect_at.is_some() => None,
                message = intake.receive() => Some(message?),
            },
        };
        match message {
            Some(Down::Batch(batch)) => {
                intake.take(batch).await?;
                collect_at.get_or_insert(Instant::now() + COLLECT_AFTER);
            }
            Some(Down::Forget(rows)) => intake.forget(rows).await?,
            Some(_) => return Err("the hub sent blobs that were not asked for".into()),
            None => collect_at = intake.collect().await?.then(Instant::now),
        }
    }
}

impl Intake<'_> {
    async fn receive(&mut self) -> Result<Down, String> {
        self.incoming.recv().await.ok_or_else(|| "the link is closed".into())
    }

    async fn take(&mut self, batch: Batch) -> Result<(), String> {
        for blob in batch.blobs {
            self.stage(blob).await?;
        }
        for delta in batch.deltas {
            if let Ok(base) = self.body(delta.base) {
                self.stage(Blob::of(&delta.apply(base))).await?;
            }
        }
        let bodies: BTreeSet<Digest> = batch.assignments.iter().filter_map(|row| row.intent.body()).collect();
        self.fetch(bodies.clone()).await?;
        let mut parts = BTreeSet::new();
        for body in bodies {
            parts.extend(self.body(body)?.0);
        }
        self.fetch(parts).await?;

        let region = Some(self.agent.settings.region.clone());
        let feed = Feed {
            region,
            cursor: batch.cursor.or(self.feed.value.cursor.clone()),
            caught_up: batch.caught_up,
        };
        if feed != self.feed.value {
            let mut command = self.unstage();
            for row in &batch.assignments {
                command.put(layout::assignment_key(&row.key), layout::encode(row));
                if row.intent == Intent::Release {
                    command.delete(layout::inventory_key(&row.key));
                }
            }
            raise_versions(&mut command, batch.assignments.iter().map(|row| &row.key));
            self.commit(command, feed).await?;
        }
        send(self.outbox, Up::Ack).await
    }

    fn has(&self, digest: Digest) -> bool {
        self.staged.contains_key(&digest) || self.agent.state().get(&layout::blob_key(digest)).is_some()
    }

    fn body(&self, digest: Digest) -> Result<Body, String> {
        match self.staged.get(&digest) {
            Some(blob) => {
                serde_json::from_str(&blob.0).map_err(|error| format!("cannot read body {digest}: {error}"))
            }
            None => layout::blob(&self.agent.state(), digest),
        }
    }

    /// Asks the hub for those of these blobs that the region lacks.
    async fn fetch(&mut self, mut wanted: BTreeSet<Digest>) -> Result<(), String> {
        wanted.retain(|digest| !self.has(*digest));
        while !wanted.is_empty() {
            send(self.outbox, Up::Need(wanted.iter().take(BATCH_ROWS).copied().collect())).await?;
            let blobs = loop {
                match self.receive().await? {
                    Down::Blobs(blobs) => break blobs,
                    other => self.deferred.push_back(other),
                }
            };
            let before = wanted.len();
            for blob in blobs {
                wanted.remove(&self.stage(blob).await?);
            }
            if wanted.len() == before {
                return Err("the hub sent none of the blobs that were asked for".into());
            }
        }
        Ok(())
    }

    /// A blob is filed under the digest that it has here, whatever it was sent as.
    async fn stage(&mut self, blob: Blob) -> Result<Digest, String> {
        let digest = blob.digest();
        if !self.has(digest) {
            self.staged_bytes += blob.0.len() + layout::blob_key(digest).len();
            self.staged.insert(digest, blob);
        }
        if self.staged_bytes >= BATCH_BYTES {
            let command = self.unstage();
            self.commit(command, self.feed.value.clone()).await?;
        }
        Ok(digest)
    }

    fn unstage(&mut self) -> Command {
        let mut command = Command::default();
        for (digest, blob) in std::mem::take(&mut self.staged) {
            command.put(layout::blob_key(digest), layout::encode_blob(&blob));
        }
        self.staged_bytes = 0;
        command
    }

    async fn forget(&mut self, rows: Vec<(AssignmentKey, u64)>) -> Result<(), String> {
        let state = self.agent.state();
        let finished = |(key, sequence): &&(AssignmentKey, u64)| {
            let name = layout::assignment_key(key);
            let row = state.get(&name).and_then(|entry| layout::decode::<Assignment>(&name, entry).ok());
            row.is_some_and(|row| row.sequence == *sequence && layout::finished(&state, &row))
        };
        let keys: Vec<&AssignmentKey> = rows.iter().filter(finished).map(|(key, _)| key).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let mut command = Command::default();
        keys.iter().for_each(|key| command.delete(layout::assignment_key(key)));
        raise_versions(&mut command, keys.into_iter());
        self.commit(command, self.feed.value.clone()).await
    }

    /// Drops blobs that no row refers to. Returns whether there may be more.
    async fn collect(&mut self) -> Result<bool, String> {
        let state = self.agent.state();
        let used = layout::assignments(&state).try_fold(BTreeSet::new(), |mut used, row| {
            if let Some(body) = row?.intent.body().filter(|body| used.insert(*body)) {
                used.extend(layout::blob::<Body>(&state, body)?.0);
            }
            Ok::<_, String>(used)
        });
        // What a row that cannot be read refers to is unknown, so everything is kept.
        let Ok(used) = used else { return Ok(false) };
        let stored = state.under(layout::BLOBS).filter_map(|(digest, _)| digest.parse::<Digest>().ok());
        let unused: Vec<Digest> =
            stored.filter(|digest| !used.contains(digest)).take(COLLECT_BLOBS).collect();
        if !unused.is_empty() {
            let mut command = Command::default();
            unused.iter().for_each(|digest| command.delete(layout::blob_key(*digest)));
            self.commit(command, self.feed.value.clone()).await?;
        }
        Ok(unused.len() == COLLECT_BLOBS)
    }

    async fn commit(&mut self, mut command: Command, feed: Feed) -> Result<(), String> {
        command.expect(layout::FEED, self.feed.version);
        command.put(layout::FEED, layout::encode(&feed));
        self.agent
            .group
            .propose(command)
            .await
            .map_err(|error| format!("cannot commit in the region: {error}"))?;
        self.feed = layout::feed(&self.agent.state())?;
        if self.feed.value == feed {
            Ok(())
        } else {
            Err("another agent has followed the hub further".into())
        }
    }
}

fn raise_versions<'a>(command: &mut Command, changed: impl Iterator<Item = &'a AssignmentKey>) {
    for cluster in changed.map(|key| key.cluster.as_str()).collect::<BTreeSet<_>>() {
        command.put(layout::version_key(cluster), layout::encode(&()));
    }
}
