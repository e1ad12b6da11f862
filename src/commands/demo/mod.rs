//! `hansa demo`: a partition on real processes, under traffic. It prints only what it has observed, and
//! succeeds only if all of that is as promised.

mod look;
mod story;
mod tally;
mod traffic;

use std::{io, thread};

use anyhow::{Result, ensure};
use tokio::sync::oneshot;

use crate::local::{self, Site};
use crate::output::say;

const TRY: [&str; 5] = [
    "hansa get regions",
    "hansa describe template hello",
    "hansa get endpoints hello",
    "hansa label cluster ap-1 env=prod --overwrite",
    "hansa taint cluster us-1 maintenance:NoExecute",
];

#[derive(clap::Args)]
pub struct Args {
    /// Run from start to end without waiting for Enter, then stop everything
    #[arg(long)]
    once: bool,
}

pub async fn run(args: Args) -> Result<()> {
    say("Starting a hub and three regions of three agents, each a process of its own…")?;
    let mut held = false;
    local::run(None, Site::processes(), async |federation| {
        story::tell(federation, !args.once).await?;
        if let Some(ended) = federation.ended() {
            return Err(ended);
        }
        held = true;
        say("\nEverything held.")?;
        if args.once {
            return Ok(());
        }
        say("\nThe federation is still up. In another terminal, try:\n")?;
        federation.suggest(false, &TRY)?;
        say("\nCtrl-C stops everything.")?;
        federation.linger().await
    })
    .await?;
    ensure!(held, "the demo was stopped before its end");
    Ok(())
}

/// Waits for a line, or the end of input. A thread of its own reads it, which a signal need not wait for.
async fn enter() {
    let (pressed, heard) = oneshot::channel();
    thread::spawn(move || pressed.send(io::stdin().read_line(&mut String::new()).is_ok()));
    heard.await.ok();
}
