//! Reads a model's JSON files, and names the usual mistakes in one that was written by hand.

use std::path::Path;

use serde_json::{Map, Value};

use crate::domain::text;
use crate::domain::units::MIB;
use crate::recorder::Failure;

const MAX_FILE_BYTES: u64 = 16 * MIB;

pub fn read_object(path: &Path) -> Result<Map<String, Value>, Failure> {
    let cannot_read =
        |problem: String| Failure::refusal(format!("cannot read {}: {problem}", path.display()));
    let text = text::read(path, MAX_FILE_BYTES).map_err(cannot_read)?;
    serde_json::from_str(&text).map_err(|error| cannot_read(explain_error(&text, &error)))
}

/// The likeliest reason why `text` did not parse.
fn explain_error(text: &str, error: &serde_json::Error) -> String {
    if text.contains(['“', '”']) {
        "it has smart quotes, and JSON needs straight ones".into()
    } else if text.starts_with("```") {
        "it starts with a Markdown fence, copied with the example".into()
    } else if text.contains("NaN") || text.contains("Infinity") {
        format!("JSON has no NaN or Infinity ({error})")
    } else if error.is_eof() {
        format!("it is cut short ({error})")
    } else {
        format!("it is not a JSON object ({error})")
    }
}
