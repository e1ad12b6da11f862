//! A link's messages on their way in and out, each bounded in time.

use std::fmt::Display;

use bytes::Bytes;
use futures::{Sink, SinkExt, Stream, StreamExt};
use hansa_model::link::{self, Down, SILENCE, Up};
use tokio::time::{Instant, sleep_until, timeout};

use super::End;

pub struct Wire<I, O> {
    pub incoming: I,
    pub outgoing: O,
    pub heard: Instant,
    pub spoke: Instant,
}

impl<I: Stream<Item = Bytes> + Unpin, O: Sink<Bytes, Error: Display> + Unpin> Wire<I, O> {
    /// Safe to cancel.
    pub async fn receive(&mut self) -> Result<Up, End> {
        let frame = tokio::select! {
            biased;
            frame = self.incoming.next() => frame.ok_or_else(|| End::Lost("the region hung up".into()))?,
            () = sleep_until(self.heard + SILENCE) => return Err(End::Lost(format!("silent for {SILENCE:?}"))),
        };
        self.heard = Instant::now();
        link::decode(&frame).map_err(|error| End::Refused(format!("cannot read a message: {error}")))
    }

    pub async fn send(&mut self, message: &Down) -> Result<(), End> {
        let frame = link::encode(message).map_err(|error| End::Lost(error.to_string()))?;
        let sent = timeout(SILENCE, self.outgoing.send(frame.into())).await;
        self.spoke = Instant::now();
        sent.map_err(|_| End::Lost("the region is not reading".into()))?
            .map_err(|error| End::Lost(error.to_string()))
    }
}
