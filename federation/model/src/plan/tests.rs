use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::invalid::decode;
use crate::testing::{cluster, seeded};

fn subject(selector: &str, tolerations: Value, revision: u64) -> Subject {
    let placement = decode(json!({"selector": selector, "tolerations": tolerations})).unwrap();
    Subject::new(&placement, revision, Digest::of("body"), 1).unwrap()
}

fn tainted(effect: &str) -> Cluster {
    cluster("eu-1", json!({"env": "prod"}), json!([{"key": "dedicated", "value": "ml", "effect": effect}]))
}

fn after(subject: Option<&Subject>, cluster: &Cluster, before: Option<Intent>) -> Option<Intent> {
    let previous = before.map(|intent| (Site::of(cluster), intent)).into_iter().collect();
    plan(subject, [cluster], previous).into_values().next().or(before)
}

#[test]
fn each_effect_treats_new_and_running_templates_as_kubernetes_does() {
    let (old, new) = (subject("env=prod", json!([]), 1), subject("env=prod", json!([]), 2));
    for (effect, newcomer, resident) in [
        ("PreferNoSchedule", Some(new.run), new.run),
        ("NoSchedule", None, new.run),
        ("NoExecute", None, Intent::Remove),
    ] {
        assert_eq!(after(Some(&new), &tainted(effect), None), newcomer, "{effect}");
        assert_eq!(after(Some(&new), &tainted(effect), Some(old.run)), Some(resident), "{effect}");
    }
    assert_eq!(after(Some(&new), &tainted("NoSchedule"), Some(Intent::Remove)), Some(Intent::Remove));
}

#[test]
fn a_toleration_must_fit_key_value_and_effect() {
    for (toleration, fits) in [
        (json!({"key": "dedicated", "value": "ml"}), true),
        (json!({"key": "dedicated", "operator": "Exists", "effect": "NoExecute"}), true),
        (json!({"operator": "Exists"}), true),
        (json!({"key": "dedicated"}), false),
        (json!({"key": "dedicated", "value": "web"}), false),
        (json!({"key": "other", "operator": "Exists"}), false),
        (json!({"operator": "Exists", "effect": "NoSchedule"}), false),
    ] {
        let subject = subject("", json!([toleration]), 1);
        assert_eq!(subject.judge(&tainted("NoExecute"), None).placed(), fits, "{toleration}");
    }
}

#[test]
fn deleting_a_template_removes_it_and_unregistering_a_cluster_only_lets_go() {
    let (subject, cluster) = (
        subject("hansa.dev/region=eu,hansa.dev/cluster=a", json!([]), 1),
        cluster("a", json!({}), json!([])),
    );
    assert_eq!(after(Some(&subject), &cluster, None), Some(subject.run));
    assert_eq!(after(None, &cluster, Some(subject.run)), Some(Intent::Remove));
    assert_eq!(after(None, &cluster, Some(Intent::Release)), Some(Intent::Release));
    for (template, before) in [(Some(&subject), subject.run), (None, subject.run), (None, Intent::Remove)] {
        let changes = plan(template, [], [(Site::of(&cluster), before)].into());
        assert_eq!(changes, [(Site::of(&cluster), Intent::Release)].into());
    }
}

#[test]
fn an_unplaced_template_says_why_in_one_line() {
    let subject = subject("env=prod", json!([]), 1);
    let clusters =
        [cluster("a", json!({}), json!([])), cluster("b", json!({}), json!([])), tainted("NoSchedule")];
    let verdicts =
        clusters.iter().map(|cluster| (cluster.metadata.name.as_str(), subject.judge(cluster, None)));
    assert_eq!(
        why_unplaced(verdicts),
        "matches no cluster: 2 fail env=prod, eu-1 has taint dedicated=ml:NoSchedule"
    );
    assert_eq!(why_unplaced([]), "matches no cluster: none is registered");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_plan_is_final_ignores_order_and_agrees_with_its_verdicts(
        fleet in proptest::collection::vec(("prod|dev", "NoSchedule|PreferNoSchedule|NoExecute|", 0..4usize, any::<bool>()), 0..8),
    ) {
        let subject = subject("env=prod", json!([]), 2);
        let earlier = [None, Some(Intent::Run { revision: 1, body: Digest::of("old"), level: 1 }), Some(Intent::Remove), Some(Intent::Release)];
        let (mut clusters, mut state) = (Vec::new(), BTreeMap::new());
        for (index, (env, effect, before, registered)) in fleet.into_iter().enumerate() {
            let taints = if effect.is_empty() { json!([]) } else { json!([{"key": "a", "effect": effect}]) };
            let cluster = cluster(&format!("c{index}"), json!({"env": env}), taints);
            state.extend(earlier[before].map(|intent| (Site::of(&cluster), intent)));
            clusters.extend(registered.then_some(cluster));
        }
        let changes = plan(Some(&subject), &clusters, state.clone());
        prop_assert_eq!(&changes, &plan(Some(&subject), clusters.iter().rev(), state.clone()));
        state.extend(changes);
        prop_assert!(plan(Some(&subject), &clusters, state.clone()).is_empty());
        for cluster in &clusters {
            let intent = state.get(&Site::of(cluster)).copied();
            prop_assert_eq!(subject.judge(cluster, intent).placed(), intent == Some(subject.run));
        }
    }
}
