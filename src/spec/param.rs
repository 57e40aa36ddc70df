//! One value that a spec or `--set` gives to a param.

use serde_json::Value;

use super::error::{Result, Span, SpecError};
use super::node::Node;
use crate::domain::catalog::KindInfo;
use crate::domain::selector::Selector;

/// A param's value, and where it was written.
pub struct Param {
    pub key: String,
    pub value: Value,
    /// Absent for a `--set`.
    pub span: Option<Span>,
}

impl Param {
    /// Checks that the kind takes this key. The kind checks the value later, with all the others.
    pub fn new(kind: &KindInfo, key: &str, value: Value) -> Result<Self> {
        let schema = kind.properties.get(key);
        if schema.is_none() && !kind.traits.accepts_any_param {
            let known_keys = kind.properties.keys().map(String::as_str);
            return Err(SpecError::unknown(&format!("{} param", kind.name), key, known_keys));
        }
        if Selector::KEYS.contains(&key) {
            let hint = format!("each case has its own `{key}`; give the param another name");
            return Err(SpecError::new(format!("`{key}` cannot be a param"), hint));
        }
        let value = match schema {
            Some(schema) => normalize(value, schema),
            None => value,
        };
        Ok(Self { key: key.into(), value, span: None })
    }

    /// Like [`Param::new`], for a key and value of the spec.
    pub fn read(kind: &KindInfo, node: Node) -> Result<Self> {
        let value = node.json()?;
        let param = Self::new(kind, node.key, value).map_err(|error| error.at(node.key_span()))?;
        Ok(Self { span: Some(node.span()), ..param })
    }
}

/// Reads a table such as `{ inputs = 8, hidden = [4, 4] }`.
pub fn read_table(kind: &KindInfo, node: Node) -> Result<Vec<Param>> {
    node.table()?.entries().map(|entry| Param::read(kind, entry)).collect()
}

/// The value in the form that its schema has. A choice gets the schema's capitalization, and a
/// single value becomes a list of one where the schema wants a list.
fn normalize(value: Value, schema: &Value) -> Value {
    if let Some(text) = value.as_str()
        && let Some(choices) = schema["enum"].as_array()
    {
        for choice in choices.iter().filter_map(Value::as_str) {
            if choice.eq_ignore_ascii_case(text) {
                return choice.into();
            }
        }
    }
    if schema["type"] == "array" && !value.is_array() {
        return Value::Array(vec![value]);
    }
    value
}
