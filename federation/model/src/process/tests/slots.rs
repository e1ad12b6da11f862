//! Placement, over histories of agents that come and go.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::process::slots::{Counts, Roster, Slots, loads, spread};

/// One letter an agent: `L` is live, `A` awaited, and any other gone.
fn roster(states: &str) -> Roster {
    let those = |state| states.match_indices(state).map(|(agent, _)| agent.to_string()).collect();
    Roster { live: those('L'), awaited: those('A') }
}

fn respread(wanted: &[u32], services: &[Slots], roster: &Roster) -> Vec<Slots> {
    spread(&wanted.iter().copied().zip(services).collect::<Vec<_>>(), roster)
}

/// One after another, as they are applied.
fn created(wanted: &[u32], roster: &Roster) -> Vec<Slots> {
    let mut loads = Counts::new();
    wanted.iter().map(|&replicas| Slots::default().place(replicas, roster, &mut loads)).collect()
}

fn gap(counts: &Counts, roster: &Roster) -> u32 {
    let counts = || roster.live.iter().map(|agent| counts.get(agent).copied().unwrap_or(0));
    counts().max().unwrap() - counts().min().unwrap()
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_history_gives_even_shares_that_stay_put(history in vec(("L[LLAG]{4}", vec(0..12u32, 6), any::<bool>()), 1..8)) {
        let mut services = vec![Slots::default(); 6];
        for (states, wanted, handed_over) in history {
            let roster = roster(&states);
            let placed = respread(&wanted, &services, &roster);
            for ((before, after), &replicas) in services.iter().zip(&placed).zip(&wanted) {
                prop_assert_eq!(after.shares.values().sum::<u32>(), replicas);
                prop_assert!(gap(&after.shares, &roster) <= 1);
                for agent in after.owners() {
                    let kept = roster.awaited.contains(agent) && after.of(agent) <= before.of(agent);
                    prop_assert!(roster.live.contains(agent) || kept);
                }
                if replicas == before.shares.values().sum::<u32>() && replicas > 0 {
                    prop_assert!(roster.live.union(&roster.awaited).all(|agent| after.of(agent) >= before.of(agent)));
                }
            }
            prop_assert_eq!(&respread(&wanted, &placed, &roster), &placed);
            services = placed;
            services.iter_mut().filter(|_| handed_over).for_each(|slots| slots.held.clear());
        }
    }

    #[test]
    fn loads_are_even_before_and_after_an_agent_is_away(wanted in vec(0..5u32, 0..30), away in "L[LG]{2}") {
        let (all, fewer) = (roster("LLL"), roster(&away));
        let before = created(&wanted, &all);
        prop_assert!(gap(&loads(&before), &all) <= 1);
        let during = respread(&wanted, &before, &fewer);
        prop_assert!(during.iter().all(|slots| slots.held.is_empty()), "a survivor gave up a slot");
        prop_assert!(gap(&loads(&respread(&wanted, &during, &all)), &all) <= 1);
    }

    #[test]
    fn scaling_only_adds_or_only_removes(from in 0..40u32, to in 0..40u32, others in vec(0..5u32, 0..5)) {
        let roster = roster("LLLLL");
        let services = created(&[vec![from], others].concat(), &roster);
        let scaled = services[0].place(to, &roster, &mut loads(&services));
        let moved: u32 = roster.live.iter().map(|agent| scaled.of(agent).abs_diff(services[0].of(agent))).sum();
        prop_assert_eq!(moved, from.abs_diff(to));
    }

    #[test]
    fn deleting_services_moves_no_other(services in vec((0..5u32, any::<bool>()), 0..30)) {
        let roster = roster("LLL");
        let all = created(&services.iter().map(|service| service.0).collect::<Vec<_>>(), &roster);
        let kept = services.iter().zip(all).filter(|(service, _)| service.1);
        let (wanted, left): (Vec<_>, Vec<_>) = kept.map(|(service, slots)| (service.0, slots)).unzip();
        prop_assert_eq!(respread(&wanted, &left, &roster), left);
    }
}
