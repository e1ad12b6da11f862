//! `hansa events`: what regions have done, as the hub or one of their agents knows it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use hansa_model::event::Event;
use hansa_model::reply::List;
use reqwest::Method;
use tokio::time::sleep;

use super::{chosen, parse_template};
use crate::client::{Client, Options, status};
use crate::output::{Format, Table, remark, say};
use crate::target::parse_name;

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Only this region's
    #[arg(long, value_parser = parse_name)]
    region: Option<String>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only those about template/NAME [default: all, or with -n those about that namespace]
    #[arg(value_parser = parse_template)]
    template: Option<String>,
    /// After the list, print each event as it arrives
    #[arg(short, long)]
    watch: bool,
    /// The format, in place of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn run(options: &Options, args: Args) -> Result<()> {
    list(&Client::new(options)?, options, args.region.as_deref(), args.filter).await
}

pub async fn list(client: &Client, options: &Options, region: Option<&str>, filter: Filter) -> Result<()> {
    let fetch = async || {
        let mut events: List<Event> = client.ask(Method::GET, "/v1/events", &[("region", region)]).await?;
        events.items.retain(|event| chosen(&event.template, filter.template.as_deref(), options));
        anyhow::Ok(events)
    };
    let mut events = fetch().await?;
    match filter.output {
        Some(format) if !filter.watch => return format.print(&events),
        None if events.items.is_empty() => remark("no events"),
        _ => {}
    }
    let (mut table, mut seen, mut lost) = (None, BTreeSet::new(), false);
    loop {
        // By id and not by time: those of a region that was cut off come late.
        for event in events.items.drain(..).filter(|event| seen.insert(event.id.clone())) {
            match filter.output {
                Some(Format::Json) => say(serde_json::to_string(&event)?)?,
                Some(Format::Yaml) => say("---").and_then(|()| Format::Yaml.print(&event))?,
                None => table.get_or_insert_with(|| Table::new(&HEADER)).add(cells(event)),
            }
        }
        table.as_mut().map_or(Ok(()), Table::print)?;
        if !filter.watch {
            return Ok(());
        }
        sleep(POLL).await;
        match fetch().await {
            Ok(latest) => (events, lost) = (latest, false),
            Err(error) if status(&error).is_some_and(|code| code.is_client_error() && code != 429) => {
                return Err(error);
            }
            Err(error) if !std::mem::replace(&mut lost, true) => {
                remark(format_args!("{error}; connecting again"))
            }
            Err(_) => {}
        }
    }
}

const HEADER: [&str; 7] = ["TIME", "REGION", "AGENT", "CLUSTER", "TEMPLATE", "REASON", "MESSAGE"];

fn cells(Event { time, region, agent, cluster, template, reason, message, .. }: Event) -> [String; 7] {
    [format!("{time:.0}"), region, agent, cluster, template, reason, message]
}
