//! openraft as this crate uses it: its type parameters and its timing.

use std::time::Duration;

use hansa_host::Host;
use openraft::SnapshotPolicy;
use openraft::impls::TokioRuntime;
use openraft::rt::deterministic_rng::DeterministicRng;

use crate::disk::Machine;
use crate::state::Entries;
use crate::{Command, Error};

/// Tokio, with openraft's election jitter drawn from a seed that the [`Host`] gives.
type Runtime = DeterministicRng<TokioRuntime>;

openraft::declare_raft_types!(
    /// A node is its agent's name, and a command's result is whether its expectations held.
    pub Types: D = Command, R = bool, Node = String, AsyncRuntime = Runtime
);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type LeaderId = openraft::impls::leader_id_adv::LeaderId<u64, u64>;
pub type LogId = openraft::LogId<LeaderId>;
pub type LogEntry = openraft::Entry<LeaderId, openraft::EntryPayload<Command, u64, String>>;
pub type Vote = openraft::Vote<LeaderId>;
pub type Membership = openraft::Membership<u64, String>;
pub type StoredMembership = openraft::StoredMembership<LeaderId, u64, String>;
pub type SnapshotMeta = openraft::SnapshotMeta<LeaderId, u64, String>;
pub type Snapshot = openraft::Snapshot<LeaderId, u64, String, Entries>;

const HEARTBEAT_MS: u64 = 250;

/// A follower waits out the lease and then this long before it campaigns: 2.1 to 2.8 s in all.
const ELECTION_MS: std::ops::Range<u64> = 700..1400;

/// How long after a leader's message a follower refuses to vote for another. openraft fixes it at the longest
/// election time-out.
pub const LEASE: Duration = Duration::from_millis(ELECTION_MS.end);

/// The size at which a batch of log entries or a chunk of a snapshot takes no more.
pub const BATCH_BYTES: usize = 1 << 20;

/// Runs a future that calls openraft, which panics if it finds no seed.
pub fn seeded<F: Future>(host: &Host, future: F) -> impl Future<Output = F::Output> + use<F> {
    Runtime::scope(host.random_u64(), future)
}

pub fn settings(snapshot_every: u64) -> Result<openraft::Config, Error> {
    openraft::Config {
        heartbeat_interval: HEARTBEAT_MS,
        election_timeout_min: ELECTION_MS.start,
        election_timeout_max: ELECTION_MS.end,
        enable_pre_vote: Some(true),
        // A leader that is elected anew commits an entry of its own, which shows that its state is current.
        enable_leader_restore: Some(false),
        // Otherwise a follower whose disk was restored from a backup would bring down each leader in turn.
        allow_log_reversion: Some(true),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(snapshot_every),
        max_in_snapshot_log_to_keep: snapshot_every / 2,
        // The transport sets a deadline for each chunk, so this need only be out of its way.
        install_snapshot_timeout: 3_600_000,
        backoff: "50ms 100ms ...400ms".into(),
        ..Default::default()
    }
    .validate()
    .map_err(|e| Error::Config(format!("set up Raft: {e}")))
}
