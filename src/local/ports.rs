//! Ports for one federation, which no other on this machine takes.
//!
//! They come in blocks. The first port of a block stays bound, as the claim on the rest. The blocks lie below
//! the range that systems give to outgoing connections, so a port that was free stays free until it is used.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};

const BLOCKS: Range<u16> = 12_400..18_400;
const BLOCK: u16 = 100;

pub struct Ports {
    pub first: u16,
    unused: Range<u16>,
    _claim: TcpListener,
}

impl Ports {
    pub fn claim_any() -> Result<Self> {
        let claimed = BLOCKS.step_by(BLOCK.into()).find_map(|first| Self::claim(first).ok());
        claimed.with_context(|| {
            format!("no {BLOCK} ports in a row are free from {} to {}", BLOCKS.start, BLOCKS.end)
        })
    }

    pub fn claim(first: u16) -> Result<Self> {
        let bind =
            |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| format!("port {port}"));
        let claim = bind(first)?;
        let unused = first.saturating_add(1)..first.saturating_add(BLOCK);
        unused.clone().try_for_each(|port| bind(port).map(drop))?;
        Ok(Self { first, unused, _claim: claim })
    }

    pub fn take(&mut self) -> Result<SocketAddr> {
        let port = self.unused.next().with_context(|| format!("it would take more than {BLOCK} ports"))?;
        Ok((Ipv4Addr::LOCALHOST, port).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_federations_get_no_port_in_common_though_neither_has_bound_any() {
        let (mut one, mut other) = (Ports::claim_any().unwrap(), Ports::claim_any().unwrap());
        assert!(Ports::claim(one.first).is_err());
        let taken: Vec<SocketAddr> = std::iter::from_fn(|| one.take().ok()).collect();
        assert_eq!(taken.len(), 99);
        assert!(std::iter::from_fn(|| other.take().ok()).all(|address| !taken.contains(&address)));
    }
}
