//! Carries reports between the agents. Each peer has a task of its own, so a dead one delays no other.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use hansa_model::process::record::{decode, encode};
use hansa_model::process::report::{Message, News};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use crate::board::Board;
use crate::machine::Machine;

/// Between messages to one peer, so that a burst of changes does not flood it.
const PAUSE: Duration = Duration::from_millis(20);

/// Keeps a task talking to each other agent of the region.
pub(crate) async fn talk(board: Arc<Board>) {
    let mut changes = board.ledger.changes();
    let mut tasks = BTreeMap::new();
    loop {
        let agents = board.ledger.agents();
        tasks.retain(|peer, _| agents.all.contains(peer));
        for peer in agents.all.into_iter().filter(|agent| *agent != agents.own) {
            tasks.entry(peer).or_insert_with_key(|peer| {
                AbortOnDropHandle::new(tokio::spawn(talk_to(board.clone(), peer.clone())))
            });
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

async fn talk_to(board: Arc<Board>, agent: String) {
    let mut reports = board.report.subscribe();
    let mut delivered = None;
    loop {
        let report = reports.borrow_and_update().clone();
        let (asked, asks) = {
            let mut known = board.known.lock();
            let peer = known.peers.entry(agent.clone()).or_default();
            (mem::take(&mut peer.asks), !peer.current)
        };
        let services = (asked || delivered != Some(report.edition)).then_some(report.services);
        let message = Message { edition: report.edition, position: report.position, services, asks };
        match board.ledger.tell(&agent, encode(&message).into()).await {
            Ok(()) => delivered = Some(report.edition),
            Err(error) => debug!(agent, %error, "cannot tell an agent of this one's replicas"),
        }
        sleep(PAUSE).await;
        timeout(board.tuning.beat, reports.changed()).await.ok();
    }
}

pub(crate) async fn listen(board: Arc<Board>, machine: Arc<Machine>) {
    loop {
        let (agent, bytes) = board.ledger.hear().await;
        let message = decode::<Message>(&bytes);
        let mut known = board.known.lock();
        let peer = known.peers.entry(agent.clone()).or_default();
        // An agent of another version is alive all the same, and keeps its slots.
        peer.heard = Some(Instant::now());
        let Ok(message) = message.inspect_err(|error| debug!(agent, %error, "cannot read a message")) else {
            continue;
        };
        let mut urgent = message.asks;
        peer.asks |= message.asks;
        match message.news(peer.report.as_ref().map(|(report, _)| report)) {
            News::Current(report) => {
                let same = peer.report.as_ref().is_some_and(|(last, vouched)| {
                    (last.edition, &last.position) == (report.edition, &report.position)
                        && vouched.elapsed() < board.tuning.silence
                });
                (peer.report, peer.current) = (Some((report, Instant::now())), true);
                if !same {
                    machine.wake.notify_one();
                }
            }
            News::Missed => urgent |= mem::replace(&mut peer.current, false),
            News::Late => {}
        }
        drop(known);
        if urgent {
            board.report.send_modify(|_| {});
        }
    }
}
