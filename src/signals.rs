//! The signals that ask a foreground command to stop.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Ends at Ctrl-C, SIGTERM or SIGHUP. From this call on, none of them ends the process by itself.
pub fn stop() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
