//! `where` tables: which cases a threshold, an exclusion or a filter is about.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::case::{Case, DeviceKind, Mode, Precision, same_value};

/// A case matches if, for every key that has values, it has one of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub const KEYS: [&str; 5] = ["model", "precision", "mode", "batch_size", "device"];

    pub fn matches(&self, case: &Case) -> bool {
        fn allows<T>(values: &[T], test: impl Fn(&T) -> bool) -> bool {
            values.is_empty() || values.iter().any(test)
        }
        allows(&self.model, |model| model == case.model())
            && allows(&self.precision, |&precision| precision == case.precision)
            && allows(&self.mode, |&mode| mode == case.mode)
            && allows(&self.batch_size, |&size| Some(size) == case.batch_size)
            && allows(&self.device, |device| device.covers(case.device))
            && self.params.iter().all(|(key, values)| {
                let actual = case.definition.params.get(key);
                actual.is_some_and(|actual| allows(values, |value| same_value(value, actual)))
            })
    }
}
