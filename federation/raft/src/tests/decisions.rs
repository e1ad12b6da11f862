//! The pure parts: the map's rule and the record format.

use std::collections::BTreeMap;

use openraft::EntryPayload;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::put;
use crate::consensus::{LeaderId, LogEntry, LogId};
use crate::net::wire::Request;
use crate::state::execute;
use crate::{Command, State, record};

fn commands() -> impl Strategy<Value = Command> {
    let key = || "[ab/é]{0,4}";
    let value = option::weighted(0.8, vec(any::<u8>(), 0..3).prop_map(Into::into));
    (vec((key(), option::of(0..8u64)), 0..2), vec((key(), value), 0..20))
        .prop_map(|(expectations, changes)| Command { expectations, changes })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_state_behaves_as_a_plain_map(commands in vec(commands(), 0..40), prefix in "[ab/é]{0,2}") {
        let (mut state, mut plain) = (State::default(), BTreeMap::new());
        for (index, command) in (0..).zip(commands) {
            prop_assert!(record::encode(&command).unwrap().len() <= command.size() + 3);
            let holds = command.expectations.iter().all(|(key, at)| plain.get(key).map(|(at, _)| *at) == *at);
            prop_assert_eq!(execute(&mut state.entries, index, &command), holds);
            for (key, value) in command.changes.into_iter().filter(|_| holds) {
                plain.remove(&key);
                plain.extend(value.map(|value| (key, (index, value))));
            }
        }
        let found: Vec<_> = state.under(&prefix).map(|(key, e)| (key, (e.version, e.value.clone()))).collect();
        let wanted = plain.iter().filter_map(|(key, entry)| Some((key.strip_prefix(&prefix)?, entry.clone())));
        prop_assert_eq!(found, wanted.collect::<Vec<_>>());
    }

    #[test]
    fn a_cut_request_is_an_error(command in commands(), cut in any::<prop::sample::Index>()) {
        let message = record::encode(&command).unwrap();
        let request = Request::Tell { from: "a".into(), group: None, to: "b".into(), topic: "t".into(), message };
        let whole = record::encode(&request).unwrap();
        prop_assert!(record::decode::<Request>(&whole).is_ok());
        prop_assert!(record::decode::<Request>(&whole[..cut.index(whole.len())]).is_err());
    }
}

/// The bytes follow from postcard's specification: varints, and a length or tag before what varies.
#[test]
fn the_format_of_a_log_entry_never_changes() {
    let mut command = put("k", "v");
    command.expect("e", Some(9));
    command.delete("d");
    let log_id = LogId::new(LeaderId { term: 2, node_id: 3 }, 300);
    let entry = record::LogEntry::from(LogEntry { log_id, payload: EntryPayload::Normal(command) });
    let bytes = [&[1, 2, 3, 0xac, 2, 1][..], &[1, 1, b'e', 1, 9], &[2, 1, b'k', 1, 1, b'v', 1, b'd', 0]];
    assert_eq!(record::encode(&entry).unwrap(), bytes.concat());
}

#[test]
fn a_command_is_logged_without_its_values() {
    let command = put("key", "hunter2");
    assert!(!format!("{command} {command:?}").contains("hunter2"));
}
