//! One image change through Hansa, beside the same change sent straight to the same API servers.
//!
//! It measures and prints; `docs/performance.md` has the method. Only a change that never arrives fails it.

use futures::future::join_all;
use hansa_lab::Watch;
use reqwest::Method;

use super::*;
use crate::harness::{client, send, template};

const WARM_UP: usize = 5;
const ROUNDS: usize = 60;

/// Lets the status reports of one change pass before the next is timed.
const REST: Duration = Duration::from_millis(200);

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

fn deployment(name: &str, image: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": image}]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}})
}

/// From the start of `change` until the watches on all servers have shown `image`.
async fn time(watches: &mut [Watch], image: &str, change: impl Future) -> Duration {
    tokio::time::sleep(REST).await;
    let started = Instant::now();
    let arrivals = join_all(watches.iter_mut().map(async |watch| {
        while watch.next().await.unwrap()["object"]["spec"]["template"]["spec"]["containers"][0]["image"]
            != image
        {}
        started.elapsed()
    }));
    let (arrivals, _) = tokio::join!(tokio::time::timeout(hansa_lab::PATIENCE, arrivals), change);
    arrivals.unwrap().into_iter().max().unwrap()
}

#[tokio::test]
#[ignore = "needs the Kubernetes lab"]
async fn full_one_change_beside_a_direct_apply() {
    let Federation { hub, lab, .. } = &Federation::start(&["a", "b", "c"], 3).await;
    let app = |image: &str| template("app", json!({"manifests": [deployment("federated", image)]}));
    hub.apply(&[app("start")]).await;
    hub.wait("app", "synced").await;
    let mut watches =
        join_all(lab.servers.iter().map(async |server| server.client().watch(DEPLOYMENTS).await.unwrap()))
            .await;

    // Both sides keep their connections open, as an agent does.
    let cas =
        lab.servers.iter().map(|server| reqwest::Certificate::from_pem(server.ca().as_bytes()).unwrap());
    let http = client().pool_max_idle_per_host(1).http1_only().tls_certs_only(cas).build().unwrap();
    let (mut direct, mut federated) = (Vec::new(), Vec::new());
    for round in 0..WARM_UP + ROUNDS {
        let image = format!("direct:{round}");
        let applies = lab.servers.iter().map(async |server| {
            let request = http.request(
                Method::PATCH,
                format!("{}{DEPLOYMENTS}/direct?fieldManager=floor&force=true", server.url()),
            );
            let request = request
                .bearer_auth(server.token(hansa_lab::AGENT))
                .header("content-type", "application/apply-patch+yaml");
            assert!(send(request.body(deployment("direct", &image).to_string())).await.unwrap().status < 300);
        });
        direct.push(time(&mut watches, &image, join_all(applies)).await);

        let image = format!("federated:{round}");
        let request = http.post(format!("{}/v1/apply", hub.url)).bearer_auth(&hub.token).json(&app(&image));
        federated.push(time(&mut watches, &image, async { send(request).await.unwrap().is(200) }).await);
    }
    let [direct, federated] = [direct, federated].map(|mut times| {
        times.drain(..WARM_UP);
        times.sort();
        (times[ROUNDS / 2], times[ROUNDS * 9 / 10])
    });
    println!("direct:  p50 {:.1?}, p90 {:.1?}", direct.0, direct.1);
    println!("Hansa:   p50 {:.1?}, p90 {:.1?}", federated.0, federated.1);
    println!("ratio of the p50s: {:.2}", federated.0.div_duration_f64(direct.0));
}
