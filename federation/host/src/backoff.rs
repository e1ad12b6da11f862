//! Delays between attempts that grow, and that keep a fleet from retrying in step.

use std::time::Duration;

use crate::Host;

/// Doubles from `first` to `longest`. Each delay is drawn from the upper half of the present step.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    step: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, step: first }
    }

    pub fn next(&mut self, host: &Host) -> Duration {
        let fraction = f64::from(u16::from_le_bytes(host.random_bytes())) / f64::from(u16::MAX);
        let delay = self.step.mul_f64(0.5 + fraction / 2.0);
        self.step = (self.step * 2).min(self.longest);
        delay
    }

    pub fn reset(&mut self) {
        self.step = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_cap_with_jitter_and_start_over() {
        let host = Host::real();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        let delays: Vec<_> = (0..40).map(|_| backoff.next(&host).as_millis()).collect();
        assert!((50..=100).contains(&delays[0]));
        assert!(delays[6..].iter().all(|delay| (2500..=5000).contains(delay)), "{delays:?}");
        assert!(delays[6..].windows(2).any(|pair| pair[0] != pair[1]));
        backoff.reset();
        assert!(backoff.next(&host).as_millis() <= 100);
    }
}
