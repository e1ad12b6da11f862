//! The people inside a region: one meddles with the clusters, and one makes local changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use hansa_member::LocalError;
use hansa_model::local::{LocalAction, LocalRequest};
use hansa_model::name::QualifiedName;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::dice::Dice;
use crate::documents::Part;
use crate::history::{Answer, Entry, Event, Local};
use crate::topology::{CLUSTERS, NAMESPACE, Site, TEMPLATES};
use crate::world::World;

fn any_site(dice: &Dice) -> Site {
    Site { cluster: dice.index(0..CLUSTERS.len()), template: dice.index(0..TEMPLATES.len()) }
}

pub async fn meddle(world: Arc<World>, dice: Dice) {
    loop {
        sleep(dice.millis(0..2500)).await;
        world.meddle(any_site(&dice), dice.pick(&Part::ALL), dice.chance(50));
    }
}

/// Stops only between two changes, so that none is missing from the history.
pub async fn change(world: Arc<World>, dice: Dice, closing: CancellationToken) {
    while closing.run_until_cancelled(sleep(dice.millis(0..6000))).await.is_some() {
        let (site, replicas) = (any_site(&dice), dice.number(3..100) as u32);
        let scale = Local::Scale(replicas);
        let change = dice.pick(&[scale, scale, scale, Local::Brief(replicas), Local::Hold, Local::Clear]);
        ask(&world, dice.index(site.region().agents()), site, change).await;
    }
}

/// A hold keeps a site from converging, as it should. Scales are left, to see that they have lasted.
pub async fn lift_holds(world: &World) {
    let hold = |entry: &Entry| match entry.event {
        Event::Local { site, change: Local::Hold, answer: Answer::Made | Answer::Unknown(_), .. } => {
            Some(site)
        }
        _ => None,
    };
    let held: BTreeSet<Site> = world.history.lock().iter().filter_map(hold).collect();
    for site in held {
        ask(world, site.region().agents().start, site, Local::Clear).await;
    }
}

async fn ask(world: &World, index: usize, site: Site, change: Local) {
    let Some((agent, life)) = world.agents.lock().get(&index).cloned() else { return };
    let request = LocalRequest {
        action: match change {
            Local::Scale(replicas) | Local::Brief(replicas) => LocalAction::Scale { replicas, target: None },
            Local::Hold => LocalAction::Hold {},
            Local::Clear => LocalAction::Clear { id: None },
        },
        cluster: Some(CLUSTERS[site.cluster].into()),
        author: "operator".into(),
        reason: String::new(),
        ttl_seconds: matches!(change, Local::Brief(_)).then_some(4),
    };
    let (asked, template) = (world.now(), QualifiedName::new(NAMESPACE, TEMPLATES[site.template]));
    let answer = match life.over.run_until_cancelled(agent.change(template, request)).await {
        Some(Ok(_)) => Answer::Made,
        Some(Err(LocalError::Unknown(reason))) => Answer::Unknown(reason),
        Some(Err(LocalError::NoQuorum)) => Answer::Refused("no quorum".into()),
        Some(Err(refusal)) => Answer::Refused(refusal.to_string()),
        None => Answer::Unknown("the agent crashed".into()),
    };
    world.record(Event::Local { agent: index, asked, site, change, answer });
}
