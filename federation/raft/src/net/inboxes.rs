//! Where messages from outside Raft arrive. Delivery never waits for the reader.

use std::collections::BTreeMap;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc;

const CAPACITY: usize = 64;

#[derive(Default)]
pub struct Inboxes(Mutex<BTreeMap<String, mpsc::Sender<(String, Bytes)>>>);

impl Inboxes {
    pub fn open(&self, topic: &str) -> mpsc::Receiver<(String, Bytes)> {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        self.0.lock().insert(topic.into(), sender);
        receiver
    }

    pub fn deliver(&self, topic: &str, from: String, message: Bytes) {
        if let Some(inbox) = self.0.lock().get(topic) {
            inbox.try_send((from, message)).ok();
        }
    }

    pub fn close(&self) {
        self.0.lock().clear();
    }
}
