//! How long to wait before trying again.

use std::time::Duration;

/// A delay that doubles with each failure in a row, with no jitter.
///
/// The caller keeps the count of failures, because most counts are stored and must survive a crash.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    /// The delay after the first failure.
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The delay after `failures` failures in a row. Zero failures count as one.
    pub fn delay(&self, failures: u32) -> Duration {
        let doublings = failures.saturating_sub(1).min(16);
        self.first.saturating_mul(1 << doublings).min(self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_the_maximum() {
        let backoff = Backoff { first: Duration::from_secs(2), max: Duration::from_secs(20) };
        let delays = [0, 1, 2, 3, 4, 5, u32::MAX].map(|failures| backoff.delay(failures).as_secs());
        assert_eq!(delays, [2, 2, 4, 8, 16, 20, 20]);
    }

    #[test]
    fn a_huge_first_delay_does_not_overflow() {
        let backoff = Backoff { first: Duration::MAX, max: Duration::from_secs(300) };
        assert_eq!(backoff.delay(9), backoff.max);
    }
}
