//! What the operating system says of processes, and how it lets agents on one machine claim a port.
//!
//! Linux is read directly, because sysinfo derives start times there from the wall clock: a clock that is
//! set would make every replica a stranger.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
pub(crate) mod portable;

#[cfg(target_os = "linux")]
pub(crate) use linux::{carrying, claim_port, ephemeral_ports, look};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{carrying, claim_port, ephemeral_ports, look};

/// The process that has a pid at present.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Seen {
    /// Tells it from every other process that has had the pid, in this boot or another.
    pub started: String,
    pub zombie: bool,
}
