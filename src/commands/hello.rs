//! `hansa hello`: a real service to try templates with, which needs nothing else installed.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::routing::get;
use axum::{Json, Router};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::client::variable;
use crate::output::remark;
use crate::signals;

/// How long requests in flight get to finish.
const GRACE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "It answers /healthz, and on / its process id and $MESSAGE as JSON.")]
pub struct Args {
    /// Where to listen [default: $HOST:$PORT, else 127.0.0.1:8080]
    #[arg(long, value_name = "HOST:PORT")]
    bind: Option<String>,
}

/// The answer on `/`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub message: String,
    pub pid: u32,
}

pub async fn run(args: Args) -> Result<()> {
    let stop = signals::stop()?.shared();
    let address = args.bind.unwrap_or_else(|| {
        let host = variable("HOST").unwrap_or_else(|| "127.0.0.1".into());
        format!("{host}:{}", variable("PORT").unwrap_or_else(|| "8080".into()))
    });
    let listener =
        TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    remark(format_args!("listening on http://{}", listener.local_addr()?));

    let message = variable("MESSAGE").unwrap_or_else(|| "Hello from Hansa".into());
    let greeting = Json(Greeting { message, pid: std::process::id() });
    let routes = Router::new().route("/", get(async || greeting)).route("/healthz", get("ok\n"));
    tokio::select! {
        served = axum::serve(listener, routes).with_graceful_shutdown(stop.clone()) => Ok(served?),
        () = stop.then(|()| tokio::time::sleep(GRACE)) => Ok(()),
    }
}
