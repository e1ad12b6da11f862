//! One pass over one assignment: look, list what is new, write stage by stage, prune, and say how it stands.
//!
//! A pass over objects that are all as wanted makes no request.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use hansa_drivers::Error;
use hansa_model::assignment::AssignmentKey;
use hansa_model::name::QualifiedName;
use hansa_model::reconcile::{Author, Claimants, Fate, Inventory, Listed, Step, Want, decide, outcome};
use hansa_model::resource::{Live, ObjectKey, ObjectRef, Observation, Rendered, Resource};
use hansa_model::status::{Health, Outcome, SyncState};
use hansa_raft::Command;

use super::Cluster;
use crate::layout::{self, Versioned};

/// How often an object is read and written again at once when someone else changes it in between.
pub const ATTEMPTS: usize = 3;

pub struct Pass {
    pub cluster: Arc<Cluster>,
    pub author: Author,
    pub key: AssignmentKey,
    /// Anything is to run; if not, everything listed is pruned.
    pub runs: bool,
    /// The version of the row that the pass is about.
    pub row: u64,
    pub rendered: Result<Arc<Rendered>, String>,
    pub inventory: Result<Versioned<Inventory>, String>,
    /// One for each rendered resource.
    pub claimants: Vec<Claimants>,
    /// One for each object that is listed and no longer wanted.
    pub wants: BTreeMap<ObjectKey, Want>,
    pub refused: BTreeMap<ObjectKey, String>,
}

pub struct Passed {
    pub template: QualifiedName,
    pub row: u64,
    pub outcome: Outcome,
    /// Something is left that no event may announce.
    pub unfinished: bool,
    pub repaired: bool,
    pub refused: BTreeMap<ObjectKey, String>,
}

/// One wanted object on its way through a pass.
struct Object<'a> {
    resource: &'a Resource,
    claimants: &'a Claimants,
    /// The inventory listed it as made when the pass began.
    made: bool,
    seen: Observation,
    /// Why it was not written, if it needed to be.
    setback: Option<Fate>,
    repaired: bool,
}

impl Pass {
    pub async fn run(self) -> Passed {
        let mut passed = Passed {
            template: self.key.template.clone(),
            row: self.row,
            outcome: Outcome::plain(SyncState::Applying, "asking the cluster which kinds it has"),
            unfinished: false,
            repaired: false,
            refused: BTreeMap::new(),
        };
        match (&self.rendered, &self.inventory) {
            // Until every kind is known, the order is not.
            (Ok(rendered), Ok(_)) if rendered.unresolved.iter().any(|object| object.reason.is_none()) => {}
            (Ok(rendered), Ok(inventory)) => self.settle(rendered, inventory.clone(), &mut passed).await,
            (Err(reason), _) | (_, Err(reason)) => {
                passed.outcome =
                    Outcome { health: Health::Degraded, ..Outcome::plain(SyncState::Failed, reason) };
            }
        }
        passed
    }

    async fn settle(&self, rendered: &Rendered, mut inventory: Versioned<Inventory>, passed: &mut Passed) {
        let mut objects: Vec<Object<'_>> = (rendered.resources.iter().zip(&self.claimants))
            .map(|(resource, claimants)| Object {
                resource,
                claimants,
                made: inventory.value.0.get(&resource.id.key).is_some_and(|listed| listed.made),
                seen: self.cluster.driver.observe(&resource.id),
                setback: self.refused.get(&resource.id.key).cloned().map(Fate::Failed),
                repaired: false,
            })
            .collect();
        if objects.iter().any(|object| self.step(object) != Step::Keep)
            || self.grown(&objects, inventory.value.clone()) != inventory.value
        {
            match self.permit().await {
                Ok(()) => self.apply(&mut objects, &mut inventory).await,
                Err(reason) => self.hold_back(objects.iter_mut(), &reason),
            }
        }

        passed.repaired = objects.iter().any(|object| object.repaired);
        passed.unfinished = objects.iter().any(|object| object.setback.is_some());
        for object in &objects {
            if let Some(Fate::Failed(reason)) = &object.setback {
                passed.refused.insert(object.resource.id.key.clone(), reason.clone());
            }
        }
        let unresolved = rendered
            .unresolved
            .iter()
            .map(|object| (object.id.key.clone(), Fate::unresolved(object, &rendered.resources)));
        let mut fates: Vec<_> = objects
            .into_iter()
            .map(|object| (object.resource.id.key.clone(), self.fate(object)))
            .chain(unresolved)
            .collect();
        if fates.iter().all(|(_, fate)| matches!(fate, Fate::Applied(_) | Fate::Held(_))) {
            fates.extend(self.prune(&mut inventory).await);
        }
        passed.unfinished |= fates.iter().any(|(_, fate)| !matches!(fate, Fate::Applied(_)));
        passed.outcome = outcome(self.runs, &fates);
    }

