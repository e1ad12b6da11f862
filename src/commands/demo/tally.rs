//! Counts the demo's requests, and says which of its promises the counts break.

use std::collections::BTreeMap;

use crate::output::Table;

pub const OLD: &str = "hello, v1";
pub const NEW: &str = "hello, v2";

pub const CUT: &str = "eu-west";
pub const LINKED: &str = "us-east";
pub const UNSELECTED: &str = "ap-south";

/// Fewer answers than this, from a region in a phase, prove nothing about it.
pub const ENOUGH: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Before,
    Cut,
    Healed,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub old: usize,
    pub new: usize,
    pub failed: usize,
    /// Failed requests to the replica that the demo killed, before every agent listed its successor.
    pub to_killed: usize,
}

#[derive(Default)]
pub struct Tally {
    pub phase: Phase,
    /// The address of the killed replica, until it has been replaced.
    pub killed: Option<String>,
    counts: BTreeMap<(String, Phase), Counts>,
    first_failure: Option<String>,
}

impl Tally {
    /// Counts an answer, or why there was none, under the phase in which it came.
    pub fn record(&mut self, region: &str, to_killed: bool, answer: Result<String, String>) {
        let counts = self.counts.entry((region.into(), self.phase)).or_default();
        match answer.as_deref() {
            Ok(OLD) => counts.old += 1,
            Ok(NEW) => counts.new += 1,
            Err(_) if to_killed => counts.to_killed += 1,
            other => {
                counts.failed += 1;
                let why = other.map_or_else(String::clone, |message| format!("it answered {message:?}"));
                self.first_failure.get_or_insert(format!("in {region}, {why}"));
            }
        }
    }

    pub fn counts(&self, region: &str, phase: Phase) -> Counts {
        self.counts.get(&(region.into(), phase)).copied().unwrap_or_default()
    }

    /// Whether both serving regions have answered often enough in this phase.
    pub fn has_enough(&self, phase: Phase) -> bool {
        [CUT, LINKED]
            .map(|region| self.counts(region, phase))
            .iter()
            .all(|counts| counts.old + counts.new >= ENOUGH)
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(&["REGION", "PHASE", "SAID V1", "SAID V2", "FAILED", "LOST TO THE KILL"]);
        for ((region, phase), Counts { old, new, failed, to_killed }) in &self.counts {
            let numbers = [old, new, failed, to_killed].map(usize::to_string);
            table.add([region.clone(), format!("{phase:?}").to_lowercase()].into_iter().chain(numbers));
        }
        table
    }

    pub fn broken_promises(&self) -> Vec<String> {
        let failed: usize = self.counts.values().map(|counts| counts.failed).sum();
        let mut broken =
            Vec::from_iter(self.first_failure.iter().map(|why| format!("{failed} failed; first {why}")));
        let mut promise = |holds: bool, otherwise: String| broken.extend((!holds).then_some(otherwise));
        for phase in [Phase::Before, Phase::Cut, Phase::Healed] {
            promise(self.has_enough(phase), format!("too few requests were answered in phase {phase:?}"));
        }
        promise(self.counts(CUT, Phase::Cut).new == 0, format!("{CUT} got the change while it was cut off"));
        promise(
            self.counts(LINKED, Phase::Cut).new > 0,
            format!("{LINKED} never served the change during the cut"),
        );
        promise(
            self.counts(CUT, Phase::Healed).new > 0,
            format!("{CUT} never served the change after healing"),
        );
        let stray = self.counts.keys().any(|(region, _)| region == UNSELECTED);
        promise(!stray, format!("{UNSELECTED} did not always answer that it has no replica"));
        broken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run that keeps every promise, and then one more request.
    fn broken(phase: Phase, region: &str, to_killed: bool, answer: Result<&str, &str>) -> Vec<String> {
        let mut tally = Tally::default();
        for (phase, cut, linked) in
            [(Phase::Before, OLD, OLD), (Phase::Cut, OLD, NEW), (Phase::Healed, NEW, NEW)]
        {
            tally.phase = phase;
            for (region, message) in [(CUT, cut), (LINKED, linked)].repeat(ENOUGH) {
                tally.record(region, false, Ok(message.into()));
            }
        }
        tally.phase = phase;
        tally.record(region, to_killed, answer.map(String::from).map_err(String::from));
        tally.broken_promises()
    }

    #[test]
    fn only_a_request_to_the_killed_replica_may_fail() {
        assert_eq!(broken(Phase::Cut, CUT, true, Err("refused")), [""; 0]);
        assert_eq!(broken(Phase::Cut, CUT, false, Err("refused")), ["1 failed; first in eu-west, refused"]);
        assert_eq!(
            broken(Phase::Healed, LINKED, false, Ok("?")),
            ["1 failed; first in us-east, it answered \"?\""]
        );
    }

    #[test]
    fn one_answer_from_the_wrong_place_or_revision_breaks_a_promise() {
        assert_eq!(broken(Phase::Cut, CUT, false, Ok(NEW)), ["eu-west got the change while it was cut off"]);
        assert!(broken(Phase::Before, UNSELECTED, false, Ok(OLD))[0].starts_with("ap-south"));
    }

    #[test]
    fn no_traffic_proves_nothing() {
        assert_eq!(Tally::default().broken_promises().len(), 5);
    }
}
