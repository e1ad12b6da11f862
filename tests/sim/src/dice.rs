//! Seeded choices. Each actor has dice of its own, so that one's throws do not shift another's.

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

pub struct Dice(Mutex<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.0.lock().fork()))
    }

    pub fn number(&self, range: Range<u64>) -> u64 {
        self.0.lock().u64(range)
    }

    pub fn index(&self, range: Range<usize>) -> usize {
        self.number(range.start as u64..range.end as u64) as usize
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.index(0..choices.len())]
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.number(0..100) < percent
    }

    pub fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.number(range))
    }
}

impl hansa_host::Random for Dice {
    fn fill(&self, bytes: &mut [u8]) {
        self.0.lock().fill(bytes);
    }
}
