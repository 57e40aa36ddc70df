//! A model's params, and the sweep that turns them into definitions.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::error::{Result, Span, SpecError};
use super::members;
use super::node::Node;
use crate::domain::case::{Definition, Params};
use crate::domain::catalog::{Capabilities, KindInfo};
use crate::domain::selector::Selector;

/// One param's value, and where it was written.
#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    /// Absent for a `--set`.
    pub span: Option<Span>,
}

impl Setting {
    /// Checks the key, and writes the value in the one form that the kind's schema has for it.
    pub fn new(kind: &KindInfo, key: &str, value: Value) -> Result<Self> {
        let unknown = || {
            SpecError::unknown(
                &format!("{} param", kind.name),
                key,
                kind.properties.keys().map(|key| &**key),
            )
        };
        let own = kind.traits.accepts_any_param.then_some(&Value::Null);
        let schema = kind.properties.get(key).or(own).ok_or_else(unknown)?;
        if Selector::KEYS.contains(&key) {
            let hint = format!("each case has its own `{key}`; give the param another name");
            return Err(SpecError::new(format!("`{key}` cannot be a param"), hint));
        }
        let choices = schema["enum"].as_array().map_or(&[][..], Vec::as_slice);
        let is_value = |choice: &&Value| {
            choice.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        let value = match choices.iter().find(is_value) {
            Some(choice) => choice.clone(),
            None if schema["type"] == "array" && !value.is_array() => Value::Array(vec![value]),
            None => value,
        };
        Ok(Self { key: key.into(), value, span: None })
    }

    pub fn read(kind: &KindInfo, node: Node) -> Result<Self> {
        let setting =
            Self::new(kind, node.key, node.json()?).map_err(|error| error.at(node.key_span()))?;
        Ok(Self { span: Some(node.span()), ..setting })
    }
}

pub fn settings(kind: &KindInfo, node: Node) -> Result<Vec<Setting>> {
    node.open_table()?.entries().map(|entry| Setting::read(kind, entry)).collect()
}

/// Axes whose product gives the points. A choice on an axis may set several params.
#[derive(Default)]
pub struct Sweep {
    axes: Vec<Vec<Vec<Setting>>>,
}

impl Sweep {
    /// A table gives an axis for each param; a list of tables is one axis of exact combinations.
    pub fn read(kind: &KindInfo, node: Node) -> Result<Self> {
        let axes = if node.is_table() {
            let choice = |value: Node| Ok(vec![Setting::read(kind, value)?]);
            let axis = |entry: Node| entry.some_items()?.into_iter().map(choice).collect();
            node.open_table()?.entries().map(axis).collect::<Result<_>>()?
        } else {
            vec![
                node.some_items()?
                    .into_iter()
                    .map(|point| settings(kind, point))
                    .collect::<Result<_>>()?,
            ]
        };
        Ok(Self { axes })
    }

    pub fn size(&self) -> u64 {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.len() as u64))
    }

    fn point(&self, mut index: usize) -> Vec<&Setting> {
        let mut settings = Vec::new();
        for axis in self.axes.iter().rev() {
            settings.extend(&axis[index % axis.len()]);
            index /= axis.len();
        }
        settings
    }
}

/// All that decides a model's params. Later fields win over earlier ones.
pub struct Recipe<'a> {
    pub model: &'a str,
    /// Blamed where a default does not suit the params that were given.
    pub span: Span,
    pub kind: &'a KindInfo,
    pub params: Vec<Setting>,
    pub sweep: Sweep,
    pub overrides: Vec<Setting>,
}

impl Recipe<'_> {
    /// The kind's params, and any others that the model has.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        let given = self.params.iter().chain(self.sweep.axes.iter().flatten().flatten());
        self.kind.properties.keys().chain(given.map(|setting| &setting.key))
    }

    /// About how many bytes the given params take as text, over all points of the sweep.
    pub fn bytes(&self) -> u64 {
        let length = |settings: &Vec<Setting>| {
            settings
                .iter()
                .map(|it| (it.key.len() + it.value.to_string().len()) as u64)
                .sum::<u64>()
        };
        let swept = self
            .sweep
            .axes
            .iter()
            .map(|axis| axis.iter().map(length).sum::<u64>() / axis.len() as u64);
        (length(&self.params) + length(&self.overrides) + swept.sum::<u64>())
            .saturating_mul(self.sweep.size())
    }

    /// Each distinct point of the sweep, checked by the kind. `members` replaces that param.
    pub fn expand(
        &self,
        members: Option<Value>,
        mut each: impl FnMut(Arc<Definition>, Capabilities),
    ) -> Result<()> {
        let default = |(key, schema): (&String, &Value)| {
            Some((key.clone(), schema.get("default").filter(|value| !value.is_null())?.clone()))
        };
        let defaults: Params = self.kind.properties.iter().filter_map(default).collect();
        let mut seen = HashSet::new();
        for index in 0..self.sweep.size() as usize {
            let point = self.sweep.point(index);
            let given = || self.params.iter().chain(point.iter().copied()).chain(&self.overrides);
            let mut params = defaults.clone();
            params.extend(given().map(|setting| (setting.key.clone(), setting.value.clone())));
            if let Some(members) = &members {
                if let Some(varied) = point
                    .iter()
                    .copied()
                    .chain(&self.overrides)
                    .find(|setting| setting.key == members::KEY)
                {
                    let title = "an ensemble's `members` cannot be swept or overridden".into();
                    return Err(SpecError {
                        title,
                        span: varied.span.clone(),
                        hint: "write a second ensemble".into(),
                    });
                }
                params.insert(members::KEY.into(), members.clone());
            }
            if !seen.insert(serde_json::to_string(&params).unwrap_or_default()) {
                continue;
            }
            let capabilities = (self.kind.check)(&params).map_err(|error| {
                let culprit = given().rfind(|setting| setting.key == error.key);
                let span = match culprit {
                    Some(setting) => setting.span.clone(),
                    None => self.overrides.is_empty().then(|| self.span.clone()),
                };
                let origin = if span.is_none() { ", with --set applied" } else { "" };
                let title =
                    format!("invalid param `{}` of model `{}`{origin}", error.key, self.model);
                let is_bare_list = span.is_none()
                    && culprit.is_some_and(|setting| {
                        setting.value.to_string().contains(',') && error.message.contains("string")
                    });
                let brackets =
                    if is_bare_list { "; a list goes in brackets, as in '[8, 8]'" } else { "" };
                SpecError { title, span, hint: format!("{}{brackets}", error.message) }
            })?;
            let mut swept: Vec<String> = point.iter().map(|setting| setting.key.clone()).collect();
            swept.sort();
            let definition =
                Definition { model: self.model.into(), kind: self.kind.name.into(), params, swept };
            each(Arc::new(definition), capabilities);
        }
        Ok(())
    }
}
