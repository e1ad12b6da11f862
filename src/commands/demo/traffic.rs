//! Requests in every region, for as long as the demo runs. None is retried, and every one is counted.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::look::Lookout;
use super::tally::{Tally, UNSELECTED};

/// Between the requests of one region.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Traffic {
    tally: Arc<Mutex<Tally>>,
    senders: JoinSet<()>,
    stop: CancellationToken,
}

impl Traffic {
    pub fn send_in(&mut self, lookout: &Lookout) {
        self.senders.spawn(send(lookout.clone(), self.tally.clone(), self.stop.clone()));
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock()
    }

    /// Lets the requests in flight end, so that one that hangs is counted too.
    pub async fn finish(self) -> Tally {
        self.stop.cancel();
        self.senders.join_all().await;
        std::mem::take(&mut self.tally.lock())
    }
}

/// Looks the service up at each agent in turn, and asks each replica in turn.
async fn send(lookout: Lookout, tally: Arc<Mutex<Tally>>, stop: CancellationToken) {
    for (turn, agent) in lookout.agents.iter().cycle().enumerate() {
        let killed_before = tally.lock().killed.clone();
        let (address, answer) = match lookout.ready(agent).await {
            Ok(ready) if ready.is_empty() && lookout.region == UNSELECTED => (None, None),
            Ok(ready) if ready.is_empty() => {
                (None, Some(Err(format!("{} listed no ready replica", agent.server()))))
            }
            Ok(mut ready) => {
                let address = ready.swap_remove((turn + turn / lookout.agents.len()) % ready.len());
                let answer = lookout.ask(&address).await.map(|greeting| greeting.message);
                (Some(address), Some(answer.map_err(|error| format!("{error:#}"))))
            }
            Err(error) => (None, Some(Err(format!("{error:#}")))),
        };
        if let Some(answer) = answer {
            let mut tally = tally.lock();
            let to_killed = address.is_some() && [&killed_before, &tally.killed].contains(&&address);
            tally.record(&lookout.region, to_killed, answer);
        }
        if stop.run_until_cancelled(sleep(PAUSE)).await.is_none() {
            return;
        }
    }
}
