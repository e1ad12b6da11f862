//! Hansa's selectors beside an API server's own.

use reqwest::Method;

use super::*;
use crate::harness::send;

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn selectors_pick_and_refuse_what_an_api_server_does() {
    const COLLECTION: &str = "/api/v1/namespaces/default/configmaps";
    let (lab, hub) = (Lab::start(&["a"]).await.unwrap(), Hub::start().await);
    let server = lab.servers[0].client();
    let label_sets = [
        json!({}),
        json!({"a": ""}),
        json!({"a": "1"}),
        json!({"a": "10", "in": "x"}),
        json!({"a": "x", "b.io/c": "1"}),
        json!({"in": "in"}),
    ];
    for (index, labels) in label_sets.into_iter().enumerate() {
        let name = format!("n{index}");
        server.create(COLLECTION, &json!({"metadata": {"name": name, "labels": labels}})).await.unwrap();
        hub.apply(&[cluster(&name, "eu", labels)]).await;
    }

    let operators = ["", "=", "==", "!=", ">", "<", " in ", " notin ", " ", "=!"];
    let operands =
        ["", "1", "x", "in", "-1", "()", "(1)", "(1, x)", "(1,)", "(,x)", "(,)", "(1,,x)", "(1 x)", "(1"];
    let mut selectors = Vec::new();
    for key in ["a", "!a", "in", "b.io/c", "B.io/c"] {
        selectors.extend(
            operators.iter().flat_map(|operator| operands.map(|operand| format!("{key}{operator}{operand}"))),
        );
    }
    selectors
        .extend(["", " ", ",", "a,", "a,!in", "a=,!in", " a > 0 , a < 9 ", "! a", "a,,in"].map(String::from));

    let names =
        |items: &[Value]| items.iter().map(|item| item["metadata"]["name"].clone()).collect::<Vec<_>>();
    let mut accepted = 0;
    for selector in &selectors {
        let request =
            hub.request(Method::GET, "/v1/clusters").query(&[("labelSelector", selector)]).build().unwrap();
        let query = request.url().query().unwrap().to_owned();
        let ours =
            send(hub.request(Method::GET, &format!("/v1/clusters?{query}"))).await.unwrap().body["items"]
                .as_array()
                .map(|items| names(items));
        let theirs = server
            .list(&format!("{COLLECTION}?{query}"))
            .await
            .inspect_err(|error| assert!(error.to_string().contains("400"), "{error}"));
        assert_eq!(ours, theirs.ok().map(|items| names(&items)), "{selector:?}");
        accepted += usize::from(ours.is_some());
    }
    assert!(accepted > 100 && selectors.len() - accepted > 100, "{accepted} of {}", selectors.len());
}
