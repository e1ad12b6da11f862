//! Tokens that change while a group runs.

use std::sync::Arc;

use bytes::Bytes;
use hansa_host::tls::Mutual;
use hansa_host::{Host, RegionToken};
use hansa_storage::MemoryStore;

use super::region::Region;

#[tokio::test]
async fn an_agent_that_keeps_a_withdrawn_token_loses_its_open_connections() {
    let [old, new] = [(); 2].map(|()| RegionToken::generate(&Host::real(), "eu", [0; 32]));
    let keys = [(); 3].map(|()| Mutual::new(std::slice::from_ref(&old)).unwrap());
    let mut region = Region::new(3);
    for (agent, tls) in keys.iter().enumerate() {
        let mut config = region.config(agent);
        config.transport.as_mut().unwrap().tls = tls.clone();
        region.start_with(agent, config, Arc::new(MemoryStore::default())).await.unwrap();
    }
    for (round, tokens) in [[old.clone(), new.clone()], [new.clone(), old]].iter().enumerate() {
        for (agent, tls) in keys[..2].iter().enumerate() {
            tls.set_tokens(tokens).unwrap();
            region.spread("step", format!("{round} {agent}")).await;
        }
        keys[2].set_tokens(&[tokens[round].clone(), new.clone()]).unwrap();
    }

    let tell =
        async |from: usize, to: usize| region.running[&from].tell(&region.names[to], "t", Bytes::new()).await;
    let reaches = async |from, to| {
        let attempts = async {
            while tell(from, to).await.is_err() {
                tokio::task::yield_now().await
            }
        };
        tokio::time::timeout(super::DEADLINE, attempts).await.unwrap();
    };
    reaches(2, 0).await;
    reaches(0, 2).await;
    keys[0].set_tokens(std::slice::from_ref(&new)).unwrap();
    assert!(tell(2, 0).await.is_err() && tell(0, 2).await.is_err());
    reaches(1, 0).await;
    reaches(0, 1).await;

    keys[2].set_tokens(&[new]).unwrap();
    region.spread("step", "done").await;
}
