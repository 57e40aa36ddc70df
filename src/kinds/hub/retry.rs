//! Why a request to the hub failed, and when to repeat it.

use std::time::Duration;
use std::{io, thread};

use crate::domain::protocol::Progress;
use crate::kinds::kind::OnProgress;

const MAX_ATTEMPTS: u32 = 5;
/// The pause after the first failure. It doubles after each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Likewise, for a rate limit whose end the hub does not give.
const FIRST_RATE_LIMIT_PAUSE: Duration = Duration::from_secs(2);
/// Twice the hub's window for rate limits.
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const LONGEST_SILENT_PAUSE: Duration = Duration::from_secs(1);

pub enum FetchError {
    /// Another attempt may succeed, as after a broken connection.
    Transient(String),
    /// Another attempt may succeed, but not before `wait`, if the hub gave that.
    RateLimited { problem: String, wait: Option<Duration> },
    /// Another attempt would fail in the same way.
    Permanent(String),
}

impl FetchError {
    /// For an error in reading a response's body. `?` would take it for an error of the cache.
    pub fn from_network(error: io::Error) -> Self {
        Self::Transient(error.to_string())
    }
}

impl From<ureq::Error> for FetchError {
    fn from(error: ureq::Error) -> Self {
        Self::Transient(error.to_string())
    }
}

impl From<io::Error> for FetchError {
    fn from(error: io::Error) -> Self {
        Self::Permanent(format!("the cache cannot be written: {error}; HF_HOME moves it"))
    }
}

/// Repeats `attempt` until it succeeds, or another attempt is of no use. Gives the last error's
/// message. `on_progress` is lent to each attempt, and told of each long pause.
pub fn with_retries<T>(
    on_progress: OnProgress,
    mut attempt: impl FnMut(OnProgress) -> Result<T, FetchError>,
) -> Result<T, String> {
    let mut attempts = 0;
    loop {
        let backoff = 2u32.pow(attempts);
        attempts += 1;
        let (problem, pause) = match attempt(on_progress) {
            Ok(value) => return Ok(value),
            Err(FetchError::Permanent(problem)) => return Err(problem),
            Err(FetchError::Transient(problem)) => (problem, FIRST_PAUSE * backoff),
            Err(FetchError::RateLimited { problem, wait }) => {
                (problem, wait.unwrap_or(FIRST_RATE_LIMIT_PAUSE * backoff))
            }
        };
        let seconds = pause.as_secs();
        if pause > LONGEST_PAUSE {
            return Err(format!(
                "{problem}; it asks for a wait of {seconds} s, so try again later"
            ));
        }
        if attempts == MAX_ATTEMPTS {
            return Err(format!("{problem}, after {MAX_ATTEMPTS} attempts"));
        }
        if pause > LONGEST_SILENT_PAUSE {
            let what = format!("Waiting {seconds} s to try again, since {problem}");
            on_progress(Progress { what, done: 0, total: 0 });
        }
        thread::sleep(pause);
    }
}
