//! The settings that Python's `huggingface_hub` reads from environment variables.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_READ_TIMEOUT_SECONDS: u64 = 30;
/// A longer timeout could overflow the clock that it is added to.
const MAX_READ_TIMEOUT_SECONDS: u64 = u32::MAX as u64;

/// The hub's URL, without a trailing slash.
pub fn endpoint() -> String {
    match variable("HF_ENDPOINT") {
        Some(url) => url.trim_end_matches('/').to_owned(),
        None => DEFAULT_ENDPOINT.to_owned(),
    }
}

pub fn is_offline() -> bool {
    let Some(value) = variable("HF_HUB_OFFLINE") else { return false };
    matches!(value.to_lowercase().as_str(), "1" | "on" | "yes" | "true")
}

/// How long a download may go without receiving anything.
pub fn read_timeout() -> Duration {
    let given = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
    let seconds = given.unwrap_or(DEFAULT_READ_TIMEOUT_SECONDS);
    Duration::from_secs(seconds.min(MAX_READ_TIMEOUT_SECONDS))
}

/// The user's access token, from `HF_TOKEN` or else from the file that logging in writes.
pub fn access_token() -> Option<String> {
    let text = variable("HF_TOKEN").or_else(read_token_file)?;
    let token = text.trim();
    if token.is_empty() { None } else { Some(token.to_owned()) }
}

fn read_token_file() -> Option<String> {
    let path = match variable("HF_TOKEN_PATH") {
        Some(path) => PathBuf::from(path),
        None => hugging_face_home()?.join("token"),
    };
    fs::read_to_string(path).ok()
}

/// The folder that holds every cached repository. Absent if the user has no home folder.
pub fn cache_root() -> Option<PathBuf> {
    match path_variable("HF_HUB_CACHE").or(path_variable("HUGGINGFACE_HUB_CACHE")) {
        Some(root) => Some(root),
        None => Some(hugging_face_home()?.join("hub")),
    }
}

fn hugging_face_home() -> Option<PathBuf> {
    if let Some(home) = path_variable("HF_HOME") {
        return Some(home);
    }
    let user_cache = match path_variable("XDG_CACHE_HOME") {
        Some(folder) => folder,
        None => env::home_dir()?.join(".cache"),
    };
    Some(user_cache.join("huggingface"))
}

/// A variable's value. A blank one counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A variable that holds a path, in which `~/` stands for the home folder.
fn path_variable(name: &str) -> Option<PathBuf> {
    let path = variable(name)?;
    if let Some(relative) = path.strip_prefix("~/")
        && let Some(home) = env::home_dir()
    {
        return Some(home.join(relative));
    }
    Some(PathBuf::from(path))
}
