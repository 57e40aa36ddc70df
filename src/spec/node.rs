//! Typed reading of a TOML tree, in which every error points at its place in the text.
//!
//! This does not use serde, whose `flatten` and `untagged` would lose those places.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{Result, Span, SpecError};
use crate::domain::named::Named;
use crate::domain::units::{Unit, UnitError};

/// serde_json reads 127 levels. The database and the workers' requests put a few around a value.
const MAX_NESTING: usize = 100;

/// A TOML value, with its key. The items of a list have the list's key.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub key: &'a str,
    // These are not one `Span`, because a range is not `Copy`.
    key_start: usize,
    key_end: usize,
    value: &'a Spanned<DeValue<'a>>,
}

/// A node that is known to be a table.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub node: Node<'a>,
    entries: &'a DeTable<'a>,
}

impl<'a> Node<'a> {
    /// The node of a whole document, which has no key.
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key: "", key_start: 0, key_end: 0, value }
    }

    /// Where the value is.
    pub fn span(&self) -> Span {
        self.value.span()
    }

    pub fn key_span(&self) -> Span {
        self.key_start..self.key_end
    }

    /// An error that points at the value.
    pub fn error(&self, title: impl Into<String>, hint: impl Into<String>) -> SpecError {
        SpecError::new(title, hint).at(self.span())
    }

    /// An error that points at the key.
    pub fn key_error(&self, title: impl Into<String>, hint: impl Into<String>) -> SpecError {
        SpecError::new(title, hint).at(self.key_span())
    }

    pub fn unknown_key_error(&self, valid_keys: &[&str]) -> SpecError {
        SpecError::unknown("key", self.key, valid_keys.iter().copied()).at(self.key_span())
    }

    /// An error that says what type the value must have, and what type it has.
    pub fn type_error(&self, expected: &str) -> SpecError {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a whole number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.error(format!("`{}` must be {expected}", self.key), format!("this is {found}"))
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The value as a table, with any keys.
    pub fn table(self) -> Result<Table<'a>> {
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.type_error("a table"))?;
        Ok(Table { node: self, entries })
    }

    /// The value as a table that has no keys other than these.
    pub fn table_with_keys(self, keys: &[&str]) -> Result<Table<'a>> {
        let table = self.table()?;
        if let Some(unknown) = table.first_unknown_entry(keys) {
            return Err(unknown.unknown_key_error(keys));
        }
        Ok(table)
    }

    /// A list's items. A single value stands for a list of one.
    pub fn items(self) -> Vec<Node<'a>> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Like [`Node::items`], for a list that would leave nothing to run or match if it were empty.
    pub fn nonempty_items(self) -> Result<Vec<Node<'a>>> {
        let items = self.items();
        if items.is_empty() {
            let title = format!("`{}` is empty", self.key);
            return Err(self.error(title, "give a value, or leave the key out"));
        }
        Ok(items)
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.type_error("text, in quotes"))
    }

    /// Text that names something in reports. It is trimmed, is not blank, and is on one line.
    pub fn label(self) -> Result<&'a str> {
        let text = self.text()?.trim();
        if text.is_empty() {
            return Err(self.error(format!("`{}` is blank", self.key), "give it a name"));
        }
        if text.contains(char::is_control) {
            let title = format!("`{}` holds a control character", self.key);
            return Err(self.error(title, "keep it to one line of text"));
        }
        Ok(text)
    }

    /// The variant of an enum that the text names, such as a precision.
    pub fn named<T: Named>(self) -> Result<T> {
        parse_named(self.text()?).map_err(|error| error.at(self.span()))
    }

    pub fn integer(self, range: RangeInclusive<u64>) -> Result<u64> {
        let number = self.json()?.as_i64().ok_or_else(|| self.type_error("a whole number"))?;
        if let Ok(number) = u64::try_from(number)
            && range.contains(&number)
        {
            return Ok(number);
        }
        let hint = format!("use a number from {} to {}", range.start(), range.end());
        Err(self.error(format!("`{}` is out of range", self.key), hint))
    }

    /// An amount of `unit`, such as "4 GiB", which may be negative.
    pub fn signed_quantity(self, unit: &Unit) -> Result<f64> {
        let text = match self.json()? {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => return Err(self.type_error("a quantity")),
        };
        unit.parse(&text).map_err(|UnitError { problem, fix }| self.error(problem, fix))
    }

    /// An amount of `unit` that is zero or more.
    pub fn quantity(self, unit: &Unit) -> Result<f64> {
        let amount = self.signed_quantity(unit)?;
        if amount < 0.0 {
            return Err(self.error(format!("`{}` cannot be negative", self.key), "use 0 or more"));
        }
        Ok(amount)
    }

    pub fn positive_quantity(self, unit: &Unit) -> Result<f64> {
        let amount = self.quantity(unit)?;
        if amount == 0.0 {
            return Err(self.error(format!("`{}` cannot be zero", self.key), "use more than 0"));
        }
        Ok(amount)
    }

    /// The value as JSON. A date becomes text, and a number that JSON cannot hold is an error.
    pub fn json(self) -> Result<Value> {
        self.check_nesting()?;
        self.to_json()
    }

    /// Refuses a value so deep that it could be stored, but never read back.
    pub fn check_nesting(self) -> Result<()> {
        if nests_deeper_than(self.value.get_ref(), MAX_NESTING) {
            return Err(self.key_error(
                format!("a value is nested over the limit of {MAX_NESTING} lists and tables"),
                "flatten it, or put it in a file and give that file's path",
            ));
        }
        Ok(())
    }

    fn to_json(self) -> Result<Value> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(Value::from(text.as_ref())),
            DeValue::Boolean(flag) => Ok(Value::from(*flag)),
            DeValue::Integer(digits) => {
                match i64::from_str_radix(digits.as_str(), digits.radix()) {
                    Ok(number) => Ok(Value::from(number)),
                    Err(_) => Err(self.unusable_number_error()),
                }
            }
            DeValue::Float(digits) => match digits.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Value::from(number)),
                _ => Err(self.unusable_number_error()),
            },
            DeValue::Datetime(date) => Ok(Value::from(date.to_string())),
            DeValue::Array(_) => self.items().into_iter().map(Node::to_json).collect(),
            DeValue::Table(_) => {
                let mut object = Map::new();
                for entry in self.table()?.entries() {
                    object.insert(entry.key.into(), entry.to_json()?);
                }
                Ok(Value::Object(object))
            }
        }
    }

    fn unusable_number_error(&self) -> SpecError {
        self.error(format!("`{}` is not a usable number", self.key), "too large, or not finite")
    }
}

