//! Which clusters get a template, and why.
//!
//! The plan depends on documents and earlier assignments alone, never on health or liveness. Planning again
//! changes nothing.

use std::collections::BTreeMap;
use std::fmt;

use crate::assignment::Intent;
use crate::digest::Digest;
use crate::document::{Cluster, Placement};
use crate::invalid::Invalid;
use crate::selector::{Matcher, Requirement};
use crate::taint::{Effect, Taint, Toleration};

/// What the planner needs of a template's latest revision.
#[derive(Clone, Debug)]
pub struct Subject {
    matcher: Matcher,
    tolerations: Vec<Toleration>,
    run: Intent,
}

/// A cluster in its region. A name can return in another region while the first still has to let go of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub cluster: String,
    pub region: String,
}

impl Site {
    pub fn of(cluster: &Cluster) -> Self {
        Self { cluster: cluster.metadata.name.clone(), region: cluster.spec.region.clone() }
    }
}

/// Whether a cluster gets a template, with the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    Admitted,
    /// Placed in spite of a `PreferNoSchedule` taint: every match is wanted, so there is none to prefer.
    Reluctant(&'a Taint),
    /// A `NoSchedule` taint came after the template did.
    Kept(&'a Taint),
    Tainted(&'a Taint),
    Unmatched(&'a Requirement),
}

impl Verdict<'_> {
    pub fn placed(&self) -> bool {
        matches!(self, Self::Admitted | Self::Reluctant(_) | Self::Kept(_))
    }
}

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admitted => write!(f, "matches the selector"),
            Self::Reluctant(taint) => write!(f, "matches the selector, though it has taint {taint}"),
            Self::Kept(taint) => write!(f, "was placed before it got taint {taint}"),
            Self::Tainted(taint) => write!(f, "has taint {taint}"),
            Self::Unmatched(requirement) => write!(f, "fails {requirement}"),
        }
    }
}

impl Subject {
    pub fn new(placement: &Placement, revision: u64, body: Digest, level: u32) -> Result<Self, Invalid> {
        let (matcher, tolerations) = (placement.selector.compile()?, placement.tolerations.clone());
        Ok(Self { matcher, tolerations, run: Intent::Run { revision, body, level } })
    }

    /// The verdict on one cluster, given what that cluster is assigned now.
    pub fn judge<'a>(&'a self, cluster: &'a Cluster, previous: Option<Intent>) -> Verdict<'a> {
        if let Some(requirement) = self.matcher.unmet(cluster) {
            return Verdict::Unmatched(requirement);
        }
        let tolerated =
            |taint: &&Taint| self.tolerations.iter().any(|toleration| toleration.tolerates(taint));
        let Some(taint) =
            cluster.spec.taints.iter().filter(|taint| !tolerated(taint)).max_by_key(|taint| taint.effect)
        else {
            return Verdict::Admitted;
        };
        match taint.effect {
            Effect::PreferNoSchedule => Verdict::Reluctant(taint),
            Effect::NoSchedule if previous.is_some_and(|intent| intent.runs()) => Verdict::Kept(taint),
            Effect::NoSchedule | Effect::NoExecute => Verdict::Tainted(taint),
        }
    }
}

/// The assignments of one template that must change. `subject` is `None` for a deleted template.
///
/// A site in `previous` that is not among `clusters` has been unregistered. To plan for some clusters only,
/// narrow both alike.
pub fn plan<'a>(
    subject: Option<&Subject>,
    clusters: impl IntoIterator<Item = &'a Cluster>,
    mut previous: BTreeMap<Site, Intent>,
) -> BTreeMap<Site, Intent> {
    let mut changes = BTreeMap::new();
    for cluster in clusters {
        let site = Site::of(cluster);
        let before = previous.remove(&site);
        let after = match subject {
            Some(subject) if subject.judge(cluster, before).placed() => subject.run,
            _ if before.is_some_and(|intent| intent.runs()) => Intent::Remove,
            _ => continue,
        };
        if before != Some(after) {
            changes.insert(site, after);
        }
    }
    let unregistered = previous.into_iter().filter(|(_, intent)| *intent != Intent::Release);
    changes.extend(unregistered.map(|(site, _)| (site, Intent::Release)));
    changes
}

/// One line on why a template is on no cluster, from the verdicts on all of them.
pub fn why_unplaced<'a>(verdicts: impl IntoIterator<Item = (&'a str, Verdict<'a>)>) -> String {
    const SHOWN: usize = 4;
    let mut reasons: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (cluster, verdict) in verdicts {
        reasons.entry(verdict.to_string()).or_default().push(cluster);
    }
    let mut phrases: Vec<String> = (reasons.iter().take(SHOWN))
        .map(|(reason, clusters)| match clusters[..] {
            [one] => format!("{one} {reason}"),
            _ => format!(
                "{} {}",
                clusters.len(),
                reason.replacen("fails ", "fail ", 1).replacen("has ", "have ", 1)
            ),
        })
        .collect();
    match reasons.len() {
        0 => phrases.push("none is registered".into()),
        1..=SHOWN => {}
        more => phrases.push(format!("and {} more reasons", more - SHOWN)),
    }
    format!("matches no cluster: {}", phrases.join(", "))
}

#[cfg(test)]
mod tests;
