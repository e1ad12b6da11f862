//! Creating, changing and deleting clusters and templates.

use std::collections::{BTreeMap, BTreeSet};

use hansa_model::body::{Blob, Cut};
use hansa_model::digest::Digest;
use hansa_model::document::{Cluster, Document, Metadata, Template};
use hansa_model::invalid::Invalid;
use hansa_model::limits;
use hansa_model::name::QualifiedName;
use hansa_model::plan::Subject;
use hansa_model::reply::{Action, Applied};

use crate::draft::Draft;
use crate::journal::{Kind, Topic};
use crate::record::{Change, Content, RevisionRecord};
use crate::view::Item;
use crate::{Error, Hub};

/// What must be true of a document for a write to it to go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Precondition {
    None,
    Absent,
    Present,
    /// Its resource version is one of these.
    Version(Vec<String>),
}

impl Precondition {
    /// `version` is the document's resource version, if it exists.
    pub fn check(&self, kind: Kind, id: &QualifiedName, version: Option<&str>) -> Result<(), Error> {
        match (self, version) {
            (Self::None, _) | (Self::Absent, None) | (Self::Present, Some(_)) => Ok(()),
            (Self::Version(wanted), Some(version)) if wanted.iter().any(|wanted| wanted == version) => Ok(()),
            (Self::Absent, Some(_)) => Err(Error::Exists(kind.describe(id))),
            (Self::Present | Self::Version(_), _) => Err(Error::Stale(kind.describe(id))),
        }
    }
}

/// A document that is ready to be written. Making one hashes all of it, so a large one takes a while.
pub struct Submission(Prepared);

enum Prepared {
    Cluster(Box<Cluster>),
    Template(Metadata, Box<Content>, BTreeMap<Digest, Blob>),
}

impl Submission {
    pub fn new(document: Document) -> Result<Self, Invalid> {
        let (id, Template { metadata, mut spec, .. }) = match document {
            Document::Cluster(cluster) => return Ok(Self(Prepared::Cluster(cluster))),
            Document::Template(template) => (template.id(), *template),
        };
        let level = spec.level();
        let Cut { body, manifests, other_parts, exposures, blobs } = Cut::of(&id, &mut spec)?;
        Ok(Self(Prepared::Template(
            metadata,
            Content { spec, manifests, other_parts, exposures, body, level }.into(),
            blobs,
        )))
    }

    fn topic(&self) -> Topic {
        match &self.0 {
            Prepared::Cluster(cluster) => (Kind::Cluster, cluster.metadata.id()),
            Prepared::Template(metadata, ..) => (Kind::Template, metadata.id()),
        }
    }
}

impl Hub {
    /// Creates or replaces one document, and returns it as it then is.
    pub async fn put(
        &self,
        submission: Submission,
        precondition: Precondition,
    ) -> Result<(Action, Item), Error> {
        let topic = submission.topic();
        let written = self.write_and_read(
            move |draft| draft.put(submission, &precondition),
            move |state, action| Ok((action, state.find(&topic)?)),
        );
        written.await?
    }

    /// Creates or replaces all of the documents, or none.
    pub async fn apply(&self, submissions: Vec<Submission>) -> Result<Vec<Applied>, Error> {
        let draft = move |draft: &mut Draft<'_>| {
            let mut seen = BTreeSet::new();
            let each = submissions.into_iter().map(|submission| {
                let topic = submission.topic();
                if !seen.insert(topic.clone()) {
                    return Err(invalid(&topic, Invalid::new("", "is defined twice")));
                }
                Ok((topic, draft.put(submission, &Precondition::None)?))
            });
            each.collect::<Result<Vec<_>, _>>()
        };
        self.write_and_read(draft, |state, done| {
            done.into_iter().map(|(topic, action)| state.applied(topic, action)).collect()
        })
        .await
    }

    /// Unregisters a cluster at once, reachable or not. What runs there is left as it is.
    pub async fn delete_cluster(&self, name: String, precondition: Precondition) -> Result<(), Error> {
        self.write(move |draft| {
            let metadata = draft.state.clusters.get(&name).map(|cluster| &cluster.metadata);
            check_delete(&Kind::Cluster.named(&name), metadata, &precondition)?;
            draft.clusters.insert(name.clone(), None);
            draft.changes.push(Change::DropCluster(name));
            Ok(())
        })
        .await
    }

    /// Deletes a template and its revisions. Each region removes its objects when it next hears from the hub.
    pub async fn delete_template(&self, id: QualifiedName, precondition: Precondition) -> Result<(), Error> {
        self.write(move |draft| {
            let template = draft.state.templates.get(&id);
            check_delete(
                &(Kind::Template, id.clone()),
                template.map(|template| &template.metadata),
                &precondition,
            )?;
            template
                .into_iter()
                .flat_map(|template| template.revisions.values())
                .for_each(|record| draft.drop_revision(record));
            draft.templates.insert(id.clone(), None);
            draft.changes.push(Change::DropTemplate(id));
            Ok(())
        })
        .await
    }
}

