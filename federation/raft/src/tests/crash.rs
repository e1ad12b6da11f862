//! What was acknowledged is there after SIGKILL. The test runs itself again as the process to kill.

use std::path::Path;
use std::process::Stdio;

use futures::future::join_all;
use hansa_host::Host;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use super::{DEADLINE, alone, lone_leader, put, sqlite};
use crate::{Group, State};

const TEST: &str = "tests::crash::acknowledged_writes_survive_sigkill";
const FOLDER: &str = "HANSA_RAFT_CRASH_FOLDER";
const WRITERS: usize = 3;

fn content(count: usize) -> Vec<u8> {
    vec![count as u8; 3000]
}

/// How many commands of one writer the state holds, having checked that each is there in full.
fn written(state: &State, writer: usize) -> usize {
    let count = state.get(&format!("count/{writer}"));
    let count = count.map_or(0, |entry| str::from_utf8(&entry.value).unwrap().parse().unwrap());
    let items: Vec<_> =
        state.under(&format!("item/{writer}/")).map(|(_, entry)| entry.value.to_vec()).collect();
    assert!(items == (1..=count).map(content).collect::<Vec<_>>(), "writer {writer} is torn");
    count
}

/// Bounded, so that it ends even if its parent dies.
async fn write_until_killed(folder: &Path) {
    let group = &lone_leader("solo", sqlite(folder).await).await;
    let writer = async |writer| {
        let first = written(&group.state().borrow(), writer) + 1;
        for count in first..first + 10_000 {
            let mut command = put(&format!("item/{writer}/{count:08}"), content(count));
            command.put(format!("count/{writer}"), count.to_string());
            group.propose(command).await.unwrap();
            println!("\nacknowledged {writer} {count} {}", group.state().borrow().index());
        }
    };
    join_all((0..WRITERS).map(writer)).await;
}

#[tokio::test]
async fn acknowledged_writes_survive_sigkill() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return write_until_killed(folder.as_ref()).await;
    }
    let folder = TempDir::new().unwrap();
    let (mut acknowledged, mut published) = ([0; WRITERS], 0);
    // Snapshots and purges come every eight entries, so these land on either side of several.
    for kill_after in [1, 2, 5, 8, 13, 21, 34, 55] {
        let mut child = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", TEST, "--nocapture"])
            .env(FOLDER, folder.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut seen = 0;
        while let Some(line) = timeout(DEADLINE, lines.next_line()).await.unwrap().unwrap() {
            if let ["acknowledged", writer, count, index] = line.split(' ').collect::<Vec<_>>()[..] {
                acknowledged[writer.parse::<usize>().unwrap()] = count.parse().unwrap();
                published = index.parse().unwrap();
                seen += 1;
                if seen == kill_after {
                    child.start_kill().unwrap();
                }
            }
        }
        assert_eq!(child.wait().await.unwrap().code(), None, "the child ended before it was killed");

        // Read before the agent is elected, so this is the state on disk, with no log replayed.
        let group = Group::start(alone("solo"), Host::real(), sqlite(folder.path()).await).await.unwrap();
        let state = group.state().borrow().clone();
        group.shutdown().await;
        assert!(state.index() >= published);
        for (writer, acknowledged) in acknowledged.into_iter().enumerate() {
            assert!(written(&state, writer) >= acknowledged);
        }
    }
}
