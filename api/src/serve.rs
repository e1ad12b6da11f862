//! Runs a router on a listener, with or without TLS.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use hansa_host::tls::Acceptor;
use hansa_host::{Connection, Listener};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const HANDSHAKE: Duration = Duration::from_secs(10);

/// How long requests in flight get to finish after `stop`.
const GRACE: Duration = Duration::from_secs(3);

/// Serves until `stop` resolves and the requests in flight have finished.
pub async fn serve(
    router: Router,
    listener: Box<dyn Listener>,
    tls: Option<Acceptor>,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let stopping = CancellationToken::new();
    let incoming = Incoming { listener, tls, handshakes: JoinSet::new() };
    let server = axum::serve(incoming, router).with_graceful_shutdown(stopping.clone().cancelled_owned());
    tokio::select! {
        served = server => served,
        () = async { stop.await; stopping.cancel(); sleep(GRACE).await } => Ok(()),
    }
}

struct Incoming {
    listener: Box<dyn Listener>,
    tls: Option<Acceptor>,
    /// Side by side, so that a client that stalls in one holds up no other.
    handshakes: JoinSet<Option<(Connection, SocketAddr)>>,
}

impl axum::serve::Listener for Incoming {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        loop {
            let accepted = tokio::select! {
                biased;
                Some(done) = self.handshakes.join_next() => match done {
                    Ok(Some(secured)) => return secured,
                    _ => continue,
                },
                accepted = self.listener.accept() => accepted,
            };
            match (accepted, self.tls.clone()) {
                (Ok(plain), None) => return plain,
                (Ok((connection, peer)), Some(tls)) => {
                    self.handshakes.spawn(async move {
                        Some((timeout(HANDSHAKE, tls.accept(connection)).await.ok()?.ok()?, peer))
                    });
                }
                (Err(error), _) => {
                    // Most likely out of file descriptors, which only waiting can cure.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.address()
    }
}
