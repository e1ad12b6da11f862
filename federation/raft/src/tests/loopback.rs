//! Loopback TCP under stable names, on ports that the system picks, with a way to drop bytes silently.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use hansa_host::{Connection, Host, Listener, Network, Tcp};
use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Loopback {
    bound: Arc<Mutex<BTreeMap<String, SocketAddr>>>,
    isolated: watch::Sender<BTreeSet<String>>,
}

impl Loopback {
    pub fn host(&self, name: &str) -> Host {
        Host { network: Arc::new(View { own: name.into(), all: self.clone() }), ..Host::real() }
    }

    /// The agent's connections, and those made before it is healed, stay open and silent for good.
    pub fn isolate(&self, name: &str) {
        self.isolated.send_modify(|isolated| isolated.extend([name.into()]));
    }

    pub fn heal(&self) {
        self.isolated.send_modify(BTreeSet::clear);
    }
}

struct View {
    own: String,
    all: Loopback,
}

#[async_trait]
impl Network for View {
    async fn connect(&self, name: &str) -> io::Result<Connection> {
        let address = self.all.bound.lock().get(name).copied().ok_or(io::ErrorKind::ConnectionRefused)?;
        let mut far = Tcp.connect(&address.to_string()).await?;
        let (caller, mut near) = tokio::io::duplex(64 << 10);
        let (ends, mut isolated) = ([self.own.clone(), name.into()], self.all.isolated.subscribe());
        tokio::spawn(async move {
            let cut =
                async { isolated.wait_for(|all| ends.iter().any(|end| all.contains(end))).await.is_ok() };
            tokio::select! {
                biased;
                _ = cut => std::future::pending().await,
                _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
            }
        });
        Ok(Box::new(caller))
    }

    async fn listen(&self, name: &str) -> io::Result<Box<dyn Listener>> {
        if self.all.bound.lock().contains_key(name) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let listener = Tcp.listen("127.0.0.1:0").await?;
        self.all.bound.lock().insert(name.into(), listener.address()?);
        Ok(Box::new(Named { name: name.into(), all: self.all.clone(), listener }))
    }
}

struct Named {
    name: String,
    all: Loopback,
    listener: Box<dyn Listener>,
}

#[async_trait]
impl Listener for Named {
    async fn accept(&mut self) -> io::Result<(Connection, SocketAddr)> {
        self.listener.accept().await
    }

    fn address(&self) -> io::Result<SocketAddr> {
        self.listener.address()
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        self.all.bound.lock().remove(&self.name);
    }
}
