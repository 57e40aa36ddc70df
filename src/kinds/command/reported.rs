//! The metrics that a program writes to the file `RUNNER_METRICS`, as JSON lines.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use serde_json::{Map, Value};

use crate::domain::protocol::MAX_MESSAGE_BYTES;

const MAX_VALUES: usize = 1_000_000;
/// Some Windows tools start a UTF-8 file with this character.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Each metric's values, in the order in which they were written. No list is empty.
pub type Reported = BTreeMap<String, Vec<f64>>;

/// Reads lines such as `{"loss": 0.3, "speed": 12}` or `{"metric": "loss", "value": 0.3}`.
///
/// A value that is no number is an error if its metric is declared, and is skipped otherwise.
pub fn read(
    mut file: impl BufRead,
    is_declared: impl Fn(&str) -> bool,
) -> Result<Reported, String> {
    let mut reported = Reported::new();
    let mut line = Vec::new();
    let mut value_count = 0;
    for line_number in 1.. {
        let at_this_line = |problem| format!("line {line_number} of RUNNER_METRICS {problem}");
        read_line(&mut file, &mut line).map_err(at_this_line)?;
        if line.is_empty() {
            break;
        }
        for (name, value) in parse_line(&line).map_err(at_this_line)? {
            if let Some(number) = value.as_f64() {
                reported.entry(name).or_default().push(number);
            } else if is_declared(&name) {
                return Err(at_this_line(format!("gives `{name}` a value that is no number")));
            }
            value_count += 1;
        }
        if value_count > MAX_VALUES {
            return Err(at_this_line("is over the limit of 1,000,000 values".into()));
        }
    }
    Ok(reported)
}

/// Replaces `line` with the next line, including its line end. It is empty at the end of the file.
fn read_line(file: &mut impl BufRead, line: &mut Vec<u8>) -> Result<(), String> {
    line.clear();
    // One byte past the limit is enough to show that a line is too long.
    let mut limited = file.take(MAX_MESSAGE_BYTES as u64 + 1);
    limited.read_until(b'\n', line).map_err(|error| format!("cannot be read: {error}"))?;
    if line.len() > MAX_MESSAGE_BYTES {
        return Err("is over the limit of 1 MiB".into());
    }
    Ok(())
}

/// The values on a line, by the name of their metric. A blank line has none.
fn parse_line(line: &[u8]) -> Result<Map<String, Value>, String> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_start_matches(BYTE_ORDER_MARK).trim();
    if text.is_empty() {
        return Ok(Map::new());
    }
    let Ok(fields) = serde_json::from_str::<Map<String, Value>>(text) else {
        return Err(format!("is not a JSON object of finite numbers: {text:.80}"));
    };
    let name_field = fields.get("metric").or(fields.get("name"));
    if let Some(Value::String(name)) = name_field
        && let Some(value) = fields.get("value")
    {
        return Ok(Map::from_iter([(name.clone(), value.clone())]));
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `text` for a model that declares only the metric `a`.
    fn read_text(text: &str) -> Result<Reported, String> {
        read(text.as_bytes(), |name| name == "a")
    }

    #[test]
    fn both_forms_of_a_line_are_read() {
        let text = concat!(
            "\u{feff}",
            r#"{"a": 1, "b": 2, "phase": "x"}"#,
            "\r\n\n",
            r#"{"metric": "a", "value": 3.5}"#,
        );
        let expected = Reported::from([("a".into(), vec![1.0, 3.5]), ("b".into(), vec![2.0])]);
        assert_eq!(read_text(text).unwrap(), expected);
    }

    #[test]
    fn a_bad_line_is_named() {
        let not_json = read_text("{}\n{\"a\": NaN}").unwrap_err();
        assert!(not_json.starts_with("line 2 of RUNNER_METRICS is not"));
        let not_a_number = read_text(r#"{"a": "1"}"#).unwrap_err();
        assert!(not_a_number.contains("no number"));
        let too_long = read_text(&" ".repeat(2 << 20)).unwrap_err();
        assert!(too_long.contains("limit of 1 MiB"));
    }
}