impl<'a> Table<'a> {
    /// In the order in which the spec has them.
    pub fn entries(self) -> impl Iterator<Item = Node<'a>> {
        self.entries.iter().map(|(key, value)| Node {
            key: key.get_ref(),
            key_start: key.span().start,
            key_end: key.span().end,
            value,
        })
    }

    pub fn first_unknown_entry(self, valid_keys: &[&str]) -> Option<Node<'a>> {
        self.entries().find(|entry| !valid_keys.contains(&entry.key))
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entries().find(|entry| entry.key == key)
    }

    /// The items of the list under `key`. There are none if the key is absent.
    pub fn items_of(self, key: &str) -> Vec<Node<'a>> {
        self.get(key).map(Node::items).unwrap_or_default()
    }

    /// Reads a key that may be absent.
    pub fn read<T>(self, key: &str, read: impl FnOnce(Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// Gets a key that must be present. If it is not, the hint shows `example` as its value.
    pub fn require(self, key: &str, example: &str) -> Result<Node<'a>> {
        self.get(key).ok_or_else(|| {
            let hint = format!("add a line like `{key} = {example}`");
            self.node.error(format!("`{key}` is missing"), hint)
        })
    }

    /// An error that points at the value of `key`, or at the table if the key is absent.
    pub fn error_at(
        self,
        key: &str,
        title: impl Into<String>,
        hint: impl Into<String>,
    ) -> SpecError {
        self.get(key).unwrap_or(self.node).error(title, hint)
    }
}

fn nests_deeper_than(value: &DeValue, levels: usize) -> bool {
    let is_too_deep = |inner: &Spanned<DeValue>| nests_deeper_than(inner.get_ref(), levels - 1);
    match value {
        DeValue::Array(items) => levels == 0 || items.iter().any(is_too_deep),
        DeValue::Table(entries) => levels == 0 || entries.values().any(is_too_deep),
        _ => false,
    }
}

/// The variant of an enum that `text` names. The error has no span.
pub fn parse_named<T: Named>(text: &str) -> Result<T> {
    T::parse(text).ok_or_else(|| SpecError::unknown(T::WHAT, text, T::names()))
}
