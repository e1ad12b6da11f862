//! `hansa chaos`: rehearses an outage on a hub that was started with `--allow-chaos`.

use anyhow::Result;
use reqwest::Method;

use crate::client::{Client, Options};
use crate::output::say;
use crate::target::parse_name;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Drop everything between the hub and a region, until it is healed or the hub restarts
    Partition {
        /// The region
        #[arg(value_parser = parse_name)]
        region: String,
    },
    /// Let a region link again
    Heal {
        /// The region
        #[arg(value_parser = parse_name)]
        region: String,
    },
}

pub async fn run(options: &Options, command: Command) -> Result<()> {
    let (method, region, done) = match &command {
        Command::Partition { region } => {
            (Method::PUT, region, format!("is cut off from the hub; `hansa chaos heal {region}` ends that"))
        }
        Command::Heal { region } => (Method::DELETE, region, "can link again".into()),
    };
    Client::new(options)?.call(method, &format!("/v1/regions/{region}/partition")).await?;
    say(format_args!("region {region} {done}"))
}
