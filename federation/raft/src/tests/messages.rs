//! The side channel between agents.

use bytes::Bytes;
use tokio::time::timeout;

use super::DEADLINE;
use super::region::Region;
use crate::{Error, Group, MAX_COMMAND_BYTES};

/// Tries again after a time-out, which a loaded machine can cause.
async fn tell(from: &Group, to: &str, topic: &str, message: &'static str) {
    let insist = async { while from.tell(to, topic, message.into()).await.is_err() {} };
    timeout(DEADLINE, insist).await.unwrap();
}

#[tokio::test]
async fn messages_need_no_group_and_reach_their_topic_alone() {
    let mut region = Region::new(3);
    region.start(1).await;
    region.start(2).await;
    let (sender, to) = (region.running[&1].clone(), region.names[2].clone());
    let (mut health, mut other) = (region.running[&2].inbox("health"), region.running[&2].inbox("other"));
    tell(&sender, &to, "unheard", "dropped").await;
    tell(&sender, &to, "health", "well").await;
    assert_eq!(health.try_recv().unwrap(), (region.names[1].clone(), "well".into()));
    assert!(other.try_recv().is_err());

    for _ in 0..health.max_capacity() + 5 {
        tell(&region.running[&2], &to, "other", "flood").await;
    }
    assert_eq!(other.len(), other.max_capacity());

    let large = sender.tell(&to, "health", vec![0; MAX_COMMAND_BYTES].into()).await;
    assert!(matches!(large, Err(Error::TooLarge { .. })));
    let stranger = sender.tell("stranger.test:7402", "health", Bytes::new()).await.unwrap_err();
    assert!(stranger.to_string().contains("no member"), "{stranger}");

    region.network.isolate(&to);
    assert!(matches!(sender.tell(&to, "health", "lost".into()).await, Err(Error::Unreachable { .. })));
    region.network.heal();
    let mut health = region.running[&2].inbox("health");
    tell(&sender, &to, "health", "redialled").await;
    assert_eq!(health.try_recv().unwrap().1, "redialled");
}
