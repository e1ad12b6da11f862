//! Picks ports for replicas.
//!
//! A port is free from the moment that it is picked until the program binds it, and again between restarts.
//! So that nobody takes it then, it lies outside the range for outgoing connections, and is claimed in a way
//! that every agent on the machine sees.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::os::fd::OwnedFd;

use tokio::net::TcpSocket;

use crate::machine::random;
use crate::system;

/// Below Kubernetes' node ports and the usual ephemeral ones.
const RANGE: Range<u16> = 20_000..30_000;

/// A port that no other agent picks while this lives.
pub(crate) struct Claim {
    pub port: u16,
    _held: OwnedFd,
}

impl Claim {
    pub fn of(port: u16) -> io::Result<Self> {
        Ok(Self { port, _held: system::claim_port(port)? })
    }

    /// Fails if something listens on the port. It binds without listening, so no probe can reach it.
    pub fn check(self, address: IpAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(SocketAddr::new(address, self.port))?;
        Ok(self)
    }

    pub fn pick(address: IpAddr) -> io::Result<Self> {
        let ephemeral = system::ephemeral_ports();
        let mut ports: Vec<u16> = RANGE.collect();
        ports.rotate_left(random() as usize % RANGE.len());
        ports.sort_by_key(|port| ephemeral.as_ref().is_some_and(|range| range.contains(port)));
        for port in ports {
            match Self::of(port).and_then(|claim| claim.check(address)) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                result => return result,
            }
        }
        Err(io::Error::other(format!("all from {} to {} are in use", RANGE.start, RANGE.end - 1)))
    }
}
