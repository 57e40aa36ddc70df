//! Reads `where` keys, from a table or from the command line.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::{Result, SpecError};
use super::node::{Node, named};
use crate::domain::case::{Case, show};
use crate::domain::selector::Selector;

/// The names that a selector may use.
#[derive(Clone, Default)]
pub struct Vocabulary {
    pub models: BTreeSet<String>,
    pub params: BTreeSet<String>,
}

impl Vocabulary {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Self {
        let mut vocabulary = Self::default();
        for case in cases {
            if !vocabulary.models.contains(case.model()) {
                vocabulary.models.insert(case.model().into());
                vocabulary.params.extend(case.definition.params.keys().cloned());
            }
        }
        vocabulary
    }

    pub fn check_key(&self, key: &str) -> Result<()> {
        if Selector::KEYS.contains(&key) || self.params.contains(key) {
            return Ok(());
        }
        Err(SpecError::unknown(
            "key",
            key,
            Selector::KEYS.into_iter().chain(self.params.iter().map(|param| &**param)),
        ))
    }

    pub fn check_model(&self, name: &str) -> Result<()> {
        if self.models.contains(name) {
            return Ok(());
        }
        Err(SpecError::unknown("model", name, self.models.iter().map(|model| &**model)))
    }

    /// Adds one alternative for a key.
    pub fn allow(&self, selector: &mut Selector, key: &str, value: Value) -> Result<()> {
        let text = show(&value);
        match key {
            "model" => selector.model.push(self.check_model(&text).map(|()| text)?),
            "precision" => selector.precision.push(named(&text)?),
            "mode" => selector.mode.push(named(&text)?),
            "device" => selector.device.push(named(&text)?),
            "batch_size" => selector.batch_size.push(text.parse().map_err(|_| {
                SpecError::new(format!("`{text}` is not a batch size"), "use a whole number")
            })?),
            _ => {
                // A single value also stands for a list of one, and a named choice ignores case.
                let lower = value.as_str().map(|text| Value::from(text.to_lowercase()));
                let forms = [Value::Array(vec![value.clone()]), value].into_iter().chain(lower);
                selector.params.entry(key.into()).or_default().extend(forms);
            }
        }
        Ok(())
    }

    /// A `where` table, in which a list gives alternatives.
    pub fn read(&self, node: Node) -> Result<Selector> {
        self.read_with(node, |entry| {
            // For a param such as `hidden`, the list may be the value itself.
            let whole = (entry.is_list() && !Selector::KEYS.contains(&entry.key)).then_some(entry);
            Ok(entry.some_items()?.into_iter().chain(whole).collect())
        })
    }

    /// A `versus` table, in which each key has one value.
    pub fn read_single(&self, node: Node) -> Result<Selector> {
        self.read_with(node, |entry| match entry.items() {
            _ if !Selector::KEYS.contains(&entry.key) => Ok(vec![entry]),
            items if items.len() == 1 => Ok(items),
            _ => Err(entry.error("a case has one twin", "give one value, not a list")),
        })
    }

    fn read_with<'a>(
        &self,
        node: Node<'a>,
        values: impl Fn(Node<'a>) -> Result<Vec<Node<'a>>>,
    ) -> Result<Selector> {
        let mut selector = Selector::default();
        for entry in node.open_table()?.entries() {
            self.check_key(entry.key).map_err(|error| error.at(entry.key_span()))?;
            for value in values(entry)? {
                self.allow(&mut selector, entry.key, value.json()?)
                    .map_err(|error| error.at(value.span()))?;
            }
        }
        Ok(selector)
    }

    /// Says why a table matches none of the cases, pointing at one key if that alone is at fault.
    pub fn no_match(&self, node: Node, cases: &[Case]) -> SpecError {
        let title = format!("this `{}` matches no case, on any device", node.key);
        let whole = self.read(node).unwrap_or_default();
        let entries = node.open_table().into_iter().flat_map(|table| table.entries());
        for entry in entries {
            let alone = only_key(&whole, entry.key);
            if !cases.iter().any(|case| alone.matches(case)) {
                return entry
                    .error(title, format!("the cases have {}", values_of(entry.key, cases)));
            }
        }
        node.error(title, "each key matches some case, but no case has them all")
    }
}

fn only_key(whole: &Selector, key: &str) -> Selector {
    let mut alone = Selector::default();
    match key {
        "model" => alone.model = whole.model.clone(),
        "precision" => alone.precision = whole.precision.clone(),
        "mode" => alone.mode = whole.mode.clone(),
        "device" => alone.device = whole.device.clone(),
        "batch_size" => alone.batch_size = whole.batch_size.clone(),
        _ => alone.params.extend(whole.params.get(key).map(|values| (key.into(), values.clone()))),
    }
    alone
}

/// "batch_size 1, 8, 64": the first few values that the cases have for a key.
pub fn values_of<'a>(key: &str, cases: impl IntoIterator<Item = &'a Case>) -> String {
    const LISTED: usize = 12;
    let mut values: Vec<String> = Vec::new();
    for case in cases {
        let value = match key {
            "model" => Some(case.model().into()),
            "precision" => Some(case.precision.to_string()),
            "mode" => Some(case.mode.to_string()),
            "device" => Some(case.device.to_string()),
            "batch_size" => case.batch_size.map(|size| size.to_string()),
            _ => case.definition.params.get(key).map(show),
        };
        values.extend(value.filter(|value| !values.contains(value)));
        if values.len() > LISTED {
            values[LISTED] = "...".into();
            break;
        }
    }
    if values.is_empty() { format!("no {key}") } else { format!("{key} {}", values.join(", ")) }
}