fn invalid((kind, id): &Topic, invalid: Invalid) -> Error {
    Error::Invalid { subject: kind.describe(id), invalid }
}

fn check_delete(
    (kind, id): &Topic,
    stored: Option<&Metadata>,
    precondition: &Precondition,
) -> Result<(), Error> {
    let stored = stored.ok_or_else(|| Error::NotFound(kind.describe(id)))?;
    precondition.check(*kind, id, Some(&stored.resource_version))
}

impl Draft<'_> {
    fn put(&mut self, submission: Submission, precondition: &Precondition) -> Result<Action, Error> {
        let topic = submission.topic();
        let stored = match topic.0 {
            Kind::Template => self.state.templates.get(&topic.1).map(|template| &template.metadata),
            Kind::Cluster | Kind::Region => {
                self.state.clusters.get(&topic.1.name).map(|cluster| &cluster.metadata)
            }
        };
        precondition.check(topic.0, &topic.1, stored.map(|stored| stored.resource_version.as_str()))?;
        let changed = match submission.0 {
            Prepared::Cluster(cluster) => self.put_cluster(cluster),
            Prepared::Template(metadata, content, blobs) => self.put_template(metadata, *content, blobs),
        };
        Ok(match (changed.map_err(|cause| invalid(&topic, cause))?, stored) {
            (false, _) => Action::Unchanged,
            (true, Some(_)) => Action::Updated,
            (true, None) => Action::Created,
        })
    }

    /// Fills in the fields that are the hub's to set.
    fn stamp(&mut self, metadata: &mut Metadata, stored: Option<&Metadata>) {
        metadata.uid = stored.map_or_else(|| self.host.random_id(), |stored| stored.uid.clone());
        metadata.creation_timestamp =
            stored.map_or_else(|| Some(self.now()), |stored| stored.creation_timestamp);
        metadata.resource_version = self.next_sequence().to_string();
    }

    pub fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.host.clock.now().as_second()).unwrap_or_default()
    }

    fn put_cluster(&mut self, mut cluster: Box<Cluster>) -> Result<bool, Invalid> {
        let stored = self.state.clusters.get(&cluster.metadata.name);
        if let Some(stored) = stored {
            if stored.spec.region != cluster.spec.region {
                let reason = format!(
                    "cannot be changed from {}; delete the cluster and register it again",
                    stored.spec.region
                );
                return Err(Invalid::new("spec.region", reason));
            }
            if stored.spec == cluster.spec && stored.metadata.same_as_written(&cluster.metadata) {
                return Ok(false);
            }
        }
        self.stamp(&mut cluster.metadata, stored.map(|stored| &stored.metadata));
        self.clusters.insert(cluster.metadata.name.clone(), Some(*cluster.clone()));
        self.changes.push(Change::PutCluster(cluster));
        Ok(true)
    }

    fn put_template(
        &mut self,
        mut metadata: Metadata,
        content: Content,
        blobs: BTreeMap<Digest, Blob>,
    ) -> Result<bool, Invalid> {
        let id = metadata.id();
        let stored = self.state.templates.get(&id);
        let latest = stored.and_then(|stored| stored.latest());
        let revised = latest.is_none_or(|latest| latest.content != content);
        if !revised && stored.is_some_and(|stored| stored.metadata.same_as_written(&metadata)) {
            return Ok(false);
        }
        self.stamp(&mut metadata, stored.map(|stored| &stored.metadata));
        self.changes.push(Change::PutTemplate(metadata));
        if !revised {
            return Ok(true);
        }

        let revision = latest.map_or(1, |latest| latest.revision + 1);
        self.templates.insert(
            id.clone(),
            Some(Subject::new(&content.spec.placement, revision, content.body, content.level)?),
        );
        for (digest, blob) in blobs {
            if *self.uses(digest) == 0 {
                self.changes.push(Change::PutBlob(digest, blob));
            }
        }
        content.blobs().for_each(|blob| *self.uses(blob) += 1);
        let record = RevisionRecord { template: id, revision, created_at: self.now(), content };
        self.changes.push(Change::PutRevision(record.into()));
        let earlier = stored.into_iter().flat_map(|stored| stored.revisions.values().rev());
        earlier.skip(limits::REVISIONS - 1).for_each(|record| self.drop_revision(record));
        Ok(true)
    }

    fn drop_revision(&mut self, record: &RevisionRecord) {
        record.content.blobs().for_each(|blob| *self.uses(blob) -= 1);
        self.changes.push(Change::DropRevision(record.template.clone(), record.revision));
    }
}
