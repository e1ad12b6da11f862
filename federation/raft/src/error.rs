//! What can go wrong, as a caller needs to tell it apart.

/// Why a group could not start, take a command or pass a message on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing changed.
    #[error("this agent does not lead its region")]
    NotLeader,
    /// Nothing changed.
    #[error("the region's state is not what the command expected")]
    Conflict,
    /// Nothing changed.
    #[error("{size} bytes are more than the {limit} that a command or message may hold")]
    TooLarge { size: usize, limit: usize },
    /// The outcome is unknown: the command may have been applied, or may yet be.
    #[error("the region did not confirm the command in time; it may still take effect")]
    Timeout,
    #[error("reach agent {agent}: {cause}")]
    Unreachable { agent: String, cause: String },
    #[error("{0}")]
    Config(String),
    #[error("listen for Raft on {address}: {cause}")]
    Listen { address: String, cause: std::io::Error },
    #[error(
        "the data folder belongs to agent {stored}, and this is {configured}; \
         correct the address, or start with an empty folder"
    )]
    OtherAgent { stored: String, configured: String },
    #[error(transparent)]
    Retired(#[from] crate::Retirement),
    #[error(transparent)]
    Store(#[from] hansa_storage::Error),
    #[error("read the Raft store: {0}")]
    Unreadable(String),
    /// The outcome of a command that was under way is unknown.
    #[error("Raft has stopped: {0}")]
    Stopped(String),
}
