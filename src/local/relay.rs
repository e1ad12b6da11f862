//! A TCP relay that can be cut as a network is: bytes vanish, and neither end is told.
//!
//! A connection that has lost anything never carries bytes again. When the relay is healed, both of its ends
//! are reset, so that neither reads a stream with a hole in it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

const CHUNK: usize = 16 * 1024;

pub struct Relay {
    address: SocketAddr,
    line: Arc<Line>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Line {
    cut: watch::Sender<bool>,
    dropped: AtomicUsize,
}

impl Relay {
    pub async fn start(upstream: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, line) = (listener.local_addr()?, Arc::<Line>::default());
        let task = tokio::spawn(accept(listener, upstream, line.clone()));
        Ok(Self { address, line, _task: AbortOnDropHandle::new(task) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn cut(&self) {
        self.line.cut.send_replace(true);
    }

    pub fn heal(&self) {
        self.line.cut.send_replace(false);
    }

    /// The bytes that have vanished so far.
    pub fn dropped(&self) -> usize {
        self.line.dropped.load(Ordering::Relaxed)
    }
}

async fn accept(listener: TcpListener, upstream: SocketAddr, line: Arc<Line>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((near, _)) => _ = connections.spawn(line.clone().carry(near, upstream)),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// Something was dropped.
struct Lost;

impl Line {
    async fn carry(self: Arc<Self>, mut near: TcpStream, upstream: SocketAddr) -> io::Result<()> {
        let mut ends = Vec::new();
        if !*self.cut.borrow() {
            let mut far = TcpStream::connect(upstream).await?;
            near.set_nodelay(true).and(far.set_nodelay(true))?;
            let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
            if tokio::try_join!(self.copy(from_near, to_far), self.copy(from_far, to_near)).is_ok() {
                return Ok(());
            }
            ends.push(far);
        }
        ends.push(near);
        let mut cut = self.cut.subscribe();
        tokio::select! {
            _ = cut.wait_for(|cut| !cut) => {}
            _ = futures::future::join_all(ends.iter_mut().map(|end| self.swallow(end))) => {}
        }
        ends.iter().try_for_each(TcpStream::set_zero_linger)
    }

    /// Passes on one direction, its end included, until that or until something is lost.
    async fn copy(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> Result<(), Lost> {
        let mut chunk = vec![0; CHUNK];
        loop {
            let size = from.read(&mut chunk).await.map_err(|_| Lost)?;
            if *self.cut.borrow() {
                self.dropped.fetch_add(size, Ordering::Relaxed);
                return Err(Lost);
            }
            if size == 0 {
                return to.shutdown().await.map_err(|_| Lost);
            }
            to.write_all(&chunk[..size]).await.map_err(|_| Lost)?;
        }
    }

    async fn swallow(&self, end: &mut TcpStream) {
        let mut chunk = vec![0; CHUNK];
        while let Ok(size @ 1..) = end.read(&mut chunk).await {
            self.dropped.fetch_add(size, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn pair(relay: &Relay, server: &TcpListener) -> (TcpStream, TcpStream) {
        let mut near = TcpStream::connect(relay.address()).await.unwrap();
        let (mut far, _) = server.accept().await.unwrap();
        near.write_u8(1).await.unwrap();
        assert_eq!(far.read_u8().await.unwrap(), 1);
        (near, far)
    }

    #[tokio::test]
    async fn a_cut_is_silent_and_healing_resets_only_what_lost_bytes() {
        let scenario = async {
            let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let relay = Relay::start(server.local_addr().unwrap()).await.unwrap();
            let (mut near, mut far) = pair(&relay, &server).await;
            let (mut idle_near, mut idle_far) = pair(&relay, &server).await;

            relay.cut();
            let mut late = TcpStream::connect(relay.address()).await.unwrap();
            for end in [&mut near, &mut far, &mut late] {
                end.write_all(b"lost").await.unwrap();
            }
            while relay.dropped() < 12 {
                tokio::task::yield_now().await;
            }
            for end in [&near, &far, &late] {
                assert_eq!(end.try_read(&mut [0]).unwrap_err().kind(), io::ErrorKind::WouldBlock);
            }

            relay.heal();
            for end in [&mut near, &mut far, &mut late] {
                assert_eq!(end.read_u8().await.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
            }
            idle_far.write_u8(2).await.unwrap();
            assert_eq!(idle_near.read_u8().await.unwrap(), 2);
            pair(&relay, &server).await;
        };
        tokio::time::timeout(Duration::from_secs(60), scenario).await.unwrap();
    }
}
