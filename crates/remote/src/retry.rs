//! One rule for asking again, for listings and downloads alike. That of `object_store` is switched
//! off, since it gives a download one allowance however far it gets, and a listing's body none.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use crate::fault::Fault;

const USUAL_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_RETRIES: u32 = 10;
/// A server that has never answered is more likely misspelled than down.
const FIRST_CONTACT_RETRIES: u32 = 3;
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub struct Retry {
    /// How long a server may be silent.
    pub timeout: Duration,
    has_answered: Cell<bool>,
}

impl Retry {
    pub fn from_environment() -> io::Result<Retry> {
        let timeout = match std::env::var("BITSIFT_TIMEOUT").ok().filter(|it| !it.is_empty()) {
            None => USUAL_TIMEOUT,
            Some(text) => {
                let seconds = text.parse::<f64>().ok().filter(|it| (0.1..=86_400.0).contains(it));
                let problem = "BITSIFT_TIMEOUT must be a number of seconds, from 0.1 to 86400";
                Duration::from_secs_f64(seconds.ok_or_else(|| io::Error::other(problem))?)
            }
        };
        Ok(Retry { timeout, has_answered: false.into() })
    }

    /// Repeats a request that has nothing to go on from.
    pub async fn ask<T>(&self, attempt: impl AsyncFnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        self.resume(&Cell::new(0), attempt).await
    }

    /// Repeats `attempt` for as long as it raises `reached`, and for a while after that.
    pub async fn resume<T>(
        &self,
        reached: &Cell<u64>,
        mut attempt: impl AsyncFnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (mut furthest, mut failures, mut since) = (reached.get(), 0, Instant::now());
        loop {
            let result = attempt().await;
            let is_unreachable = matches!(result, Err(Fault::Unreachable(_)));
            self.has_answered.update(|before| before || !is_unreachable);
            let fault = match result {
                Err(fault) if fault.is_transient() => fault,
                other => return other,
            };
            if reached.get() > furthest {
                (furthest, failures, since) = (reached.get(), 0, Instant::now());
                continue;
            }
            let most = if self.has_answered.get() { MOST_RETRIES } else { FIRST_CONTACT_RETRIES };
            if failures >= most || since.elapsed() >= 3 * self.timeout {
                return Err(fault);
            }
            tokio::time::sleep((SHORTEST_PAUSE * (1 << failures)).min(LONGEST_PAUSE)).await;
            failures += 1;
        }
    }
}
