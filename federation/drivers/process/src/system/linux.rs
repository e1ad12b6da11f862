//! Linux, through `/proc`.

use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::{fs, io};

use rustix::io::Errno;

use super::Seen;

/// `None` only if no process has the pid: an error, such as a lack of file descriptors, is not a death.
pub(crate) fn look(pid: u32) -> io::Result<Option<Seen>> {
    let stat = match fs::read(format!("/proc/{pid}/stat")) {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::SRCH)) => {
            return Ok(None);
        }
        stat => stat?,
    };
    // The program's name comes first, in parentheses, and may hold anything. See proc_pid_stat(5).
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let (Some(state), Some(ticks)) = (fields.next(), fields.nth(18)) else {
        return Err(io::Error::other(format!("/proc/{pid}/stat is cut short")));
    };
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    Ok(Some(Seen { started: format!("{} {ticks}", boot.trim()), zombie: matches!(state, "Z" | "X") }))
}

/// The live processes that were started with one of these `NAME=value` entries in their environment.
pub(crate) fn carrying(entries: &[String]) -> io::Result<Vec<u32>> {
    let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let wanted = |found: &[u8]| entries.iter().any(|entry| entry.as_bytes() == found);
    let carries = |pid: &u32| {
        fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.split(|&byte| byte == 0).any(wanted))
    };
    Ok(pids.filter(carries).collect())
}

/// An abstract socket's name is held by one process in a network namespace, and is freed when that dies.
pub(crate) fn claim_port(port: u16) -> io::Result<OwnedFd> {
    let name = SocketAddr::from_abstract_name(format!("hansa.dev/port/{port}"))?;
    UnixDatagram::bind_addr(&name).map(Into::into)
}

/// The ports that the system gives to outgoing connections.
pub(crate) fn ephemeral_ports() -> Option<RangeInclusive<u16>> {
    let text = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = text.split_whitespace().map(str::parse);
    Some(ends.next()?.ok()?..=ends.next()?.ok()?)
}