    fn step(&self, object: &Object<'_>) -> Step {
        match self.holds(&object.resource.id.key) {
            Ok(false) => decide(object.claimants, &object.seen, &self.author, object.made),
            Ok(true) => Step::Held,
            Err(reason) => Step::Wait(reason),
        }
    }

    /// Whether the object is in a namespace that is to be left alone.
    pub fn holds(&self, key: &ObjectKey) -> Result<bool, String> {
        if key.namespace.is_empty() { Ok(false) } else { self.cluster.driver.holds(&key.namespace) }
    }

    pub fn note(&self, reason: &str, object: &ObjectKey) {
        tracing::info!(cluster = self.cluster.name, %object, "{}", reason.to_lowercase());
        self.cluster.agent.events.about(&self.cluster.name, Some(&self.key.template), reason, object);
    }

    fn hold_back<'a: 'b, 'b>(&self, objects: impl Iterator<Item = &'b mut Object<'a>>, reason: &str) {
        for object in objects.filter(|object| matches!(self.step(object), Step::Write(..))) {
            object.setback.get_or_insert_with(|| Fate::Waiting(reason.into()));
        }
    }

    async fn apply(&self, objects: &mut [Object<'_>], inventory: &mut Versioned<Inventory>) {
        // The watches see only Hansa's own objects, and someone else's must never be listed.
        let unsure =
            objects.iter_mut().filter(|object| object.seen.live().is_none() && object.setback.is_none());
        join_all(unsure.map(|object| async { object.seen = self.read(&object.resource.id).await })).await;

        if let Err(reason) = self.record(inventory, self.grown(objects, inventory.value.clone())).await {
            for object in
                objects.iter_mut().filter(|object| !inventory.value.0.contains_key(&object.resource.id.key))
            {
                object.setback.get_or_insert_with(|| Fate::Waiting(reason.clone()));
            }
        }

        for stage in objects.chunk_by_mut(|a, b| a.resource.stage == b.resource.stage) {
            let ready = stage.iter_mut().filter(|object| {
                object.setback.is_none() && inventory.value.0.contains_key(&object.resource.id.key)
            });
            join_all(ready.map(|object| self.write(object))).await;
        }
        // If this fails, the next pass notes what was made.
        drop(self.record(inventory, self.grown(objects, inventory.value.clone())).await);
    }

    /// The inventory with every object that is Hansa's, or is about to be.
    fn grown(&self, objects: &[Object<'_>], mut inventory: Inventory) -> Inventory {
        for object in objects.iter().filter(|object| object.setback.is_none()) {
            let made = match self.step(object) {
                Step::Keep | Step::Verify(..) => true,
                Step::Write(..) => object.made,
                _ => continue,
            };
            inventory.0.insert(object.resource.id.key.clone(), Listed::of(object.resource, made));
        }
        inventory
    }

    async fn write(&self, object: &mut Object<'_>) {
        if self.step(object) == Step::Keep {
            return;
        }
        let (driver, id) = (&self.cluster.driver, &object.resource.id);
        let _turn = self.cluster.requests.acquire().await;
        if let fresher @ Observation::Present(_) = driver.observe(id) {
            object.seen = fresher;
        }
        for _ in 0..ATTEMPTS {
            let step = self.step(object);
            let (Step::Write(resource, stamp) | Step::Verify(resource, stamp)) = &step else { return };
            let permit = match object.seen.live() {
                Some(_) => self.permit().await,
                None => self.permit_creating().await,
            };
            if let Err(reason) = permit {
                object.setback = Some(Fate::Waiting(reason));
                return;
            }
            match driver.apply(resource, stamp, object.seen.live()).await {
                Ok(()) => {
                    let same = |live: &Live| live.stamp.as_ref().is_none_or(|old| old == stamp);
                    object.repaired =
                        object.made && matches!(step, Step::Write(..)) && object.seen.live().is_none_or(same);
                    if object.repaired {
                        self.note("Repaired", &id.key);
                    }
                    object.seen = driver.observe(id);
                    return;
                }
                Err(Error::Stale) => object.seen = driver.read(id).await,
                Err(Error::Failed(reason)) => {
                    object.setback = Some(Fate::Failed(reason));
                    return;
                }
            }
        }
        object.setback = Some(Fate::Waiting(Error::Stale.to_string()));
    }

    fn fate(&self, mut object: Object<'_>) -> Fate {
        // What a single read has shown will not be followed up unless the watch works.
        if let unwatched @ Observation::Unknown(_) = self.cluster.driver.observe(&object.resource.id) {
            object.seen = unwatched;
        }
        match (self.step(&object), object.seen, object.setback) {
            (_, _, Some(setback)) => setback,
            (_, Observation::Unknown(reason), _) => Fate::Unknown(reason),
            (Step::Keep | Step::Verify(..), Observation::Present(live), _) => Fate::Applied(live),
            (Step::Held, Observation::Present(live), _) => Fate::Held(Some(live)),
            (Step::Held, ..) => Fate::Held(None),
            (Step::Refuse(reason), ..) => Fate::Failed(reason),
            (Step::Wait(reason), ..) => Fate::Waiting(reason),
            _ => Fate::Waiting("has not been applied yet".into()),
        }
    }

    pub async fn read(&self, id: &ObjectRef) -> Observation {
        let _turn = self.cluster.requests.acquire().await;
        self.cluster.driver.read(id).await
    }

    /// Whether this agent may write for this assignment at this moment. Asked before every write.
    pub async fn permit(&self) -> Result<(), String> {
        self.cluster.permits.check(self.author.version).await?;
        let row = layout::version_of(&self.cluster.agent.state(), &layout::assignment_key(&self.key));
        if row == Some(self.row) { Ok(()) } else { Err("a later change has come".into()) }
    }

    /// No stamp guards what is absent, and a holder learns only at its next renewal that a new leader has
    /// pre-empted it. So an agent that does not lead looks at the lease before it makes an object.
    async fn permit_creating(&self) -> Result<(), String> {
        self.permit().await?;
        let agent = &self.cluster.agent;
        let Some(fence) = self.cluster.driver.fence().filter(|_| !agent.leading()) else { return Ok(()) };
        match fence.read().await.map_err(|error| error.to_string())? {
            Some(held) if held.lease.holder != agent.settings.name => {
                Err(format!("agent {} has taken the cluster's fence", held.lease.holder))
            }
            _ => self.permit().await,
        }
    }

    /// Commits a new inventory, provided that neither it nor the assignment has changed.
    pub async fn record(&self, inventory: &mut Versioned<Inventory>, new: Inventory) -> Result<(), String> {
        if new == inventory.value {
            return Ok(());
        }
        let key = layout::inventory_key(&self.key);
        let mut command = Command::default();
        command.expect(layout::assignment_key(&self.key), Some(self.row));
        command.expect(&key, inventory.version);
        if new.0.is_empty() {
            command.delete(&key);
        } else {
            command.put(&key, layout::encode(&new));
        }
        let agent = &self.cluster.agent;
        agent
            .group
            .propose(command)
            .await
            .map_err(|error| format!("cannot record it in the region: {error}"))?;
        *inventory = layout::inventory(&agent.state(), &self.key)?;
        Ok(())
    }
}
