//! Listens on the links: what the hub tells each region, and what it can know of each cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::time::Duration;

use hansa_model::link::{self, Down};
use hansa_model::status::STALE_AFTER;
use serde_json::Value;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;

use super::World;
use crate::documents::Edition;
use crate::history::{Event, Evidence, Time};
use crate::topology::{CLUSTERS, Node, Region};

#[derive(Default)]
pub struct Knowledge {
    pub dialled: BTreeSet<(Node, Node)>,
    /// When each cluster has answered each agent.
    answers: BTreeMap<(usize, usize), Vec<Time>>,
    /// For each cluster, the latest answer that the hub may have been told of.
    told: BTreeMap<usize, Time>,
    /// When bytes from a region reached the hub, and how long they took.
    arrivals: BTreeMap<Region, Vec<(Time, Duration)>>,
}

impl Knowledge {
    pub fn answered(&mut self, cluster: usize, agent: usize, now: Time) {
        self.answers.entry((cluster, agent)).or_default().push(now);
    }

    fn arrived(&mut self, agent: usize, sent: Time, now: Time) {
        let region = Region::of_agent(agent);
        self.arrivals.entry(region).or_default().push((now, now - sent));
        for cluster in region.clusters() {
            let answers = self.answers.get(&(cluster, agent)).into_iter().flatten();
            if let Some(answer) = answers.rev().find(|at| **at <= sent) {
                let told = self.told.entry(cluster).or_default();
                *told = (*told).max(*answer);
            }
        }
    }

    pub fn evidence(&self, now: Time) -> BTreeMap<usize, Evidence> {
        let transit = |cluster| {
            let arrivals = self.arrivals.get(&Region::of_cluster(cluster)).into_iter().flatten().rev();
            arrivals.take_while(|(at, _)| *at + STALE_AFTER >= now).map(|(_, transit)| *transit).max()
        };
        let each = |(cluster, seen): (&usize, &Time)| {
            (*cluster, Evidence { seen: *seen, transit: transit(*cluster).unwrap_or_default() })
        };
        self.told.iter().map(each).collect()
    }
}

/// Sits on one direction of one stream.
pub struct Tap {
    from: Node,
    to: Node,
    upgraded: bool,
    pending: Vec<u8>,
}

impl Tap {
    pub fn new(from: Node, to: Node) -> Self {
        Self { from, to, upgraded: false, pending: Vec::new() }
    }

    pub fn hear(&mut self, world: &World, sent: Time, bytes: &[u8]) {
        match (self.from, self.to) {
            (Node::Agent(agent), Node::Hub) => world.wiretap.lock().arrived(agent, sent, world.now()),
            // The answer to the upgrade is a write of its own.
            (Node::Hub, Node::Agent(_)) if !self.upgraded => {
                self.upgraded = bytes.starts_with(b"HTTP/1.1 101")
            }
            (Node::Hub, Node::Agent(agent)) => {
                self.pending.extend(bytes);
                while let Some(frame) = self.next_frame() {
                    let told = link::decode(&frame).ok().and_then(|down| told(Region::of_agent(agent), down));
                    told.into_iter().for_each(|event| world.record(event));
                }
            }
            _ => {}
        }
    }

    fn next_frame(&mut self) -> Option<Vec<u8>> {
        let mut cursor = Cursor::new(&self.pending);
        let (_, length) = FrameHeader::parse(&mut cursor).ok()??;
        let (start, end) = (cursor.position() as usize, (cursor.position() + length) as usize);
        (end <= self.pending.len()).then(|| self.pending.drain(..end).skip(start).collect())
    }
}

fn told(region: Region, message: Down) -> Option<Event> {
    let (rows, blobs) = match message {
        Down::Batch(batch) => (batch.assignments, batch.blobs),
        Down::Blobs(blobs) => (Vec::new(), blobs),
        _ => return None,
    };
    let clusters = rows.iter().filter_map(|row| CLUSTERS.iter().position(|name| *name == row.key.cluster));
    let parts = blobs.iter().filter_map(|blob| serde_json::from_str::<Value>(&blob.0).ok());
    let editions = parts.filter_map(|part| Edition::number_in(&part["manifest"]));
    Some(Event::Sent { region, clusters: clusters.collect(), editions: editions.collect() })
}
