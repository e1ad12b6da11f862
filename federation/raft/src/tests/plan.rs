//! The pure decisions about members: the leader's next step, retirement, and whether to recover.
//!
//! Agents have one-letter names, and `a`'s first node is 1, `b`'s 2 and so on.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::consensus::Membership;
use crate::net::wire::Status;
use crate::plan::{Step, next_step};
use crate::recovery::obstacle;
use crate::retirement::judge;
use crate::{Retirement, lineage};

fn names(letters: &str) -> BTreeSet<String> {
    letters.chars().map(String::from).collect()
}

fn node(letter: char) -> u64 {
    u64::from(letter) - u64::from('a') + 1
}

fn nodes(letters: &str) -> BTreeSet<u64> {
    letters.chars().map(node).collect()
}

fn group(voters: &[&str], learners: &str) -> Membership {
    let all = voters.concat() + learners;
    let all: BTreeMap<_, _> = all.chars().map(|letter| (node(letter), letter.to_string())).collect();
    Membership::new(voters.iter().map(|voters| nodes(voters)).collect(), all).unwrap()
}

fn status(letter: char, listed: &str) -> Status {
    let (name, group, members) = (letter.into(), Some("ours".into()), BTreeSet::new());
    Status { name, node: node(letter), group, founds: false, listed: names(listed), members, leading: false }
}

/// `"a:abc b:a"` says that `a` lists three peers and `b` one.
fn answers(text: &str) -> Vec<Status> {
    text.split_whitespace().map(|answer| status(answer.chars().next().unwrap(), &answer[2..])).collect()
}

fn step(membership: &Membership, text: &str, caught_up: &str) -> Option<Step> {
    next_step(membership, "ours", &answers(text), &nodes(caught_up))
}

fn awaits(letters: &str) -> Option<Step> {
    Some(Step::Await(names(letters).into_iter().collect()))
}

#[test]
fn growth_is_taken_up_from_any_point() {
    let (all, promote) = ("a:abc b:abc c:abc", Some(Step::SetVoters(nodes("abc"))));
    assert_eq!(step(&group(&["a"], ""), "a:abc", "a"), awaits("bc"));
    assert_eq!(step(&group(&["a"], ""), "a:abc b:abc", "a"), Some(Step::AddLearner(2, "b".into())));
    assert_eq!(step(&group(&["a"], "b"), "a:abc b:abc c:cde", "ab"), awaits("c"));
    assert_eq!(step(&group(&["a"], "bc"), all, "ab"), awaits("c"));
    assert_eq!(step(&group(&["a"], "bc"), "a:abc b:abc", "abc"), awaits("c"));
    assert_eq!(step(&group(&["a"], "bc"), all, "abc"), promote);
    assert_eq!(step(&group(&["a", "abc"], ""), "a:a", ""), promote);
    assert_eq!(step(&group(&["abc"], ""), all, "abc"), None);
    assert_eq!(step(&group(&["a"], "b"), "a:a b:abc", "ab"), Some(Step::DropLearner(2)));
}

#[test]
fn a_group_shrinks_on_the_word_of_most_voters_and_of_all_who_stay() {
    let (three, five) = (group(&["abc"], ""), group(&["abcde"], ""));
    assert_eq!(step(&three, "a:a", "abc"), None);
    assert_eq!(step(&three, "a:a b:abc c:abc", "abc"), None);
    assert_eq!(step(&three, "b:a c:a", "abc"), awaits("a"));
    assert_eq!(step(&three, "c:abc a:a b:a", "abc"), Some(Step::SetVoters(nodes("a"))));
    assert_eq!(step(&five, "a:abc b:abc c:abcde d:abc e:abc", "abcde"), awaits("c"));
    assert_eq!(step(&five, "a:abc b:abc c:abc", "abc"), Some(Step::SetVoters(nodes("abc"))));
}

#[test]
fn a_lone_agent_is_renamed_first_and_a_copy_of_its_disk_is_kept_out() {
    let own = Status { name: "z".into(), ..status('a', "zbc") };
    assert_eq!(next_step(&group(&["a"], ""), "ours", &[own], &nodes("a")), Some(Step::Rename(1, "z".into())));
    let answers = [status('a', "abc"), Status { node: 1, ..status('b', "abc") }];
    assert_eq!(next_step(&group(&["a"], ""), "ours", &answers, &nodes("a")), awaits("bc"));
}

