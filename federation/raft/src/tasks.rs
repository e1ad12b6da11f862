//! The tasks of one group. They end together, and the first reason given is the one reported.

use std::sync::{Arc, OnceLock};

use hansa_host::Host;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::Error;
use crate::consensus::seeded;

#[derive(Clone)]
pub struct Tasks {
    host: Host,
    tracker: TaskTracker,
    stop: CancellationToken,
    reason: Arc<OnceLock<String>>,
}

impl Tasks {
    pub fn new(host: Host) -> Self {
        Self { host, tracker: TaskTracker::new(), stop: CancellationToken::new(), reason: Arc::default() }
    }

    /// Runs a task, and drops it wherever it is when the group stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.spawn_to_end(async move {
            stop.run_until_cancelled(task).await;
        });
    }

    /// Runs a task that watches [`Self::stopped`] itself.
    pub fn spawn_to_end(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(seeded(&self.host, task));
    }

    pub fn stop(&self, reason: impl ToString) {
        self.reason.get_or_init(|| reason.to_string());
        self.stop.cancel();
    }

    pub fn stop_on_drop(&self) -> DropGuard {
        self.stop.clone().drop_guard()
    }

    pub async fn stopped(&self) -> Error {
        self.stop.cancelled().await;
        Error::Stopped(self.reason.get().map_or("it was dropped", String::as_str).into())
    }

    /// Stops every task and waits for it.
    pub async fn shutdown(&self) {
        self.stop("it was shut down");
        self.tracker.close();
        self.tracker.wait().await;
    }
}
