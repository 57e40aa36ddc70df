//! The metrics that a program writes to `RUNNER_METRICS`, as JSON lines.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use serde_json::{Map, Value};

use crate::domain::protocol::MAX_MESSAGE_BYTES;

const MAX_VALUES: usize = 1_000_000;

/// Each metric's values, in order.
pub type Reported = BTreeMap<String, Vec<f64>>;

/// A line is `{"loss": 0.3, "speed": 12}`, or `{"metric": "loss", "value": 0.3}`.
pub fn read(
    mut file: impl BufRead,
    is_declared: impl Fn(&str) -> bool,
) -> Result<Reported, String> {
    let (mut reported, mut line, mut count) = (Reported::new(), Vec::new(), 0);
    for number in 1.. {
        let blame = |problem: &str| format!("line {number} of RUNNER_METRICS {problem}");
        line.clear();
        match file.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(length) if length > MAX_MESSAGE_BYTES => {
                return Err(blame("is over the limit of 1 MiB"));
            }
            Ok(_) => {}
            Err(error) => return Err(blame(&format!("cannot be read: {error}"))),
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let mut fields: Map<String, Value> = serde_json::from_str(text)
            .map_err(|_| blame(&format!("is not a JSON object of finite numbers: {text:.80}")))?;
        let name = fields.get("metric").or(fields.get("name")).and_then(Value::as_str);
        if let Some((name, value)) = name.zip(fields.get("value")) {
            fields = Map::from_iter([(name.into(), value.clone())]);
        }
        for (name, value) in fields {
            match value.as_f64() {
                Some(value) => reported.entry(name).or_default().push(value),
                None if is_declared(&name) => {
                    return Err(blame(&format!("gives `{name}` a value that is no number")));
                }
                None => {}
            }
            count += 1;
        }
        if count > MAX_VALUES {
            return Err(blame("is over the limit of 1,000,000 values"));
        }
    }
    Ok(reported)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_read_and_a_bad_line_is_named() {
        let read = |text: &str| read(text.as_bytes(), |name| name == "a");
        let text = "\u{feff}{\"a\": 1, \"b\": 2, \"phase\": \"x\"}\r\n\n{\"metric\": \"a\", \"value\": 3.5}";
        assert_eq!(
            read(text).unwrap(),
            [("a".into(), vec![1.0, 3.5]), ("b".into(), vec![2.0])].into()
        );
        assert!(
            read("{}\n{\"a\": NaN}").unwrap_err().starts_with("line 2 of RUNNER_METRICS is not")
        );
        assert!(read("{\"a\": \"1\"}").unwrap_err().contains("no number"));
        assert!(read(&" ".repeat(2 << 20)).unwrap_err().contains("limit of 1 MiB"));
    }
}
