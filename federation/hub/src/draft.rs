//! A write while it is being worked out: its changes so far, and the planning that they call for.

use std::collections::{BTreeMap, BTreeSet};

use hansa_host::Host;
use hansa_model::assignment::{Assignment, AssignmentKey};
use hansa_model::digest::Digest;
use hansa_model::document::Cluster;
use hansa_model::name::QualifiedName;
use hansa_model::plan::{Site, Subject, plan};

use crate::record::{AssignmentRecord, Change};
use crate::state::State;

pub struct Draft<'a> {
    pub state: &'a State,
    pub host: &'a Host,
    pub changes: Vec<Change>,
    /// The clusters and templates that need planning, as they will be; `None` for deleted.
    pub clusters: BTreeMap<String, Option<Cluster>>,
    pub templates: BTreeMap<QualifiedName, Option<Subject>>,
    /// How many revisions will refer to a blob, where that changes.
    uses: BTreeMap<Digest, usize>,
    sequence: u64,
}

/// A finished draft.
pub struct Write {
    /// Made in one transaction.
    pub changes: Vec<Change>,
    /// These follow from the changes, so they can be made in several and worked out again after a crash.
    pub assignments: Vec<AssignmentRecord>,
    /// The highest sequence number used.
    pub sequence: u64,
}

impl<'a> Draft<'a> {
    pub fn new(state: &'a State, host: &'a Host) -> Self {
        Self {
            state,
            host,
            changes: Vec::new(),
            clusters: BTreeMap::new(),
            templates: BTreeMap::new(),
            uses: BTreeMap::new(),
            sequence: state.sequence(),
        }
    }

    pub fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    pub fn uses(&mut self, blob: Digest) -> &mut usize {
        self.uses.entry(blob).or_insert_with(|| self.state.uses.get(&blob).copied().unwrap_or(0))
    }

    /// Has every template planned, deleted ones too.
    pub fn plan_everything(&mut self) {
        self.templates = self.every_template().map(|id| (id.clone(), self.subject(id).cloned())).collect();
    }

    fn every_template(&self) -> impl Iterator<Item = &'a QualifiedName> + use<'a> {
        self.state.templates.keys().chain(self.state.sites.keys()).collect::<BTreeSet<_>>().into_iter()
    }

    fn subject(&self, id: &QualifiedName) -> Option<&'a Subject> {
        self.state.templates.get(id)?.subject.as_ref()
    }

    /// Plans what changed: a changed template for every cluster, and the others for the changed clusters.
    pub fn finish(mut self) -> Write {
        let state = self.state;
        let unused =
            self.uses.iter().filter(|(_, uses)| **uses == 0).map(|(blob, _)| Change::DropBlob(*blob));
        self.changes.extend(unused);

        let previous = |id: &QualifiedName, everywhere: bool| {
            let sites = state.sites.get(id).into_iter().flatten();
            (sites.filter(|site| everywhere || self.clusters.contains_key(&site.cluster)))
                .filter_map(|site| Some((site.clone(), state.intent(id, site)?)))
                .collect()
        };
        let changed = || self.clusters.values().flatten();
        let unchanged =
            || state.clusters.values().filter(|cluster| !self.clusters.contains_key(&cluster.metadata.name));
        let mut plans: Vec<_> = (self.templates.iter())
            .map(|(id, subject)| {
                (id, plan(subject.as_ref(), unchanged().chain(changed()), previous(id, true)))
            })
            .collect();
        if !self.clusters.is_empty() {
            let others = self.every_template().filter(|id| !self.templates.contains_key(id));
            plans.extend(others.map(|id| (id, plan(self.subject(id), changed(), previous(id, false)))));
        }

        let mut assignments = Vec::new();
        for (template, rows) in plans {
            for (Site { cluster, region }, intent) in rows {
                self.sequence += 1;
                let key = AssignmentKey { cluster, template: template.clone() };
                assignments.push(AssignmentRecord {
                    region,
                    assignment: Assignment { key, sequence: self.sequence, intent },
                });
            }
        }
        Write { changes: self.changes, assignments, sequence: self.sequence }
    }
}
