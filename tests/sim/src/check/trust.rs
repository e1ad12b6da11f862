//! A region's token opens that region only, and it is sent only what is placed there.

use super::timeline::Timeline;
use super::{Check, Violation};
use crate::history::Event;
use crate::topology::{CLUSTERS, Region, Site};

pub fn is_confined(timeline: &Timeline<'_>) -> Vec<Violation> {
    timeline.judge(Check::TokenOpensOneRegion, |at, event| match event {
        Event::Knocked { token, path, status } => {
            let own =
                matches!(path.strip_prefix(&format!("/v1/regions/{}", token.name())), Some("" | "/link"));
            (!own && ![401, 403].contains(status))
                .then(|| format!("the token of {token:?} got {status} for {path}"))
        }
        Event::Sent { region, clusters, editions } => {
            if let Some(foreign) = clusters.iter().find(|cluster| Region::of_cluster(**cluster) != *region) {
                return Some(format!("{region:?} was sent an assignment of {}", CLUSTERS[*foreign]));
            }
            let placed = |edition: u64| {
                Site::all()
                    .any(|site| site.region() == *region && timeline.trail.ever_placed(site, edition, at))
            };
            let unplaced = editions.iter().find(|edition| !placed(**edition))?;
            Some(format!("{region:?} was sent edition {unplaced}, which was never placed there"))
        }
        _ => None,
    })
}
