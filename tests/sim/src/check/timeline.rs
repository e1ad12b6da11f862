//! A history, indexed for the questions that checkers ask of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::trail::Trail;
use super::{Check, Violation};
use crate::fault::Fault;
use crate::history::{Entry, Event, Time};
use crate::topology::{AGENTS, Node, Region};

pub struct Timeline<'a> {
    pub history: &'a [Entry],
    pub trail: Trail,
    faults: BTreeMap<usize, (Range<Time>, Fault)>,
    standings: [Vec<Standing>; AGENTS.len()],
}

#[derive(Clone, Copy, Default)]
struct Standing {
    since: Time,
    leading: bool,
    index: u64,
}

/// The span of this length that ends at `at`.
pub fn before(at: Time, seconds: u64) -> Range<Time> {
    at.saturating_sub(Duration::from_secs(seconds))..at
}

impl<'a> Timeline<'a> {
    pub fn of(history: &'a [Entry]) -> Self {
        let (faults, standings) = Default::default();
        let mut timeline = Self { history, trail: Trail::of(history), faults, standings };
        for Entry { at, event } in history {
            match *event {
                Event::Began(id, fault) => {
                    timeline.faults.insert(id, (*at..Time::MAX, fault));
                    for agent in (0..AGENTS.len()).filter(|agent| fault.kills(Node::Agent(*agent))) {
                        let index = if fault == Fault::Wipe(agent) { 0 } else { timeline.index(agent, *at) };
                        timeline.standings[agent].push(Standing { since: *at, leading: false, index });
                    }
                }
                Event::Ended(id) => {
                    timeline.faults.get_mut(&id).into_iter().for_each(|(span, _)| span.end = *at)
                }
                Event::Raft { agent, leading, index } => {
                    timeline.standings[agent].push(Standing { since: *at, leading, index });
                }
                _ => {}
            }
        }
        timeline
    }

    /// A violation for each event that `judge` has a complaint about.
    pub fn judge(
        &self,
        check: Check,
        mut judge: impl FnMut(Time, &Event) -> Option<String>,
    ) -> Vec<Violation> {
        self.history
            .iter()
            .filter_map(|entry| Some(check.broken(entry.at, judge(entry.at, &entry.event)?)))
            .collect()
    }

    pub fn within(&self, span: &Range<Time>) -> &'a [Entry] {
        let from = self.history.partition_point(|entry| entry.at < span.start);
        &self.history[from..self.history.partition_point(|entry| entry.at <= span.end)]
    }

    /// The faults that touch the span, even at one of its ends.
    pub fn faults(&self, span: &Range<Time>) -> impl Iterator<Item = (Range<Time>, Fault)> {
        self.faults.values().filter(|(own, _)| own.start <= span.end && span.start <= own.end).cloned()
    }

    pub fn any_fault(&self, span: &Range<Time>, test: impl Fn(Fault) -> bool) -> bool {
        self.faults(span).any(|(_, fault)| test(fault))
    }

    /// When the region was cut off from the hub, if it is so throughout the span.
    pub fn cut_off_since(&self, region: Region, span: &Range<Time>) -> Option<Time> {
        let covers = |(own, fault): &(Range<Time>, Fault)| {
            fault.cuts_off(region) && own.start <= span.start && span.end < own.end
        };
        self.faults(span).filter(covers).map(|(own, _)| own.start).min()
    }

    fn until(&self, agent: usize, at: Time) -> &[Standing] {
        let all = &self.standings[agent];
        &all[..all.partition_point(|standing| standing.since <= at)]
    }

    /// How far the agent's disk had applied the log.
    pub fn index(&self, agent: usize, at: Time) -> u64 {
        self.until(agent, at).last().map_or(0, |standing| standing.index)
    }

    /// How far any of the region's agents had ever applied it.
    pub fn furthest(&self, region: Region, at: Time) -> u64 {
        region
            .agents()
            .flat_map(|agent| self.until(agent, at))
            .map(|standing| standing.index)
            .max()
            .unwrap_or(0)
    }

    /// Whether the agent led at any moment of the span.
    pub fn led(&self, agent: usize, span: &Range<Time>) -> bool {
        let standings = self.until(agent, span.end);
        let first = standings.partition_point(|standing| standing.since < span.start).saturating_sub(1);
        standings[first..].iter().any(|standing| standing.leading)
    }

    pub fn leaderless(&self, region: Region, span: &Range<Time>) -> bool {
        !region.agents().any(|agent| self.led(agent, span))
    }
}
