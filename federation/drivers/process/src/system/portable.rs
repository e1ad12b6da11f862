//! Any other Unix, through sysinfo. The functions mean what they do for Linux.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::Seen;

pub(crate) fn look(pid: u32) -> io::Result<Option<Seen>> {
    let (mut system, pid) = (System::new().map_err(io::Error::other)?, Pid::from_u32(pid));
    let basics = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, basics);
    Ok(system.process(pid).map(|process| Seen {
        started: process.start_time().to_string(),
        zombie: process.status() == ProcessStatus::Zombie,
    }))
}

pub(crate) fn carrying(entries: &[String]) -> io::Result<Vec<u32>> {
    let mut system = System::new().map_err(io::Error::other)?;
    let environ = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, environ);
    let found = system.processes().values().filter(|process| {
        process.environ().iter().any(|found| entries.iter().any(|entry| found == entry.as_str()))
    });
    Ok(found.map(|process| process.pid().as_u32()).collect())
}

/// The UDP port of the same number stands in for the TCP port, which the replica has to bind itself.
pub(crate) fn claim_port(port: u16) -> io::Result<OwnedFd> {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).map(Into::into)
}

/// The dynamic ports of RFC 6335.
pub(crate) fn ephemeral_ports() -> Option<RangeInclusive<u16>> {
    Some(49152..=u16::MAX)
}
