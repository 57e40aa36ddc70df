//! A set of secrets, and the mask of each.

use std::collections::{HashMap, HashSet};
use std::env;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::places::{self, Field, MASK, Place};
use super::replace::{self, Replacement};
use super::search::{EchoFinder, Finder, MIN_DISTINCT_BYTES, MIN_SEARCHED_BYTES};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret {
    /// A variable's or a param's name, or a URL's `user@host`.
    pub owner: String,
    pub value: String,
}

impl Secret {
    /// Those that stand in these places of a text.
    pub fn all_in(text: &str, places: &[Place]) -> Vec<Self> {
        let mut secrets = Vec::new();
        for place in places {
            if let Some(value) = place.secret(text) {
                secrets.push(Self { owner: place.owner.clone(), value: value.into() });
            }
        }
        secrets
    }
}

/// The secrets of one spec or run. Serializing it writes their real values.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Secret>", into = "Vec<Secret>")]
pub struct Secrets {
    /// In the order of their first appearance.
    pub(super) list: Vec<Secret>,
    /// The mask of each in its own place, such as `***2`.
    masks: HashMap<Secret, String>,
    /// Finds the values where the spec repeats them, as in an argument.
    repeats: Finder,
    /// The mask of each value that `repeats` finds, such as `***HF_TOKEN.2***`.
    masks_of_repeats: Vec<String>,
    echoes: EchoFinder,
}

impl From<Vec<Secret>> for Secrets {
    fn from(found: Vec<Secret>) -> Self {
        let mut list = Vec::new();
        let mut masks = HashMap::new();
        let mut values_of_owner = HashMap::new();
        for secret in found {
            if !masks.contains_key(&secret) {
                let mask = match next_number(&mut values_of_owner, &secret.owner) {
                    1 => MASK.to_owned(),
                    number => format!("{MASK}{number}"),
                };
                masks.insert(secret.clone(), mask);
                list.push(secret);
            }
        }

        let mut values = Vec::new();
        let mut masks_of_repeats = Vec::new();
        let mut seen = HashSet::new();
        let mut values_of_name = HashMap::new();
        for Secret { owner, value } in &list {
            if value.len() >= MIN_SEARCHED_BYTES && seen.insert(value) {
                let name = if owner.contains('@') { "PASSWORD" } else { owner };
                masks_of_repeats.push(match next_number(&mut values_of_name, name) {
                    1 => format!("{MASK}{name}{MASK}"),
                    number => format!("{MASK}{name}.{number}{MASK}"),
                });
                values.push(value.as_str());
            }
        }
        let repeats = Finder::new(&values);
        let echoes = EchoFinder::new(&values);
        Self { list, masks, repeats, masks_of_repeats, echoes }
    }
}

impl From<Secrets> for Vec<Secret> {
    fn from(secrets: Secrets) -> Self {
        secrets.list
    }
}

/// Counts one more value for `name`, from 1.
fn next_number(counts: &mut HashMap<String, usize>, name: &str) -> usize {
    let count = counts.entry(name.into()).or_default();
    *count += 1;
    *count
}

impl Secrets {
    /// Those of this process's own environment, which programs inherit, and of its arguments.
    pub fn of_process() -> &'static Self {
        static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
            let mut found = Vec::new();
            for (name, value) in env::vars_os() {
                let value = value.to_string_lossy();
                let places = places::in_field(Field::variable(&name.to_string_lossy()), &value);
                found.extend(Secret::all_in(&value, &places));
            }
            // A machine has many variables, and one such as `DB_PASSWORD=test` is no reason to
            // mask that word.
            found.retain(|secret| {
                secret.value.len() >= MIN_DISTINCT_BYTES || secret.owner.contains('@')
            });
            for argument in env::args_os() {
                let argument = argument.to_string_lossy();
                if argument.contains("env") || argument.contains('@') {
                    found.extend(Secret::all_in(&argument, &places::in_unparsed(&argument)));
                }
            }
            found.into()
        });
        &SECRETS
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Masks a log or a message: these secrets, and the password of any URL.
    pub fn mask_output(&self, text: &str) -> String {
        replace::apply(text, self.replacements_in_output(text))
    }

    pub(super) fn replacements_in_output(&self, text: &str) -> Vec<Replacement> {
        let mut ranges = self.echoes.find(text);
        for place in places::in_urls(text) {
            if place.secret(text).is_some() {
                ranges.push(place.range);
            }
        }
        ranges.into_iter().map(Replacement::by_plain_mask).collect()
    }

    /// Masks a text of the spec. Two different texts stay different.
    pub(super) fn mask_field(&self, field: Field, text: &str) -> String {
        let mut replacements = Vec::new();
        for place in places::in_field(field, text) {
            if let Some(value) = place.secret(text) {
                let secret = Secret { owner: place.owner, value: value.into() };
                let mask = self.masks.get(&secret).map_or(MASK, String::as_str);
                replacements.push(Replacement { range: place.range, text: mask.into() });
            }
        }
        for found in self.repeats.find(text) {
            let mask = self.masks_of_repeats[found.index].clone();
            replacements.push(Replacement { range: found.range, text: mask });
        }
        replace::apply(text, replacements)
    }

    /// A number is masked only under its own name. Elsewhere it is a size that happens to be equal.
    pub(super) fn is_secret_number(&self, field: Field, digits: &str) -> bool {
        let secret = Secret { owner: field.name.into(), value: digits.into() };
        field.is_secret() || self.masks.contains_key(&secret)
    }

    /// Masks a param's value, at any depth.
    pub(super) fn mask_value(&self, field: Field, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask_field(field, text).into(),
            Value::Number(number) if self.is_secret_number(field, &number.to_string()) => {
                self.mask_field(field, &number.to_string()).into()
            }
            Value::Array(items) => items.iter().map(|item| self.mask_value(field, item)).collect(),
            Value::Object(table) => table
                .iter()
                .map(|(name, item)| (name.clone(), self.mask_value(field.entry(name), item)))
                .collect(),
            other => other.clone(),
        }
    }
}
