//! openraft's calls to other nodes, put on the wire.

use std::io;
use std::sync::Arc;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};

use super::wire::{Call, Candidacy, Reply, Request};
use super::{Lane, Peers};
use crate::command::ITEM_OVERHEAD;
use crate::consensus::{BATCH_BYTES, Snapshot, Types, Vote};
use crate::disk::Identity;
use crate::state::Entries;

#[derive(Clone)]
pub struct Clients {
    pub identity: Arc<Identity>,
    pub peers: Arc<Peers>,
}

impl RaftNetworkFactory<Types> for Clients {
    type Network = Client;

    async fn new_client(&mut self, target: u64, name: &String) -> Client {
        Client { own: self.clone(), target, name: name.clone(), appends: Lane::Log }
    }

    async fn new_heartbeat_client(&mut self, target: u64, name: &String) -> Client {
        Client { appends: Lane::Heartbeat, ..self.new_client(target, name).await }
    }
}

pub struct Client {
    own: Clients,
    target: u64,
    name: String,
    appends: Lane,
}

/// Of openraft's errors, this is the one that makes it back off.
fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}

fn candidacy(request: VoteRequest<Types>) -> Candidacy {
    Candidacy { vote: request.vote.into(), last: request.last_log_id.map(Into::into) }
}

impl Client {
    async fn call(&self, lane: Lane, call: Call) -> Result<Reply, Unreachable<Types>> {
        let Clients { identity, peers } = &self.own;
        let group = identity.group().ok_or_else(|| unreachable(io::Error::other("there is no group yet")))?;
        let request = Request::Raft { from: identity.name(), group, target: self.target, call };
        peers.call(&self.name, lane, &request).await.map_err(unreachable)
    }

    async fn canvass(&self, call: Call) -> Result<VoteResponse<Types>, RPCError<Types>> {
        match self.call(Lane::Election, call).await? {
            Reply::Ballot { vote, granted, last } => {
                Ok(VoteResponse::new(Vote::from(vote), last.map(Into::into), granted))
            }
            other => Err(unreachable(other.into_error()).into()),
        }
    }

    async fn transfer(&self, vote: Vote, snapshot: Snapshot) -> Result<Vote, Unreachable<Types>> {
        let mut rest = snapshot.snapshot.into_iter().peekable();
        let mut count = 0;
        // Even an empty map has a first chunk, which clears what an abandoned transfer left.
        loop {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while let Some((key, entry)) = rest.next_if(|_| bytes < BATCH_BYTES) {
                bytes += key.len() + entry.value.len() + ITEM_OVERHEAD;
                entries.push((key, entry));
            }
            let offset = count;
            count += entries.len() as u64;
            self.call(Lane::Snapshot, Call::Chunk { offset, entries }).await?;
            if rest.peek().is_none() {
                break;
            }
        }
        let install = Call::Install { vote: vote.into(), applied: (&snapshot.meta).into(), count };
        match self.call(Lane::Snapshot, install).await? {
            Reply::Installed(vote) => Ok(vote.into()),
            other => Err(unreachable(other.into_error())),
        }
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = Entries;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        let call = Call::Append {
            vote: request.vote.into(),
            previous: request.prev_log_id.map(Into::into),
            entries: request.entries.into_iter().map(Into::into).collect(),
            committed: request.leader_commit.map(Into::into),
        };
        match self.call(self.appends, call).await? {
            Reply::Done => Ok(AppendEntriesResponse::Success),
            Reply::AppendedUpTo(last) => Ok(AppendEntriesResponse::PartialSuccess(last.map(Into::into))),
            Reply::Conflict => Ok(AppendEntriesResponse::Conflict),
            Reply::HigherVote(vote) => Ok(AppendEntriesResponse::HigherVote(vote.into())),
            other => Err(unreachable(other.into_error()).into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Call::Vote(candidacy(request))).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(Call::PreVote(candidacy(request))).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            vote = self.transfer(vote, snapshot) => Ok(SnapshotResponse::new(vote?)),
        }
    }
}
