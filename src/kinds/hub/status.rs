//! What the status and headers of the hub's answer say went wrong.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::http::StatusCode;

use super::retry::FetchError;
use crate::domain::excerpt;
use crate::kinds::http::{Response, header};

/// The hub counts in whole seconds, so its limit may end up to this much later than it says.
const ROUNDING: Duration = Duration::from_secs(1);

/// Whether the file is what is missing, and not its repository or revision.
pub fn is_missing_file(response: &Response) -> bool {
    response.status() == StatusCode::NOT_FOUND
        && matches!(header(response, "x-error-code"), None | Some("EntryNotFound"))
}

/// Turns a status of 400 or more into an error. `has_token` is whether the request had one.
pub fn check(response: &Response, has_token: bool) -> Result<(), FetchError> {
    let status = response.status().as_u16();
    if status < 400 {
        return Ok(());
    }
    let mut answer = format!("the hub answers {}", response.status());
    if let Some(message) = response.headers().get("x-error-message") {
        let message = String::from_utf8_lossy(message.as_bytes());
        answer += &format!(" (\"{}\")", excerpt::start(&message, 300));
    }
    Err(match status {
        401 | 403 | 404 => {
            FetchError::Permanent(format!("{answer}{}", advice_on_access(response, has_token)))
        }
        429 => FetchError::RateLimited { problem: answer, wait: requested_wait(response) },
        // A timeout, or a fault of the server.
        408 | 500.. => match requested_wait(response) {
            Some(wait) => FetchError::RateLimited { problem: answer, wait: Some(wait) },
            None => FetchError::Transient(answer),
        },
        _ => FetchError::Permanent(answer),
    })
}

fn advice_on_access(response: &Response, has_token: bool) -> &'static str {
    let is_forbidden = response.status() == StatusCode::FORBIDDEN;
    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    match header(response, "x-error-code") {
        Some("RevisionNotFound") => "; check `revision`",
        Some("GatedRepo") if !has_token => {
            "; the model is gated, so ask for access on its page, and set HF_TOKEN"
        }
        Some("GatedRepo") => {
            "; the model is gated, and your token has no access. Ask for it on the model's page, \
             and check that the token is valid and may read gated repositories"
        }
        _ if !has_token => {
            ", and there is no such folder beside the spec; \
             check the name, and for a gated or private model set HF_TOKEN"
        }
        None if is_unauthorized => "; check that your token is still valid",
        _ if is_forbidden => "; check that your token may read this repository",
        _ => {
            ", and there is no such folder beside the spec; \
             check the name, and that your token may read that repository"
        }
    }
}

/// How long the hub asks a client to wait, if it says.
fn requested_wait(response: &Response) -> Option<Duration> {
    let mut wait = header(response, "retry-after").and_then(parse_retry_after);
    for limits in response.headers().get_all("ratelimit") {
        for limit in limits.to_str().unwrap_or_default().split(',') {
            wait = wait.max(time_until_reset(limit));
        }
    }
    Some(wait?.saturating_add(ROUNDING))
}

/// Reads a number of seconds, or a date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(value.trim()).ok()?;
    Some(date.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO))
}

/// Reads `"resolvers";r=0;t=55`: no request remains for 55 seconds. Every answer has such a header,
/// so it means a wait only if none remains.
fn time_until_reset(limit: &str) -> Option<Duration> {
    let number = |key: &str| {
        let mut fields = limit.split(';').filter_map(|field| field.split_once('='));
        let (_, value) = fields.find(|(name, _)| name.trim() == key)?;
        value.trim().parse::<u64>().ok()
    };
    if number("r")? == 0 { Some(Duration::from_secs(number("t")?)) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_means_a_wait_only_when_it_is_used_up() {
        assert_eq!(time_until_reset("\"api\"; r = 0; t = 55"), Some(Duration::from_secs(55)));
        assert_eq!(time_until_reset("\"api\";r=3;t=55"), None);
        assert_eq!(time_until_reset("\"api\";r=0;t=soon"), None);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(parse_retry_after(" 120"), Some(Duration::from_secs(120)));
        assert_eq!(parse_retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), Some(Duration::ZERO));
        assert!(parse_retry_after("01 Jan 9000 00:00:00 GMT").unwrap() > Duration::from_secs(600));
        assert_eq!(parse_retry_after("-1"), None);
    }
}
