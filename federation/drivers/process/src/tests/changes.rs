//! A service is written, changed and deleted.

use std::fs;
use std::time::{Duration, Instant};

use hansa_drivers::Driver;
use hansa_model::resource::Observation;
use hansa_model::status::{Health, Replicas};
use serde_json::json;

use super::bench::{Bench, alive, get, id, named, shell, throughout, until, wait};
use super::child::server;
use crate::Error;

#[test]
fn writes_are_conditional_seen_at_once_and_not_repeated() {
    let bench = Bench::new(&["a", "b"]);
    let (driver, index) = (bench.leader(), || bench.region.borrow().records.index);
    let idle = |word| json!({"command": [word], "replicas": 0});
    let (one, two) = (bench.render("web", 1, idle("one")), bench.render("web", 2, idle("two")));
    assert_eq!(bench.observe("a", "web"), Observation::Absent);
    assert!(matches!(bench.run(bench.drivers["b"].apply(&one.0, &one.1, None)), Err(Error::Failed(_))));

    bench.run(driver.apply(&one.0, &one.1, None)).unwrap();
    let (first, written) = (bench.observe("a", "web"), index());
    assert_eq!(first.live().unwrap().stamp.as_ref(), Some(&one.1));
    bench.run(driver.apply(&one.0, &one.1, first.live())).unwrap();
    assert_eq!(bench.run(driver.apply(&two.0, &two.1, None)), Err(Error::Stale));
    assert_eq!(index(), written);

    bench.run(driver.apply(&two.0, &two.1, first.live())).unwrap();
    let second = bench.observe("a", "web");
    assert_eq!(second.live().unwrap().uid, first.live().unwrap().uid);
    assert_eq!(bench.run(driver.delete(&id("web"), first.live().unwrap())), Err(Error::Stale));
    for _ in 0..2 {
        bench.run(driver.delete(&id("web"), second.live().unwrap())).unwrap();
        assert_eq!(bench.observe("a", "web"), Observation::Absent);
    }
    bench.run(driver.apply(&one.0, &one.1, None)).unwrap();
    assert_ne!(bench.observe("a", "web").live().unwrap().uid, first.live().unwrap().uid);
}

#[test]
fn a_new_program_is_ready_before_the_old_one_is_drained() {
    let bench = Bench::tuned(&["a"], |tuning| tuning.drain = Duration::from_secs(1));
    bench.apply("web", 1, server("one", 2));
    bench.healthy("a", "web");
    let (old, pids) = (bench.ready("a", "web"), bench.pids("a"));
    let start = Instant::now();
    bench.apply("web", 2, server("two", 2));
    wait("the old ones are gone", || {
        let gone = old.iter().filter(|&&port| get(port).is_none()).collect::<Vec<_>>();
        let ready = bench.ready("a", "web");
        assert!(ready.len() >= 2 && !gone.iter().any(|port| ready.contains(port)));
        assert!(gone.is_empty() || start.elapsed() >= bench.tuning.drain);
        !pids.iter().copied().any(alive)
    });
    bench.healthy("a", "web");
    assert!(bench.answers("a", "web").iter().map(|answer| &answer.0).eq(["two", "two"]));
    wait("only the new ones are listed", || bench.leader().replicas(&named("web")).len() == 2);
    assert!(
        bench
            .leader()
            .replicas(&named("web"))
            .iter()
            .all(|replica| replica.revision == 2 && !replica.outdated)
    );
    assert_eq!(bench.folders("a").len(), 2);
}

#[test]
fn a_program_that_never_gets_ready_leaves_the_old_one_serving_and_can_be_taken_back() {
    let mut bench = Bench::new(&["a"]);
    bench.apply("web", 1, server("one", 1));
    bench.healthy("a", "web");
    let old = bench.answers("a", "web");
    let mut broken = server("two", 1);
    broken["command"] = json!(["/bin/sh", "-c", "exit 7"]);
    bench.apply("web", 2, broken);
    assert_ne!(bench.observe("a", "web").live().unwrap().health, Health::Healthy);
    for _ in 0..2 {
        let live = bench.live("a", "web", |live| live.health == Health::Degraded);
        assert!(live.message.contains("exit status: 7"), "{}", live.message);
        assert_eq!(live.replicas, Some(Replicas { ready: 1, wanted: 1 }));
        assert_eq!(bench.answers("a", "web"), old);
        let replicas = bench.leader().replicas(&named("web"));
        let mut listed: Vec<_> =
            replicas.iter().map(|replica| (replica.revision, replica.ready, replica.outdated)).collect();
        listed.sort_unstable();
        assert_eq!(listed, [(1, true, true), (2, false, false)]);
        bench.stop("a");
        bench.start("a");
    }
    bench.apply("web", 3, server("one", 1));
    bench.healthy("a", "web");
    wait("the broken one is gone", || bench.folders("a").len() == 1);
    assert_eq!(bench.answers("a", "web"), old);
}

#[test]
fn scaling_and_fields_for_kubernetes_restart_nothing() {
    let bench = Bench::new(&["a"]);
    bench.apply("web", 1, server("one", 1));
    bench.healthy("a", "web");
    let first = bench.pids("a");
    let mut service = server("one", 3);
    service["image"] = json!("web:2");
    service["resources"] = json!({"cpu": 1});
    service["nodeSelector"] = json!({"disk": "ssd"});
    service["ports"][0]["port"] = json!(8080);
    bench.apply("web", 2, service);
    assert_eq!(bench.healthy("a", "web").replicas, Some(Replicas { ready: 3, wanted: 3 }));
    assert!(bench.leader().replicas(&named("web")).iter().all(|replica| !replica.outdated));
    bench.apply("web", 3, server("one", 1));
    assert_eq!(bench.ready("a", "web").len(), 1);
    wait("only the first is left", || bench.pids("a") == first);
}

#[test]
fn a_deleted_service_is_terminating_until_even_a_stubborn_process_is_gone() {
    let bench = Bench::tuned(&["a"], |tuning| tuning.grace = Duration::from_secs(2));
    let (armed, termed) = (bench.root.join("armed"), bench.root.join("termed"));
    let mut service = shell("trap ': >\"$TERMED\"' TERM; echo $$$$ >\"$ARMED\"; while :; do sleep 1; done");
    service["env"] = json!({"ARMED": armed, "TERMED": termed});
    bench.apply("job", 1, service);
    let before = bench.healthy("a", "job");
    let pid = until("it ignores SIGTERM", || fs::read_to_string(&armed).ok()?.trim().parse().ok());
    bench.delete("job");
    wait("it is absent", || {
        let Observation::Present(live) = bench.observe("a", "job") else { return true };
        assert!(live.terminating && (&live.uid, &live.stamp) == (&before.uid, &before.stamp));
        false
    });
    assert!(termed.exists() && !alive(pid) && bench.pids("a").is_empty() && bench.folders("a").is_empty());
    throughout(Duration::from_millis(200), "it stays gone", || bench.pids("a").is_empty());
}
