//! A client of `shop/hello` that never stops, and the judgement of what it met.
//!
//! Each round it asks the next agent for the endpoints, and calls every one that is ready. If that agent does not
//! answer, it calls those that it was given last. It never tries a request again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Agent, client, send, signal};

const PAUSE: Duration = Duration::from_millis(100);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Less traffic than this, or a longer silence, and a run has shown nothing. Look-ups are the rarer, since an
/// agent that is stopped holds up every third round.
const ANSWERS_A_SECOND: f64 = 2.0;
const LOOK_UPS_A_SECOND: f64 = 0.5;
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
enum Event {
    LookedUp,
    Answered,
    /// With the process that last answered at that address.
    Lost(Option<u32>, String),
    /// An agent answered, and had no ready endpoint to give.
    Nowhere(String),
}

#[derive(Default)]
struct Record {
    events: Vec<(Instant, Event)>,
    killed: BTreeSet<u32>,
    /// From the killing of a replica until its successor served.
    outages: Vec<Range<Instant>>,
}

pub struct Traffic {
    record: Arc<Mutex<Record>>,
    began: Instant,
    task: AbortOnDropHandle<()>,
}

impl Traffic {
    pub fn start(agents: &[Agent]) -> Self {
        let record = Arc::<Mutex<Record>>::default();
        let task = tokio::spawn(poll(agents.iter().map(|agent| agent.url.clone()).collect(), record.clone()));
        Self { record, began: Instant::now(), task: AbortOnDropHandle::new(task) }
    }

    /// Kills a replica, which excuses the requests to it, and waits until it is `replaced`.
    pub async fn kill(&self, pid: u32, replaced: impl Future) {
        self.record.lock().killed.insert(pid);
        let killed = Instant::now();
        signal(pid, Signal::KILL);
        replaced.await;
        self.record.lock().outages.push(killed..Instant::now() + LOOK_UP_TIMEOUT);
    }

    /// Fails if a request was lost with no excuse, or if there were too few to tell.
    pub fn finish(self) {
        self.task.abort();
        println!("{}", self.record.lock().judge(self.began..Instant::now()).unwrap());
    }
}

async fn poll(agents: Vec<String>, record: Arc<Mutex<Record>>) {
    let http = client().timeout(REQUEST_TIMEOUT).build().unwrap();
    let note = |event| record.lock().events.push((Instant::now(), event));
    let (mut endpoints, mut pids) = (Vec::<String>::new(), BTreeMap::new());
    for agent in agents.iter().cycle() {
        let look_up = http.get(format!("{agent}/v1/namespaces/shop/services/hello/endpoints"));
        if let Ok(answer) = send(look_up.timeout(LOOK_UP_TIMEOUT)).await {
            let ready =
                answer.body["items"].as_array().into_iter().flatten().filter(|item| item["ready"] == true);
            endpoints = ready
                .map(|item| format!("http://{}:{}/", item["address"].as_str().unwrap(), item["port"]))
                .collect();
            note(if endpoints.is_empty() {
                Event::Nowhere(format!("{agent}: {}", answer.body))
            } else {
                Event::LookedUp
            });
        }
        let answers = join_all(endpoints.iter().map(|url| send(http.get(url)))).await;
        for (url, answer) in endpoints.iter().zip(answers) {
            match answer {
                Ok(answer) if answer.status == 200 => {
                    pids.insert(url.clone(), serde_json::from_value(answer.body["pid"].clone()).unwrap());
                    note(Event::Answered);
                }
                other => note(Event::Lost(pids.get(url).copied(), format!("{url} from {agent}: {other:?}"))),
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}

impl Record {
    fn judge(&self, run: Range<Instant>) -> Result<String, String> {
        let (mut look_ups, mut answers, mut excused) = (0, vec![run.start], 0);
        for (at, event) in &self.events {
            match event {
                Event::LookedUp => look_ups += 1,
                Event::Answered => answers.push(*at),
                Event::Lost(Some(pid), _) if self.killed.contains(pid) => excused += 1,
                Event::Nowhere(_) if self.outages.iter().any(|outage| outage.contains(at)) => excused += 1,
                Event::Lost(_, how) | Event::Nowhere(how) => {
                    return Err(format!("a request was lost after {:.2?}: {how}", *at - run.start));
                }
            }
        }
        let (answered, length) = (answers.len() - 1, run.end - run.start);
        answers.push(run.end);
        let silence = answers.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
        let summary = format!(
            "in {length:.1?}: {look_ups} look-ups, {answered} requests answered, {excused} lost to a killed replica, \
             longest silence {silence:.2?}"
        );
        let rate = |count: usize| count as f64 / length.as_secs_f64();
        let light = rate(answered) < ANSWERS_A_SECOND || rate(look_ups) < LOOK_UPS_A_SECOND;
        if light || silence > LONGEST_SILENCE {
            Err(format!("the traffic was too light: {summary}"))
        } else {
            Ok(summary)
        }
    }
}

#[test]
fn the_judge_refuses_a_lost_request_and_light_traffic() {
    let start = Instant::now();
    let at = |tenth: u32| start + Duration::from_millis(100) * tenth;
    let judge = |tenths: Vec<u32>, extra: Option<(u32, Event)>| {
        let good = tenths.into_iter().flat_map(|tenth| [(tenth, Event::LookedUp), (tenth, Event::Answered)]);
        let events = good.chain(extra).map(|(tenth, event)| (at(tenth), event)).collect();
        Record { events, killed: [7].into(), outages: vec![at(10)..at(20)] }.judge(start..at(100))
    };
    let with = |tenth, event| judge((0..100).collect(), Some((tenth, event)));
    assert!(with(15, Event::Lost(Some(7), String::new())).is_ok());
    assert!(with(15, Event::Nowhere(String::new())).is_ok());
    for (tenth, event) in [
        (15, Event::Lost(Some(8), String::new())),
        (15, Event::Lost(None, String::new())),
        (30, Event::Nowhere(String::new())),
    ] {
        assert!(with(tenth, event).unwrap_err().contains("was lost"));
    }
    for tenths in [(0..40).collect(), (0..100).step_by(10).collect(), Vec::new()] {
        assert!(judge(tenths, None).unwrap_err().contains("too light"));
    }
}
