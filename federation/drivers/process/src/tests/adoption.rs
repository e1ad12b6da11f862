//! An agent comes back to what it left, with its records or without.

use std::fs;
use std::time::Duration;

use hansa_drivers::{Record, Records};
use hansa_model::resource::Observation;
use hansa_model::status::Health;

use super::bench::{Bench, alive, get, kill, shell, throughout, wait};
use super::child::server;
use super::ledger::records_of;
use crate::folder::stop_within;
use crate::stop_all;

/// One agent, that ran one replica and has stopped; and the replica's port and pid.
fn left() -> (Bench, u16, u32) {
    let mut bench = Bench::new(&["a"]);
    bench.apply("web", 1, server("one", 1));
    bench.healthy("a", "web");
    let (port, pid) = (bench.ready("a", "web")[0], bench.answers("a", "web")[0].1);
    bench.stop("a");
    (bench, port, pid)
}

fn restarts(port: u16, pid: u32) -> u32 {
    kill(pid);
    super::bench::until("another process answers", || Some(get(port)?.1).filter(|&new| new != pid))
}

#[test]
fn an_adopted_replica_is_ready_from_the_start_and_is_restarted() {
    let (mut bench, port, pid) = left();
    bench.start("a");
    assert_eq!(bench.observe("a", "web").live().unwrap().health, Health::Healthy);
    assert_eq!((bench.ready("a", "web"), bench.pids("a")), (vec![port], vec![pid]));
    restarts(port, pid);
}

#[test]
fn a_process_that_only_has_the_recorded_pid_is_never_signalled() {
    use std::os::unix::process::CommandExt;

    let (mut bench, port, pid) = left();
    kill(pid);
    wait("it is dead", || !alive(pid));
    let mut stranger = std::process::Command::new("sleep")
        .arg("300")
        .current_dir(&bench.root)
        .process_group(0)
        .spawn()
        .unwrap();
    let folder = bench.folders("a").remove(0);
    let mut note = folder.read().unwrap().unwrap();
    let identity = note.process.as_mut().unwrap();
    identity.pid = stranger.id();
    identity.started.insert_str(0, "another boot ");
    folder.write(&note).unwrap();
    bench.start("a");
    bench.healthy("a", "web");
    assert_ne!(get(port).unwrap().1, pid);
    bench.stop("a");
    folder.write(&note).unwrap();
    assert_eq!(bench.run(stop_all(&bench.root.join("a"))), Ok(0));
    assert_eq!(stranger.try_wait().unwrap(), None);
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
fn a_crash_before_a_process_is_recorded_leaves_no_duplicate() {
    for damage in ["no note", "a torn note", "a note of the process before"] {
        let (mut bench, _, pid) = left();
        let folder = bench.folders("a").remove(0);
        let mut note = folder.read().unwrap().unwrap();
        note.process.as_mut().unwrap().started.push('0');
        match damage {
            "no note" => fs::remove_file(folder.note()),
            "a torn note" => fs::write(folder.note(), "{\"form"),
            _ => folder.write(&note),
        }
        .unwrap();
        bench.start("a");
        bench.healthy("a", "web");
        assert!(!alive(pid), "{damage}");
        assert_eq!((bench.pids("a").len(), bench.folders("a").len()), (1, 1), "{damage}");
    }
}

#[test]
fn only_records_that_have_a_say_stop_a_replica() {
    let (mut bench, port, mut pid) = left();
    let applied = bench.region.borrow().records.clone();
    let mut newer = records_of("first", 50);
    newer.entries.insert("shop/web".into(), Record { version: 50, value: r#"{"format":2}"#.into() });
    for records in
        [Records::default(), records_of("first", applied.index - 1), records_of("second", 99), newer]
    {
        let unknown = records.group.is_none() || !records.entries.is_empty();
        bench.region.send_modify(|region| region.records = records);
        bench.start("a");
        throughout(Duration::from_millis(400), "it serves", || {
            bench.answers("a", "web") == [("one".into(), pid)]
        });
        let seen = bench.observe("a", "web");
        assert!(if unknown { matches!(seen, Observation::Unknown(_)) } else { seen == Observation::Absent });
        pid = restarts(port, pid);
        bench.stop("a");
    }

    // Another group that names the service takes it over as it runs, and can then delete it.
    bench.region.send_modify(|region| region.records = Records { group: Some("second".into()), ..applied });
    bench.start("a");
    bench.healthy("a", "web");
    assert_eq!(bench.pids("a"), [pid]);
    bench.delete("web");
    wait("it is gone", || bench.observe("a", "web") == Observation::Absent);
    assert!(!alive(pid));
}

#[test]
fn stop_all_stops_what_no_agent_runs_and_refuses_beside_one() {
    let mut bench = Bench::new(&["a"]);
    let dir = bench.root.join("a");
    bench.apply("web", 1, server("one", 2));
    bench.apply("job", 1, shell("trap '' TERM; sleep 300 & wait"));
    wait("all run", || bench.pids("a").len() == 4);
    assert!(bench.run(stop_all(&dir)).unwrap_err().to_string().contains("an agent is running there"));
    bench.stop("a");
    assert_eq!(bench.pids("a").len(), 4);
    assert_eq!(bench.run(stop_within(&dir, Duration::from_millis(200))), Ok(3));
    assert_eq!(bench.pids("a"), [0; 0]);
    assert_eq!(bench.run(stop_all(&dir)), Ok(0));
    assert_eq!(bench.run(stop_all(&bench.root.join("never"))), Ok(0));
    bench.start("a");
    bench.healthy("a", "web");
}

#[test]
fn a_note_in_a_later_format_is_refused_and_its_process_left_alone() {
    let (bench, port, pid) = left();
    fs::write(bench.folders("a")[0].note(), r#"{"format":2}"#).unwrap();
    let error = bench.try_start("a", "127.0.0.1").err().unwrap().to_string();
    assert!(error.contains("replica.json: it is in format 2"), "{error}");
    assert_eq!(get(port).unwrap().1, pid);
}