#[test]
fn a_replacement_is_taken_up_from_any_point() {
    let step = |voters: &[[u64; 3]], extra: &[u64], answer: (u64, Option<&str>), caught_up: &[u64]| {
        let mut names = BTreeMap::from([(1, "a".to_owned()), (2, "b".into()), (3, "c".into())]);
        names.extend(extra.iter().map(|node| (*node, "c".into())));
        let membership =
            Membership::new(voters.iter().copied().map(BTreeSet::from).collect(), names).unwrap();
        let answer = Status { node: answer.0, group: answer.1.map(Into::into), ..status('c', "abc") };
        let answers = [status('a', "abc"), status('b', "abc"), answer];
        next_step(&membership, "ours", &answers, &caught_up.iter().copied().collect())
    };
    let (old, ours) = (&[[1, 2, 3]], Some("ours"));
    let promote = Some(Step::SetVoters([1, 2, 4].into()));
    assert_eq!(step(old, &[], (3, ours), &[3]), None);
    assert_eq!(step(old, &[], (4, Some("theirs")), &[]), None);
    assert_eq!(step(old, &[], (4, None), &[]), Some(Step::AddLearner(4, "c".into())));
    assert_eq!(step(old, &[4], (4, ours), &[]), None);
    assert_eq!(step(old, &[4], (4, ours), &[4]), promote);
    assert_eq!(step(&[[1, 2, 3], [1, 2, 4]], &[4], (5, None), &[]), promote);
    assert_eq!(step(old, &[4], (5, None), &[4]), Some(Step::DropLearner(4)));
    assert_eq!(step(old, &[4], (3, ours), &[4]), Some(Step::DropLearner(4)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn one_voters_list_changes_nothing_whoever_is_silent_and_whatever_outsiders_list(
        voters in select(vec!["abc", "abcde"]),
        odd in 0..3usize,
        list in select(vec!["a", "b", "abc", "abf", "afg", "abcde", "abcfg"]),
        silent in "[b-g]{0,4}",
    ) {
        let agents = "abcdefg".chars().enumerate().filter(|(_, letter)| !silent.contains(*letter));
        let lists = |index, letter| if index == odd || !voters.contains(letter) { list } else { voters };
        let answers: Vec<_> = agents.map(|(index, letter)| status(letter, lists(index, letter))).collect();
        prop_assert_eq!(next_step(&group(&[voters], ""), "ours", &answers, &nodes("abcdefg")), None);
    }
}

#[test]
fn only_its_leader_or_a_recovered_group_retires_an_agent() {
    let verdict = |group: &str, leading, members, listed| {
        let other =
            Status { group: Some(group.into()), leading, members: names(members), ..status('a', listed) };
        judge(&status('c', "abc"), &[other])
    };
    assert_eq!(verdict("ours", true, "a", "a"), Some(Retirement::Removed));
    assert_eq!(verdict("ours", false, "a", "a"), None);
    assert_eq!(verdict("ours", true, "abc", "a"), None);
    assert_eq!(verdict("ours", true, "a", "abc"), None);
    assert_eq!(verdict("theirs", true, "a", "a"), None);
    let twice = lineage::extend(&lineage::extend("ours", "second"), "third");
    assert_eq!(lineage::predecessors(&twice).collect::<Vec<_>>(), ["ours", "second"]);
    assert_eq!(verdict(&twice, false, "a", "abc"), Some(Retirement::Superseded { group: "third".into() }));
    assert_eq!(judge(&Status { group: Some(twice.into()), ..status('c', "abc") }, &answers("a:a")), None);
}

#[test]
fn a_group_that_can_have_a_quorum_is_not_recovered() {
    let refused = |voters, answers: &[Status]| obstacle(&group(voters, ""), "ours", 1, answers).is_some();
    assert!(!refused(&["abc"], &[]));
    assert!(refused(&["abc"], &answers("b:abc")));
    assert!(!refused(&["abc"], &[Status { node: 9, group: None, ..status('b', "abc") }]));
    assert!(!refused(&["abcde"], &answers("b:abcde")));
    assert!(refused(&["abcde"], &answers("b:abcde e:abcde")));
    assert!(!refused(&["abc", "abcde"], &answers("b:abcde")));
    assert!(refused(&["abcde"], &[Status { leading: true, ..status('b', "b") }]));
    assert!(refused(&["abcde"], &[Status { group: Some("ours/next".into()), ..status('b', "abcde") }]));
}
