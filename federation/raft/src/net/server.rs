//! Answers the other agents. Nothing is read from a caller before it has proved that it belongs to the region.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, TryStreamExt};
use hansa_host::tls::Mutual;
use hansa_host::{Connection, Listener};
use openraft::EntryPayload;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, VoteRequest, VoteResponse};
use tokio::time::{sleep, timeout};

use super::line::{DIAL_TIMEOUT, KEEPALIVE};
use super::wire::{Call, Candidacy, Reply, Request, frames};
use crate::consensus::{Snapshot, Types};
use crate::node::Node;
use crate::record;
use crate::state::Entries;

/// A caller that says nothing for this long is gone, since it would have sent keep-alives.
const SILENCE: Duration = KEEPALIVE.saturating_mul(6);

/// Accepting fails when descriptors run out, and would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn serve(node: Arc<Node>, mut listener: Box<dyn Listener>, tls: Mutual) {
    loop {
        match listener.accept().await {
            Ok((connection, caller)) => {
                let mut withdrawals = tls.withdrawals();
                let conversation = converse(node.clone(), connection, tls.clone());
                node.tasks.spawn(async move {
                    let ended = tokio::select! {
                        biased;
                        Ok(()) = withdrawals.changed() => Err(io::Error::other("a token was withdrawn")),
                        ended = conversation => ended,
                    };
                    // The caller reports failures: it knows whom it wanted.
                    if let Err(error) = ended {
                        tracing::debug!("Raft connection from {caller}: {error}");
                    }
                });
            }
            Err(error) => {
                tracing::warn!("accept a Raft connection: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(node: Arc<Node>, connection: Connection, tls: Mutual) -> io::Result<()> {
    let mut frames = frames(timeout(DIAL_TIMEOUT, tls.accept(connection)).await??);
    let mut incoming = Entries::new();
    while let Some(frame) = timeout(SILENCE, frames.try_next()).await?? {
        let reply =
            answer(&node, &frame, &mut incoming).await.unwrap_or_else(|e| Reply::Failed(e.to_string()));
        timeout(SILENCE, frames.send(record::encode(&reply)?)).await??;
    }
    Ok(())
}

async fn answer(node: &Node, frame: &[u8], incoming: &mut Entries) -> io::Result<Reply> {
    let request = record::decode(frame).map_err(|e| io::Error::other(format!("read the request: {e}")))?;
    match request {
        Request::Status => Ok(Reply::Status(node.status())),
        Request::Tell { from, group, to, topic, message } => {
            let own = node.status();
            if to != own.name || (group.is_some() && own.group.is_some() && group != own.group) {
                return Ok(Reply::Refused(own));
            }
            node.inboxes.deliver(&topic, from, message);
            Ok(Reply::Done)
        }
        Request::Raft { from, group, target, call } => {
            if target != node.identity.node() {
                return Ok(Reply::Refused(node.status()));
            }
            // Held to the end, so that the first entries land under the group that sent them.
            let vacancy = node.vacancy().await;
            if node.identity.group().as_ref() != Some(&group) {
                match vacancy {
                    Some(_) => node.identity.join(&group).await?,
                    None => return Ok(Reply::Refused(node.status())),
                }
            }
            carry_out(node, from, call, incoming).await
        }
    }
}

/// `incoming` holds the part of a snapshot that this connection has brought so far.
async fn carry_out(node: &Node, from: String, call: Call, incoming: &mut Entries) -> io::Result<Reply> {
    let raft = &node.raft;
    let broken = || io::Error::other("the earlier part of the snapshot is missing");
    match call {
        Call::Append { vote, previous, entries, committed } => {
            let mut request = AppendEntriesRequest {
                vote: vote.into(),
                prev_log_id: previous.map(Into::into),
                entries: entries.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
                leader_commit: committed.map(Into::into),
            };
            if node.state.borrow().group().is_none() && !commits_its_joining(node, &request) {
                request.leader_commit = None;
            }
            let reply = match raft.append_entries(request).await.map_err(io::Error::other)? {
                AppendEntriesResponse::HigherVote(vote) => return Ok(Reply::HigherVote(vote.into())),
                AppendEntriesResponse::Success => Reply::Done,
                AppendEntriesResponse::PartialSuccess(last) => Reply::AppendedUpTo(last.map(Into::into)),
                AppendEntriesResponse::Conflict => Reply::Conflict,
            };
            node.heard_from(from, vote.into());
            Ok(reply)
        }
        Call::PreVote(candidacy) => {
            raft.pre_vote(request(candidacy)).await.map(ballot).map_err(io::Error::other)
        }
        Call::Vote(candidacy) => raft.vote(request(candidacy)).await.map(ballot).map_err(io::Error::other),
        Call::Chunk { offset, entries } => {
            if offset == 0 {
                incoming.clear();
            } else if offset != incoming.len() as u64 {
                return Err(broken());
            }
            incoming.extend(entries);
            Ok(Reply::Done)
        }
        Call::Install { vote, applied, count } => {
            if count != incoming.len() as u64 {
                return Err(broken());
            }
            let snapshot = Snapshot { meta: applied.try_into()?, snapshot: std::mem::take(incoming) };
            let response =
                raft.install_full_snapshot(vote.into(), snapshot).await.map_err(io::Error::other)?;
            Ok(Reply::Installed(response.vote.into()))
        }
    }
}

/// A new node applies nothing before the entry that names it, or it would show states that are long past.
fn commits_its_joining(node: &Node, request: &AppendEntriesRequest<Types>) -> bool {
    let last = request.entries.last().map(|entry| entry.log_id).or(request.prev_log_id);
    let stored = node.metrics().membership_config;
    let brought = request.entries.iter().filter_map(|entry| match &entry.payload {
        EntryPayload::Membership(membership) => Some((Some(entry.log_id), membership)),
        _ => None,
    });
    brought.chain([(*stored.log_id(), stored.membership())]).any(|(since, membership)| {
        membership.get_node(&node.identity.node()).is_some() && since <= last.min(request.leader_commit)
    })
}

fn request(candidacy: Candidacy) -> VoteRequest<Types> {
    VoteRequest::new(candidacy.vote.into(), candidacy.last.map(Into::into))
}

fn ballot(response: VoteResponse<Types>) -> Reply {
    let VoteResponse { vote, vote_granted, last_log_id } = response;
    Reply::Ballot { vote: vote.into(), granted: vote_granted, last: last_log_id.map(Into::into) }
}
