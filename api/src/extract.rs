//! The parts of a request, each refused with a problem document if it is malformed.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use hansa_model::limits::{MIB, REQUEST_BYTES};
use serde::de::DeserializeOwned;

use crate::problem::{Refusal, Reply};

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Refusal::bad_request(rejection.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Refusal::bad_request(rejection.body_text()))
    }
}

/// For a route that takes no parameters. One that it ignored, such as `dryRun`, could do real harm.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// A request's body, within the limit.
pub struct Body(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, state: &S) -> Reply<Self> {
        let too_large = || {
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is larger than the limit of {} MiB", REQUEST_BYTES / MIB),
            )
        };
        let length = request
            .headers()
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        if length.is_some_and(|length| length > REQUEST_BYTES) {
            return Err(too_large());
        }
        axum::extract::DefaultBodyLimit::max(REQUEST_BYTES).apply(&mut request);
        Bytes::from_request(request, state).await.map(Self).map_err(|rejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => Refusal::bad_request(rejection.body_text()),
        })
    }
}

/// The caller that the request's bearer token stands for.
pub fn authenticate<T>(headers: &HeaderMap, look_up: impl FnOnce(&str) -> Option<T>) -> Reply<T> {
    let unauthorized = |detail| Refusal::new(StatusCode::UNAUTHORIZED, detail);
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, token) = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| unauthorized("this route needs the header `Authorization: Bearer TOKEN`"))?;
    look_up(token.trim()).ok_or_else(|| unauthorized("the bearer token is not valid here"))
}

/// Runs work that grows with the size of a document off the async runtime.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Reply<T> + Send + 'static) -> Reply<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the request could not be handled"))?
}
