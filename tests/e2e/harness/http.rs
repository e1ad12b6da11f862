//! Plain HTTP requests.

use anyhow::Result;
use reqwest::header::HeaderMap;
use reqwest::{ClientBuilder, RequestBuilder};
use serde_json::Value;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body that is not JSON is a string.
    pub body: Value,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Checks that it is a problem document whose detail has each of these parts.
    #[track_caller]
    pub fn problem(self, status: u16, parts: &[&str]) -> Value {
        assert_eq!(self.header("content-type"), "application/problem+json", "{self:?}");
        let body = self.is(status);
        assert_eq!(body["status"], status);
        assert!(
            parts.iter().all(|part| body["detail"].as_str().unwrap().contains(part)),
            "{parts:?} in {body}"
        );
        body
    }

    pub fn header(&self, name: &str) -> String {
        self.headers.get(name).map(|value| value.to_str().unwrap().into()).unwrap_or_default()
    }
}

/// Keeps no connections, since the servers get killed, and trusts no CA that it is not given.
pub fn client() -> ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .pool_max_idle_per_host(0)
        .tls_certs_only([])
        .timeout(hansa_lab::PATIENCE)
}

pub async fn send(request: RequestBuilder) -> Result<Answer> {
    let response = request.send().await?;
    let (status, headers, text) =
        (response.status().as_u16(), response.headers().clone(), response.text().await?);
    Ok(Answer { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
}
