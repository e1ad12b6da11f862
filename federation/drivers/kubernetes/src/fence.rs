//! The fence, in one request each way and with no look-up: every cluster serves Leases at the same path.

use std::time::Duration;

use async_trait::async_trait;
use hansa_drivers::{Error, Fence, HeldLease};
use hansa_model::fence::Lease;
use hansa_model::kubernetes::lease::{self, NAME, NAMESPACE};
use http::Method;
use serde_json::Value;

use crate::api::Api;
use crate::connection::Connection;

/// A renewal that took longer would be of little use by the time that it arrived.
const TIMEOUT: Duration = Duration::from_secs(5);

#[async_trait]
impl Fence for Connection {
    async fn read(&self) -> Result<Option<HeldLease>, Error> {
        match self.send(Method::GET, &format!("{}/{NAME}", leases()), String::new(), TIMEOUT).await {
            Ok(object) => Ok(Some(held(&object))),
            Err(failure) if failure.is_absence() => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn swap(&self, version: Option<&str>, lease: &Lease) -> Result<HeldLease, Error> {
        let (method, path) = match version {
            Some(_) => (Method::PUT, format!("{}/{NAME}", leases())),
            None => (Method::POST, leases()),
        };
        Ok(held(&self.send(method, &path, lease::write(lease, version).to_string(), TIMEOUT).await?))
    }
}

fn leases() -> String {
    Api::new("coordination.k8s.io/v1", "leases", true).collection(NAMESPACE)
}

fn held(object: &Value) -> HeldLease {
    let (lease, version) = lease::read(object);
    HeldLease { lease, version }
}
