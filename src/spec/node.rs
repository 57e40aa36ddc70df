//! Typed reading of a TOML tree, in which every error keeps its span. serde's `flatten` and
//! `untagged` would lose them.

use std::ops::RangeInclusive;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{Result, Span, SpecError};
use crate::domain::named::Named;
use crate::domain::units::{Unit, UnitError};

/// A value, and the key that it stands under.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub key: &'a str,
    key_span: (usize, usize),
    value: &'a Spanned<DeValue<'a>>,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub node: Node<'a>,
    entries: &'a DeTable<'a>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key: "", key_span: (0, 0), value }
    }

    pub fn span(&self) -> Span {
        self.value.span()
    }

    pub fn key_span(&self) -> Span {
        self.key_span.0..self.key_span.1
    }

    pub fn error(&self, title: impl Into<String>, hint: impl Into<String>) -> SpecError {
        SpecError::new(title, hint).at(self.span())
    }

    pub fn expected(&self, what: &str) -> SpecError {
        let found = match self.value.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a whole number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.error(format!("`{}` must be {what}", self.key), format!("this is {found}"))
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// A table with any keys.
    pub fn open_table(self) -> Result<Table<'a>> {
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(Table { node: self, entries })
    }

    /// A table with no keys but these.
    pub fn table(self, keys: &[&str]) -> Result<Table<'a>> {
        let table = self.open_table()?;
        match table.entries().find(|entry| !keys.contains(&entry.key)) {
            Some(stray) => {
                Err(SpecError::unknown("key", stray.key, keys.iter().copied()).at(stray.key_span()))
            }
            None => Ok(table),
        }
    }

    /// A list's items. A single value stands for a list of one.
    pub fn items(self) -> Vec<Node<'a>> {
        match self.value.get_ref() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Like [`Node::items`], where an empty list would leave nothing to run or to match.
    pub fn some_items(self) -> Result<Vec<Node<'a>>> {
        let items = self.items();
        if items.is_empty() {
            return Err(self
                .error(format!("`{}` is empty", self.key), "give a value, or leave the key out"));
        }
        Ok(items)
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text, in quotes"))
    }

    /// Text that names something in reports: not blank, and on one line.
    pub fn label(self) -> Result<&'a str> {
        match self.text()?.trim() {
            "" => Err(self.error(format!("`{}` is blank", self.key), "give it a name")),
            text if text.contains(char::is_control) => Err(self.error(
                format!("`{}` holds a control character", self.key),
                "keep it to one line of text",
            )),
            text => Ok(text),
        }
    }

    pub fn named<T: Named>(self) -> Result<T> {
        named(self.text()?).map_err(|error| error.at(self.span()))
    }

    pub fn whole(self, range: RangeInclusive<u64>) -> Result<u64> {
        let number = self.json()?.as_i64().ok_or_else(|| self.expected("a whole number"))?;
        u64::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let hint = format!("use a number from {} to {}", range.start(), range.end());
            self.error(format!("`{}` is out of range", self.key), hint)
        })
    }

    /// An amount of `unit`, which may be negative.
    pub fn signed_quantity(self, unit: &Unit) -> Result<f64> {
        let text = match self.json()? {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => return Err(self.expected("a quantity")),
        };
        unit.parse(&text).map_err(|UnitError { problem, fix }| self.error(problem, fix))
    }

    pub fn quantity(self, unit: &Unit) -> Result<f64> {
        match self.signed_quantity(unit)? {
            ..0.0 => Err(self.error(format!("`{}` cannot be negative", self.key), "use 0 or more")),
            amount => Ok(amount),
        }
    }

    pub fn positive_quantity(self, unit: &Unit) -> Result<f64> {
        match self.quantity(unit)? {
            0.0 => Err(self.error(format!("`{}` cannot be zero", self.key), "use more than 0")),
            amount => Ok(amount),
        }
    }

    pub fn json(self) -> Result<Value> {
        let unusable = || {
            self.error(format!("`{}` is not a usable number", self.key), "too large, or not finite")
        };
        Ok(match self.value.get_ref() {
            DeValue::String(text) => Value::from(text.as_ref()),
            DeValue::Boolean(flag) => Value::from(*flag),
            DeValue::Integer(number) => {
                i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| unusable())?.into()
            }
            DeValue::Float(number) => number
                .as_str()
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .ok_or_else(unusable)?
                .into(),
            DeValue::Datetime(date) => Value::from(date.to_string()),
            DeValue::Array(_) => self.items().into_iter().map(Node::json).collect::<Result<_>>()?,
            DeValue::Table(_) => {
                let pair = |entry: Node| Ok((entry.key.to_owned(), entry.json()?));
                Value::Object(self.open_table()?.entries().map(pair).collect::<Result<_>>()?)
            }
        })
    }
}

impl<'a> Table<'a> {
    pub fn entries(self) -> impl Iterator<Item = Node<'a>> {
        self.entries.iter().map(|(key, value)| Node {
            key: key.get_ref(),
            key_span: (key.span().start, key.span().end),
            value,
        })
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entries().find(|entry| entry.key == key)
    }

    /// Reads a key that may be absent.
    pub fn read<T>(self, key: &str, read: impl FnOnce(Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn require(self, key: &str, example: &str) -> Result<Node<'a>> {
        let missing = || {
            self.node.error(
                format!("`{key}` is missing"),
                format!("add a line like `{key} = {example}`"),
            )
        };
        self.get(key).ok_or_else(missing)
    }
}

pub fn named<T: Named>(text: &str) -> Result<T> {
    T::parse(text).ok_or_else(|| SpecError::unknown(T::WHAT, text, T::names()))
}
