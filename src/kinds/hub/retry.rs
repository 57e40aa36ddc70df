//! Why a request to the hub failed, and when to repeat it.

use std::time::Duration;
use std::{io, thread};

const MAX_ATTEMPTS: u32 = 5;
/// The pause after the first failure. It doubles after each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub enum FetchError {
    /// Another attempt may succeed, as after a broken connection.
    Transient(String),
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

/// Repeats `attempt` while it fails with a transient error. Gives the last error's message.
pub fn with_retries<T>(mut attempt: impl FnMut() -> Result<T, FetchError>) -> Result<T, String> {
    let mut attempts = 0;
    let mut pause = FIRST_PAUSE;
    loop {
        attempts += 1;
        let problem = match attempt() {
            Ok(value) => return Ok(value),
            Err(FetchError::Permanent(problem)) => return Err(problem),
            Err(FetchError::Transient(problem)) => problem,
        };
        if attempts == MAX_ATTEMPTS {
            return Err(format!("{problem}, after {MAX_ATTEMPTS} attempts"));
        }
        thread::sleep(pause);
        pause *= 2;
    }
}
