//! Streams that behave like TCP: bytes arrive in order or not at all, and loss and partitions show as delay.
//!
//! Dice are thrown for each write, never for each byte, so the random lengths of TLS records change nothing.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_trait::async_trait;
use bytes::Bytes;
use hansa_host::{Connection, Listener, Network};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Life;
use super::wiretap::Tap;
use crate::Bug;
use crate::history::{Event, Time};
use crate::topology::{Node, Region};

pub type Listeners = Mutex<BTreeMap<Node, (Life, UnboundedSender<Connection>)>>;

const NOWHERE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

#[async_trait]
impl Network for Life {
    async fn connect(&self, address: &str) -> io::Result<Connection> {
        let world = &self.world;
        let mut to =
            Node::machines().find(|node| node.address() == address).ok_or(io::ErrorKind::NotFound)?;
        if self.is_over() {
            return Err(io::ErrorKind::NetworkDown.into());
        }
        if world.has(Bug::PeerInAnotherRegion) && to != Node::Hub && world.any_fault(|fault| fault.kills(to))
        {
            to = Node::Agent(Region::West.agents().start);
        }
        if world.wiretap.lock().dialled.insert((self.node, to)) {
            world.record(Event::Dialled { from: self.node, to });
        }
        world.carry(self.node, to, world.now()).await;
        world.carry(to, self.node, world.now()).await;
        let listener = world.listeners.lock().get(&to).filter(|(life, _)| !life.is_over()).cloned();
        let (server, backlog) = listener.ok_or(io::ErrorKind::ConnectionRefused)?;
        let ((up, from_client), (down, from_server)) = (pipe(self, &server), pipe(&server, self));
        backlog
            .send(Stream::open(&server, down, from_client))
            .map_err(|_| io::ErrorKind::ConnectionRefused)?;
        Ok(Stream::open(self, up, from_server))
    }

    async fn listen(&self, _: &str) -> io::Result<Box<dyn Listener>> {
        let (backlog, accepted) = unbounded_channel();
        if !self.is_over() {
            self.world.listeners.lock().insert(self.node, (self.clone(), backlog));
        }
        Ok(Box::new(Backlog(accepted)))
    }
}

struct Backlog(UnboundedReceiver<Connection>);

#[async_trait]
impl Listener for Backlog {
    async fn accept(&mut self) -> io::Result<(Connection, SocketAddr)> {
        match self.0.recv().await {
            Some(connection) => Ok((connection, NOWHERE)),
            None => std::future::pending().await,
        }
    }

    fn address(&self) -> io::Result<SocketAddr> {
        Ok(NOWHERE)
    }
}

/// One direction of a stream. A sender's crash loses what is still under way; the end of the stream then
/// travels like any packet, so a peer that is cut off does not learn of it.
fn pipe(from: &Life, to: &Life) -> (UnboundedSender<(Time, Bytes)>, UnboundedReceiver<Bytes>) {
    let (writer, mut written) = unbounded_channel::<(Time, Bytes)>();
    let (deliver, reader) = unbounded_channel();
    let (from, to) = (from.clone(), to.clone());
    tokio::spawn(async move {
        let (world, mut tap) = (&from.world, Tap::new(from.node, to.node));
        let flow = async {
            while let Some((sent, bytes)) = written.recv().await {
                world.carry(from.node, to.node, sent).await;
                tap.hear(world, sent, &bytes);
                if deliver.send(bytes).is_err() {
                    return;
                }
            }
        };
        let whole = async {
            from.over.run_until_cancelled(flow).await;
            world.carry(from.node, to.node, world.now()).await;
        };
        tokio::select! {
            biased;
            () = to.over.cancelled() => {}
            () = deliver.closed() => {}
            () = whole => {}
        }
    });
    (writer, reader)
}

struct Stream {
    life: Life,
    /// `None` after a shutdown.
    writer: Option<UnboundedSender<(Time, Bytes)>>,
    reader: UnboundedReceiver<Bytes>,
    unread: Bytes,
}

impl Stream {
    fn open(
        life: &Life,
        writer: UnboundedSender<(Time, Bytes)>,
        reader: UnboundedReceiver<Bytes>,
    ) -> Connection {
        Box::new(Self { life: life.clone(), writer: Some(writer), reader, unread: Bytes::new() })
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            self.unread = ready!(self.reader.poll_recv(cx)).unwrap_or_default();
        }
        let length = self.unread.len().min(buf.remaining());
        buf.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    /// What a dead peer is sent vanishes: only the other direction tells of its death.
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let writer =
            self.writer.as_ref().filter(|_| !self.life.is_over()).ok_or(io::ErrorKind::BrokenPipe)?;
        if !bytes.is_empty() {
            writer.send((self.life.world.now(), Bytes::copy_from_slice(bytes))).ok();
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer = None;
        Poll::Ready(Ok(()))
    }
}
