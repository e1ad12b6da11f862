//! The one path to the store. Writes land in the order given, and those that wait together share an fsync.
//!
//! The first failure stops the group: what the disk holds after one is unknown.

use std::io;
use std::sync::Arc;

use hansa_storage::{Store, Transaction};
use tokio::sync::{mpsc, oneshot};

use crate::tasks::Tasks;

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

/// The queue has no bound of its own, since each proposer and peer waits for its write before the next.
#[derive(Clone)]
pub struct Writer(mpsc::UnboundedSender<(Transaction, Done)>);

fn closed() -> io::Error {
    io::Error::other("the store is closed")
}

impl Writer {
    pub fn start(store: Arc<dyn Store>, tasks: &Tasks) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        tasks.spawn_to_end(run(store, queue, tasks.clone()));
        Self(sender)
    }

    /// Queues a write, and calls `done` once it is durable or has failed.
    pub fn submit(&self, transaction: Transaction, done: impl FnOnce(io::Result<()>) + Send + 'static) {
        if let Err(mpsc::error::SendError((_, done))) = self.0.send((transaction, Box::new(done))) {
            done(Err(closed()));
        }
    }

    pub async fn write(&self, transaction: Transaction) -> io::Result<()> {
        let (sender, result) = oneshot::channel();
        self.submit(transaction, |result| drop(sender.send(result)));
        result.await.map_err(|_| closed())?
    }
}

async fn run(store: Arc<dyn Store>, mut queue: mpsc::UnboundedReceiver<(Transaction, Done)>, tasks: Tasks) {
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            biased;
            _ = tasks.stopped() => break,
            count = queue.recv_many(&mut batch, usize::MAX) => if count == 0 { break },
        }
        let changes = batch.iter_mut().flat_map(|(write, _)| std::mem::take(&mut write.changes)).collect();
        let result = store.commit(Transaction { expectations: Vec::new(), changes }).await;
        if let Err(error) = &result {
            tasks.stop(error);
        }
        for (_, done) in batch {
            done(result.as_ref().copied().map_err(|e| io::Error::other(e.to_string())));
        }
    }
    queue.close();
    while let Some((_, done)) = queue.recv().await {
        done(Err(closed()));
    }
}
