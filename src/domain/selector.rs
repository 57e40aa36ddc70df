//! `where` tables: which cases a threshold, an exclusion or a filter is about.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::{Case, DeviceKind, Mode, Params, Precision, same_value, show};

/// A case matches if, for every key that has values, it has one of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Selector {
    pub model: Vec<String>,
    pub precision: Vec<Precision>,
    pub mode: Vec<Mode>,
    pub batch_size: Vec<u64>,
    pub device: Vec<DeviceKind>,
    pub params: BTreeMap<String, Vec<Value>>,
}

impl Selector {
    /// The keys that every case has. Any other key of a `where` table names a param.
    pub const KEYS: [&str; 5] = ["model", "precision", "mode", "batch_size", "device"];

    pub fn matches(&self, case: &Case) -> bool {
        is_empty_or_any(&self.model, |model| model == case.model())
            && is_empty_or_any(&self.precision, |&precision| precision == case.precision)
            && is_empty_or_any(&self.mode, |&mode| mode == case.mode)
            && is_empty_or_any(&self.batch_size, |&size| Some(size) == case.batch_size)
            && is_empty_or_any(&self.device, |device| device.covers(case.device))
            && self.matches_params(&case.definition.params)
    }

    fn matches_params(&self, params: &Params) -> bool {
        for (key, alternatives) in &self.params {
            let Some(actual) = params.get(key) else {
                return false;
            };
            if !is_empty_or_any(alternatives, |value| same_value(value, actual)) {
                return false;
            }
        }
        true
    }
}

/// As in "model=dqn|ppo batch_size=4".
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut keys = vec![
            ("model", self.model.clone()),
            ("precision", texts(&self.precision)),
            ("mode", texts(&self.mode)),
            ("batch_size", texts(&self.batch_size)),
            ("device", texts(&self.device)),
        ];
        for (key, values) in &self.params {
            keys.push((key, values.iter().map(show).collect()));
        }
        let mut words = Vec::new();
        for (key, values) in keys {
            if !values.is_empty() {
                words.push(format!("{key}={}", values.join("|")));
            }
        }
        f.write_str(&words.join(" "))
    }
}

fn texts(values: &[impl ToString]) -> Vec<String> {
    values.iter().map(ToString::to_string).collect()
}

fn is_empty_or_any<T>(alternatives: &[T], matches: impl Fn(&T) -> bool) -> bool {
    alternatives.is_empty() || alternatives.iter().any(matches)
}
