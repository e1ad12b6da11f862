//! Just enough of a Kubernetes client to look at a cluster and meddle with it. Paths are the API's own, such
//! as `/api/v1/namespaces/shop/configmaps/web`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(30);

/// An administrator of one API server.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    token: String,
}

impl Client {
    pub(crate) fn new(url: &str, ca: &str, token: &str) -> Result<Self> {
        let http = reqwest::Client::builder()
            .tls_certs_only([Certificate::from_pem(ca.as_bytes())?])
            .no_proxy()
            // The server names the manager of a field after this.
            .user_agent("lab")
            // A connection dies with the runtime that opened it, and tests that share a lab each have their own.
            .http1_only()
            .pool_max_idle_per_host(0)
            .build()?;
        Ok(Self { http, url: url.into(), token: token.into() })
    }

    /// `None` if it is not found.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        unless_missing(self.request(Method::GET, path)).await
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut list = send(self.request(Method::GET, path)).await?;
        serde_json::from_value(list["items"].take()).with_context(|| format!("{path} is no list"))
    }

    /// `path` is the collection's.
    pub async fn create(&self, path: &str, object: &Value) -> Result<Value> {
        send(self.request(Method::POST, path).json(object)).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        send(self.request(Method::PUT, path).json(object)).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        let request =
            self.request(Method::PATCH, path).header("content-type", "application/merge-patch+json");
        send(request.body(patch.to_string())).await
    }

    /// Tells whether there was anything to delete.
    pub async fn delete(&self, path: &str) -> Result<bool> {
        Ok(unless_missing(self.request(Method::DELETE, path)).await?.is_some())
    }

    /// Starts with an `ADDED` event for each object that exists.
    pub async fn watch(&self, path: &str) -> Result<Watch> {
        // Without a version the server waits for its cache to be fresh, which an older etcd cannot confirm.
        let request = self.request(Method::GET, path).query(&[("watch", "true"), ("resourceVersion", "0")]);
        Ok(Watch { response: request.send().await?.error_for_status()?, buffer: Vec::new() })
    }

    pub(crate) async fn check_ready(&self) -> Result<()> {
        self.request(Method::GET, "/readyz").timeout(TIMEOUT).send().await?.error_for_status()?;
        // These are made in the background, and may come after readiness.
        for namespace in ["default", "kube-system"] {
            self.get(&format!("/api/v1/namespaces/{namespace}")).await?.context("no namespaces yet")?;
        }
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }
}

/// A stream of changes.
pub struct Watch {
    response: Response,
    buffer: Vec<u8>,
}

impl Watch {
    /// The next event, with its `type` and `object`. The end of the watch is an error.
    pub async fn next(&mut self) -> Result<Value> {
        loop {
            if let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
                return Ok(serde_json::from_slice(self.buffer.drain(..=end).as_slice())?);
            }
            self.buffer.extend(self.response.chunk().await?.context("the watch has ended")?);
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Value> {
    body(request.timeout(TIMEOUT).send().await?).await
}

async fn unless_missing(request: RequestBuilder) -> Result<Option<Value>> {
    let response = request.timeout(TIMEOUT).send().await?;
    if response.status() == StatusCode::NOT_FOUND { Ok(None) } else { body(response).await.map(Some) }
}

async fn body(response: Response) -> Result<Value> {
    let (status, path) = (response.status(), response.url().path().to_owned());
    let text = response.text().await?;
    ensure!(status.is_success(), "{path}: {status}: {text}");
    Ok(serde_json::from_str(&text)?)
}
