//! A founded group through the loss and return of its agents.

use futures::FutureExt;
use futures::future::join_all;

use super::region::Region;
use super::{put, role, until, value};
use crate::consensus::BATCH_BYTES;
use crate::{Command, Error, MAX_COMMAND_BYTES, Role, Standing};

#[tokio::test]
async fn commands_reach_every_agent_and_only_the_leader_takes_them() {
    let region = Region::founded(3).await;
    assert_eq!(region.id().len(), 16);
    let (leader, follower) = until("one agent follows the leader", || {
        let (leader, _) = region.running.iter().find(|(_, group)| role(group) == Role::Leading)?;
        let follower = &region.running[&((leader + 1) % 3)];
        let role = Role::Following(region.names[*leader].clone());
        (*follower.standing().borrow() == Standing { role, members: region.names.clone() })
            .then_some((&region.running[leader], follower))
    })
    .await;
    assert!(matches!(follower.propose(put("a", "1")).now_or_never(), Some(Err(Error::NotLeader))));
    assert_eq!(leader.state().borrow().get("founded"), follower.state().borrow().get("founded"));
    region.spread("largest", vec![7; MAX_COMMAND_BYTES - put("largest", "").size()]).await;
}

#[tokio::test]
async fn of_commands_that_expect_the_same_version_one_takes_effect() {
    let region = Region::founded(3).await;
    let racers = (0..10).map(|racer| {
        let mut command = put(&format!("winner/{racer}"), "");
        command.expect("lock", None);
        command.put("lock", "");
        region.propose(command)
    });
    let verdicts = join_all(racers).await;
    assert!(verdicts.iter().filter(|verdict| matches!(verdict, Err(Error::Conflict))).count() >= 9);
    region.spread("after", "").await;
    for group in region.running.values() {
        assert_eq!(group.state().borrow().under("winner/").count(), 1);
    }
}

#[tokio::test]
async fn changes_go_on_without_a_follower_and_without_the_leader() {
    let mut region = Region::founded(3).await;
    let follower = region.follower().await;
    region.stop(follower).await;
    region.spread("without-follower", "1").await;
    region.start(follower).await;

    let leader = region.leader().await;
    let stopped = region.stop(leader).await;
    assert_eq!(role(&stopped), Role::NoLeader);
    let successor = region.leader().await;
    assert!(value(&region.running[&successor], "without-follower").is_some());
    region.spread("without-leader", "2").await;
    region.start(leader).await;
    region.spread("whole", "3").await;
    assert_eq!(value(&region.running[&leader], "without-leader").unwrap(), "2");
}

#[tokio::test]
async fn without_a_quorum_the_state_is_served_and_changes_are_refused() {
    let mut region = Region::founded(3).await;
    let (leader, id) = (region.leader().await, region.id());
    region.stop((leader + 1) % 3).await;
    region.stop((leader + 2) % 3).await;
    until("the leader stands down", || (role(&region.running[&leader]) == Role::NoLeader).then_some(()))
        .await;
    let refusal = region.running[&leader].propose(put("a", "1")).now_or_never();
    assert!(matches!(refusal, Some(Err(Error::NotLeader))));

    let index = region.stop(leader).await.state().borrow().index();
    region.start(leader).await;
    let survivor = &region.running[&leader];
    assert_eq!(value(survivor, "founded").unwrap(), "yes");
    assert_eq!((survivor.state().borrow().index(), region.id()), (index, id));
    assert_eq!(
        *survivor.standing().borrow(),
        Standing { role: Role::NoLeader, members: region.names.clone() }
    );

    region.start((leader + 1) % 3).await;
    region.spread("again", "2").await;
}

#[tokio::test]
async fn a_leader_whose_bytes_are_dropped_gives_way_and_returns_on_new_connections() {
    let mut region = Region::founded(3).await;
    let old = region.leader().await;
    region.network.isolate(&region.names[old]);
    let cut_off = region.running.remove(&old).unwrap();
    let succession = async {
        region.leader().await;
        assert_eq!(role(&cut_off), Role::NoLeader);
        region.spread("kept", "1").await;
    };
    let (lost, ()) = tokio::join!(cut_off.propose(put("lost", "1")), succession);
    assert!(matches!(lost, Err(Error::Timeout | Error::NotLeader)), "{lost:?}");

    region.network.heal();
    region.running.insert(old, cut_off);
    region.spread("healed", "2").await;
    assert!(region.running.values().all(|group| value(group, "lost").is_none()));

    // The overwritten entry must be gone from the disk too.
    region.stop(old).await;
    region.start(old).await;
    region.spread("restarted", "3").await;
    assert_eq!(value(&region.running[&old], "lost"), None);
}

#[tokio::test]
async fn a_follower_behind_the_log_catches_up_by_a_snapshot_of_several_chunks() {
    let mut region = Region::founded(3).await;
    let behind = region.follower().await;
    let had = region.stop(behind).await.node.metrics().last_log_index;
    let mut delete = Command::default();
    delete.delete("founded");
    region.propose(delete).await.unwrap();
    // More than one frame can hold.
    for part in 0..14 {
        region.spread(&format!("part/{part}"), vec![part; BATCH_BYTES / 2]).await;
    }
    while region.running.values().any(|group| group.node.metrics().purged.map(|id| id.index) <= had) {
        region.spread("filler", "").await;
    }
    region.start(behind).await;
    region.spread("caught-up", "").await;

    let expected = region.running[&((behind + 1) % 3)].state().borrow().clone();
    assert_eq!((expected.under("part/").count(), expected.get("founded")), (14, None));
    let parts = |state: &crate::State| state.entries.without("caught-up");
    assert!(parts(&region.stop(behind).await.state().borrow()) == parts(&expected));
    region.network.isolate(&region.names[behind]);
    region.start(behind).await;
    assert!(parts(&region.running[&behind].state().borrow()) == parts(&expected));
}

#[tokio::test]
async fn five_agents_outlast_the_loss_of_two() {
    let mut region = Region::founded(5).await;
    let leader = region.leader().await;
    region.stop(leader).await;
    region.stop((leader + 1) % 5).await;
    region.spread("three-left", "1").await;
    region.start(leader).await;
    region.start((leader + 1) % 5).await;
    region.spread("whole", "2").await;
}
