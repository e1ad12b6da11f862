//! A real agent under a hub of a later version, which the test plays by hand.

use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{Message, WebSocket};
use hansa_model::body::{Blob, Cut};
use hansa_model::digest::Digest;
use hansa_model::document::Template;
use hansa_model::link;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Hub, Region, hello};

struct Link(WebSocket);

impl Link {
    async fn send(&mut self, message: Value) {
        self.0.send(Message::binary(link::encode(&message).unwrap())).await.unwrap();
    }

    /// Sends revision `number` of `shop/hello`, with fields that this version does not know.
    async fn assign(&mut self, number: u64, level: u32, body: Digest, blobs: Vec<Blob>) {
        let intent = json!({"run": {"revision": number, "body": body, "level": level, "later": true}});
        let row = json!({"key": {"cluster": "eu", "template": "shop/hello"}, "sequence": number, "intent": intent, "later": 1});
        let cursor = json!({"era": "later", "sequence": number});
        self.send(json!({"batch": {"cursor": cursor, "caughtUp": true, "assignments": [row], "deltas": [], "blobs": blobs, "later": []}})).await;
    }

    /// Reads until the agent reports this sync state for this row.
    async fn reports(&mut self, sequence: u64, sync: &str) -> Value {
        let found = async {
            loop {
                let Message::Binary(frame) = self.0.recv().await.unwrap().unwrap() else { continue };
                let report = link::decode::<Value>(&frame).unwrap()["report"]["assignments"][0].clone();
                if report["sequence"] == sequence && report["outcome"]["sync"] == sync {
                    return report;
                }
                self.send(json!("heartbeat")).await;
            }
        };
        tokio::time::timeout(hansa_lab::PATIENCE, found).await.unwrap()
    }
}

fn known(message: &str) -> (Digest, Vec<Blob>) {
    let mut template = Template::from_value(hello(message), None).unwrap();
    let cut = Cut::of(&template.id(), &mut template.spec).unwrap();
    (cut.body, cut.blobs.into_values().collect())
}

#[tokio::test]
async fn an_agent_keeps_the_last_revision_that_it_understands_and_says_so() {
    let (sender, mut links) = mpsc::unbounded_channel();
    let accept = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |socket| drop(sender.send(Link(socket))))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let _later = AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(accept)).into_future(),
    ));
    let mut greet = async || {
        let mut link = tokio::time::timeout(hansa_lab::PATIENCE, links.recv()).await.unwrap().unwrap();
        link.send(json!({"welcome": {"level": link::LEVEL + 1, "later": true}})).await;
        link
    };

    let issuer = Hub::start().await;
    let mut region =
        Region::launch(&issuer, "eu", 1, json!({"hub": url, "clusters": [{"name": "eu", "process": {}}]}))
            .await;
    let mut link = greet().await;
    let (body, blobs) = known("one");
    link.assign(1, link::LEVEL, body, blobs).await;
    let pids = region.agents[0].serves(3, "one").await;

    let part = Blob::of(&json!({"somethingNew": {}}));
    let body = Blob::of(&[part.digest()]);
    link.assign(2, link::LEVEL + 1, body.digest(), vec![part, body]).await;
    assert_eq!(link.reports(2, "Unsupported").await["revision"], 1);

    region.agents[0].restart();
    let mut link = greet().await;
    let report = link.reports(2, "Unsupported").await;
    assert!(report["outcome"]["message"].as_str().unwrap().contains("upgrade"), "{report}");
    assert_eq!(region.agents[0].serves(3, "one").await, pids);

    let (body, blobs) = known("three");
    link.assign(3, link::LEVEL, body, blobs).await;
    link.reports(3, "Synced").await;
    region.agents[0].serves(3, "three").await;
}
