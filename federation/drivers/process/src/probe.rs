//! Asks a replica whether it is ready: directly, on its own address, and within a time limit.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hansa_model::process::program::Program;
use reqwest::Client;
use reqwest::redirect::Policy;
use tokio::net::TcpStream;
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(2);

/// How long a program with no port has to stay alive.
const MOMENT: Duration = Duration::from_millis(500);

/// It keeps no connection, so that each check proves that the replica still accepts them.
pub(crate) fn client() -> reqwest::Result<Client> {
    Client::builder().no_proxy().redirect(Policy::none()).pool_max_idle_per_host(0).tls_certs_only([]).build()
}

pub(crate) enum Probe {
    /// The URL, and its path.
    Http(String, String),
    Tcp(SocketAddr),
    Alive,
}

impl Probe {
    pub fn new(program: &Program, address: IpAddr, ports: &[u16]) -> Self {
        let position = program.health.as_ref().map_or(0, |check| check.port);
        match (ports.get(position).map(|&port| SocketAddr::new(address, port)), &program.health) {
            (Some(socket), Some(check)) => {
                Self::Http(format!("http://{socket}{}", check.path), check.path.clone())
            }
            (Some(socket), None) => Self::Tcp(socket),
            (None, _) => Self::Alive,
        }
    }

    /// Checks a process that has run for `age`, or says why it is not ready.
    pub async fn check(&self, client: &Client, age: Duration) -> Result<(), String> {
        match self {
            Self::Http(url, path) => match client.get(url).timeout(TIMEOUT).send().await {
                Ok(response) if (200..400).contains(&response.status().as_u16()) => Ok(()),
                Ok(response) => Err(format!("GET {path} answers {}", response.status())),
                Err(error) if error.is_connect() => Err(format!("nothing accepts a connection for {url}")),
                Err(error) if error.is_timeout() => Err(format!("GET {path} takes over {TIMEOUT:?}")),
                Err(_) => Err(format!("GET {path} gets no HTTP answer")),
            },
            Self::Tcp(socket) => match timeout(TIMEOUT, TcpStream::connect(socket)).await {
                Ok(Ok(_)) => Ok(()),
                Ok(Err(_)) | Err(_) => Err(format!("nothing accepts a connection on {socket}")),
            },
            Self::Alive if age >= MOMENT => Ok(()),
            Self::Alive => Err("it has only just started".into()),
        }
    }
}
