//! Reads selectors, such as a `where` table or the arguments of `--only`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::error::{Result, SpecError};
use super::node::{Node, parse_named};
use crate::domain::case::{Case, show};
use crate::domain::selector::Selector;
use crate::kinds;

/// How many of a key's values a hint lists.
const MAX_VALUES_LISTED: usize = 12;

/// The names of the models and params that a selector may use.
#[derive(Clone, Default)]
pub struct Vocabulary {
    pub models: BTreeSet<String>,
    pub params: BTreeSet<String>,
}

/// A selector, and the table of the spec that it was read from.
pub struct WrittenSelector<'a> {
    pub node: Node<'a>,
    pub selector: &'a Selector,
}

impl<'a> WrittenSelector<'a> {
    /// Pairs each table with the selector at the same position.
    pub fn list(nodes: &[Node<'a>], selectors: &'a [Selector]) -> Vec<Self> {
        nodes.iter().zip(selectors).map(|(&node, selector)| Self { node, selector }).collect()
    }
}

impl Vocabulary {
    /// The models of these cases, and the params of each model's first case.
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

    /// A key is either one that every case has, or a param.
    pub fn check_key(&self, key: &str) -> Result<()> {
        if Selector::KEYS.contains(&key) || self.params.contains(key) {
            return Ok(());
        }
        let mut valid_keys = Selector::KEYS.to_vec();
        valid_keys.extend(self.params.iter().map(String::as_str));
        Err(SpecError::unknown("key", key, valid_keys))
    }

    pub fn check_model(&self, name: &str) -> Result<()> {
        if self.models.contains(name) {
            return Ok(());
        }
        Err(SpecError::unknown("model", name, self.models.iter().map(String::as_str)))
    }

    /// Lets the selector also match the cases that have this value for `key`.
    pub fn add_alternative(&self, selector: &mut Selector, key: &str, value: Value) -> Result<()> {
        let text = show(&value);
        match key {
            "model" => {
                self.check_model(&text)?;
                selector.model.push(text);
            }
            "precision" => selector.precision.push(parse_named(&text)?),
            "mode" => selector.mode.push(parse_named(&text)?),
            "device" => selector.device.push(parse_named(&text)?),
            "batch_size" => selector.batch_size.push(parse_batch_size(&text)?),
            _ => selector.params.entry(key.into()).or_default().extend(forms_of_param(&value)),
        }
        Ok(())
    }

    /// Reads a `where` table, in which a list gives alternatives.
    pub fn read(&self, node: Node) -> Result<Selector> {
        self.read_table(node, alternatives_of_where)
    }

    /// Reads several `where` tables.
    pub fn read_each(&self, nodes: &[Node]) -> Result<Vec<Selector>> {
        nodes.iter().map(|&node| self.read(node)).collect()
    }

    /// Reads a `versus` table, in which each key has one value.
    pub fn read_versus(&self, node: Node) -> Result<Selector> {
        self.read_table(node, alternatives_of_versus)
    }

    fn read_table<'a>(
        &self,
        node: Node<'a>,
        alternatives_of: fn(Node<'a>) -> Result<Vec<Node<'a>>>,
    ) -> Result<Selector> {
        let mut selector = Selector::default();
        for entry in node.table()?.entries() {
            self.check_key(entry.key).map_err(|error| error.at(entry.key_span()))?;
            for value in alternatives_of(entry)? {
                self.add_alternative(&mut selector, entry.key, value.json()?)
                    .map_err(|error| error.at(value.span()))?;
            }
        }
        Ok(selector)
    }

    /// The error for a table that matches none of the cases. It points at one key, if that key
    /// alone matches none.
    pub fn no_match_error(&self, node: Node, cases: &[&Case]) -> SpecError {
        let title = format!("this `{}` matches no case, on any device", node.key);
        let selector = self.read(node).unwrap_or_default();
        if let Ok(table) = node.table() {
            for entry in table.entries() {
                let one_key = keep_only_key(&selector, entry.key);
                if !cases.iter().any(|case| one_key.matches(case)) {
                    let values = describe_values(entry.key, cases.iter().copied());
                    return entry.error(title, format!("the cases have {values}"));
                }
            }
        }
        node.error(title, "each key matches some case, but no case has them all")
    }
}

/// Whether a selector's key names a param, rather than something that every case has.
pub fn is_param(key: &str) -> bool {
    !Selector::KEYS.contains(&key)
}

fn alternatives_of_where(entry: Node<'_>) -> Result<Vec<Node<'_>>> {
    let mut alternatives = entry.nonempty_items()?;
    // In `hidden = [4, 4]`, the whole list may be the param's value.
    if is_param(entry.key) && entry.is_list() {
        alternatives.push(entry);
    }
    Ok(alternatives)
}

fn alternatives_of_versus(entry: Node<'_>) -> Result<Vec<Node<'_>>> {
    if is_param(entry.key) {
        return Ok(vec![entry]);
    }
    let items = entry.items();
    if items.len() != 1 {
        return Err(entry.error("a case has one twin", "give one value, not a list"));
    }
    Ok(items)
}

fn parse_batch_size(text: &str) -> Result<u64> {
    text.parse()
        .map_err(|_| SpecError::new(format!("`{text}` is not a batch size"), "use a whole number"))
}

/// The forms in which a definition may hold a value that the user wrote. A single value may have
/// become a list of one, and a named choice may have been put in lower case.
fn forms_of_param(value: &Value) -> Vec<Value> {
    let mut forms = vec![Value::Array(vec![value.clone()]), value.clone()];
    if let Some(text) = value.as_str() {
        forms.push(text.to_lowercase().into());
    }
    forms
}

/// A selector with the same values for `key`, and no other key.
fn keep_only_key(selector: &Selector, key: &str) -> Selector {
    let mut kept = Selector::default();
    match key {
        "model" => kept.model = selector.model.clone(),
        "precision" => kept.precision = selector.precision.clone(),
        "mode" => kept.mode = selector.mode.clone(),
        "device" => kept.device = selector.device.clone(),
        "batch_size" => kept.batch_size = selector.batch_size.clone(),
        _ => {
            if let Some(values) = selector.params.get(key) {
                kept.params.insert(key.into(), values.clone());
            }
        }
    }
    kept
}

/// The first few values that the cases have for a key, as in "batch_size 1, 8, 64".
pub fn describe_values<'a>(key: &str, cases: impl IntoIterator<Item = &'a Case>) -> String {
    let mut values: Vec<String> = Vec::new();
    for value in cases.into_iter().filter_map(|case| value_of_key(case, key)) {
        if values.contains(&value) {
            continue;
        }
        if values.len() == MAX_VALUES_LISTED {
            values.push("...".into());
            break;
        }
        values.push(value);
    }
    if values.is_empty() {
        return format!("no {key}");
    }
    format!("{key} {}", values.join(", "))
}

fn value_of_key(case: &Case, key: &str) -> Option<String> {
    match key {
        "model" => Some(case.model().into()),
        "precision" => Some(case.precision.to_string()),
        "mode" => Some(case.mode.to_string()),
        "device" => Some(case.device.to_string()),
        "batch_size" => case.batch_size.map(|size| size.to_string()),
        _ => {
            let value = case.definition.params.get(key)?;
            Some(kinds::traits(&case.definition.kind).show_param(key, value))
        }
    }
}
