//! Hosts, ports and the system's word on processes.

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::process::Command;

use hansa_drivers::Driver;

use super::bench::{Bench, named, wait};
use super::child::server;
use crate::ports::Claim;
use crate::system::{self, portable};

#[test]
fn a_host_name_is_published_as_its_address_and_a_wildcard_is_refused() {
    let mut bench = Bench::stopped(&["a"]);
    let error = bench.try_start("a", "0.0.0.0").err().unwrap().to_string();
    assert!(error.starts_with("cannot run processes on host \"0.0.0.0\": it names no address"), "{error}");
    bench.drivers.insert("a".into(), bench.try_start("a", "localhost").unwrap());
    bench.apply("web", 1, server("one", 1));
    bench.healthy("a", "web");
    assert_eq!(bench.leader().replicas(&named("web"))[0].address, "127.0.0.1");
}

#[test]
fn a_port_that_is_claimed_or_listened_on_is_not_to_be_had() {
    let address = IpAddr::from(Ipv4Addr::LOCALHOST);
    let claim = Claim::pick(address).unwrap();
    assert!(Claim::of(claim.port).is_err());
    let _listener = TcpListener::bind((address, claim.port)).unwrap();
    assert!(claim.check(address).is_err());

    let claim = Claim::pick(address).unwrap();
    assert!(!portable::ephemeral_ports().unwrap().contains(&claim.port));
    let _first = portable::claim_port(claim.port);
    assert!(portable::claim_port(claim.port).is_err());
}

#[test]
fn both_ways_of_looking_tell_the_living_from_zombies_and_the_gone() {
    let bench = Bench::stopped(&[]);
    // A name that would mislead a careless reader of the system's files.
    let program = bench.root.join("a) Z (b");
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut command = Command::new(program);
    command.stdin(std::process::Stdio::piped()).current_dir(&bench.root).env("MARK", &bench.root);
    let mut child = command.spawn().unwrap();
    let (pid, marks) = (child.id(), [format!("MARK={}", bench.root.display())]);
    let zombies =
        || [system::look(pid), portable::look(pid)].map(|seen| seen.unwrap().map(|seen| seen.zombie));
    wait("it is found by its mark", || system::carrying(&marks).unwrap() == [pid]);
    assert_eq!(portable::carrying(&marks).unwrap(), [pid]);
    assert_eq!(zombies(), [Some(false); 2]);
    child.kill().unwrap();
    wait("it is a zombie", || zombies() == [Some(true); 2]);
    child.wait().unwrap();
    assert_eq!(zombies(), [None; 2]);
}
