//! What agents say to each other. Each frame is a length and one [`crate::record`]; a request gets one reply.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use hansa_host::Connection;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::consensus::BATCH_BYTES;
use crate::record::{Applied, LogEntry, LogId, Vote};
use crate::{Entry, MAX_COMMAND_BYTES};

/// A batch that was nearly full when it took the largest command, and room for its headers.
const MAX_FRAME_BYTES: usize = MAX_COMMAND_BYTES + 2 * BATCH_BYTES;

pub type Frames = Framed<Connection, LengthDelimitedCodec>;

pub fn frames(connection: Connection) -> Frames {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_framed(connection)
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Asks who is there.
    Status,
    /// Refused by any node but `target`, and by a member of another group.
    Raft { from: String, group: Arc<str>, target: u64, call: Call },
    /// Refused by any agent but `to`, and by a member of another group.
    Tell { from: String, group: Option<Arc<str>>, to: String, topic: String, message: Bytes },
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    Append {
        vote: Vote,
        previous: Option<LogId>,
        entries: Vec<LogEntry>,
        committed: Option<LogId>,
    },
    PreVote(Candidacy),
    Vote(Candidacy),
    /// Part of a snapshot, after `offset` earlier entries on the same connection.
    Chunk {
        offset: u64,
        entries: Vec<(Arc<str>, Entry)>,
    },
    /// Installs the `count` entries that the chunks on this connection brought.
    Install {
        vote: Vote,
        applied: Applied,
        count: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Candidacy {
    pub vote: Vote,
    pub last: Option<LogId>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Status(Status),
    /// The request was meant for someone else; this is who received it.
    Refused(Status),
    Failed(String),
    Done,
    AppendedUpTo(Option<LogId>),
    Conflict,
    HigherVote(Vote),
    Ballot {
        vote: Vote,
        granted: bool,
        last: Option<LogId>,
    },
    Installed(Vote),
}

/// Who an agent is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub name: String,
    pub node: u64,
    /// Its [lineage](crate::lineage); `None` while it is empty.
    pub group: Option<Arc<str>>,
    /// Whether it lists itself first, and so would found a group.
    pub founds: bool,
    /// The peers in its configuration.
    pub listed: BTreeSet<String>,
    /// The agents in its latest membership or in its latest committed one.
    pub members: BTreeSet<String>,
    /// Whether it leads, with a live quorum.
    pub leading: bool,
}

impl Reply {
    /// Describes a reply that is not one that the request calls for.
    pub fn into_error(self) -> io::Error {
        io::Error::other(match self {
            Self::Failed(cause) => cause,
            Self::Refused(Status { name, node, group, .. }) => {
                let group = group.map_or("with an empty disk".into(), |group| format!("of group {group}"));
                format!("another agent answers there: {name}, node {node:016x} {group}")
            }
            _ => "its reply does not fit the request".into(),
        })
    }
}
