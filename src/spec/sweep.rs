//! A model's params, and the sweep that turns them into definitions.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::error::{Result, Span, SpecError};
use super::node::Node;
use super::param::{self, Param};
use crate::domain::case::{Definition, Params};
use crate::domain::catalog::{Capabilities, KindInfo};
use crate::domain::param_error::ParamError;
use crate::domain::traits::MEMBERS_PARAM;

/// The params that one position on an axis sets.
type Choice = Vec<Param>;
/// It has at least one choice.
type Axis = Vec<Choice>;

/// A `sweep` key. Each of its points takes one choice from every axis, so a sweep with no axes has
/// one point.
#[derive(Default)]
pub struct Sweep {
    axes: Vec<Axis>,
}

impl Sweep {
    /// A table gives an axis for each param. A list of tables is one axis of exact combinations.
    pub fn read(kind: &KindInfo, node: Node) -> Result<Self> {
        let mut axes = Vec::new();
        if node.is_table() {
            for entry in node.table()?.entries() {
                axes.push(read_values_of_one_param(kind, entry)?);
            }
        } else {
            axes.push(read_combinations(kind, node)?);
        }
        Ok(Self { axes })
    }

    pub fn point_count(&self) -> u64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.len() as u64))
    }

    /// How many bytes the params that one point sets take as text, on average.
    fn mean_point_bytes(&self) -> u64 {
        let mut bytes = 0;
        for axis in &self.axes {
            let axis_bytes: u64 = axis.iter().map(|choice| text_bytes(choice)).sum();
            bytes += axis_bytes / axis.len() as u64;
        }
        bytes
    }

    /// The params that the point at `index` sets. The last axis varies fastest.
    fn point(&self, mut index: usize) -> Vec<&Param> {
        let mut params = Vec::new();
        for axis in self.axes.iter().rev() {
            params.extend(&axis[index % axis.len()]);
            index /= axis.len();
        }
        params
    }
}

fn read_values_of_one_param(kind: &KindInfo, list: Node) -> Result<Axis> {
    let mut axis = Vec::new();
    for value in list.nonempty_items()? {
        axis.push(vec![Param::read(kind, value)?]);
    }
    Ok(axis)
}

fn read_combinations(kind: &KindInfo, list: Node) -> Result<Axis> {
    list.nonempty_items()?.into_iter().map(|table| param::read_table(kind, table)).collect()
}

/// All that decides a model's params. An override wins over the sweep, the sweep over a fixed
/// param, and that over the kind's default.
pub struct ModelParams<'a> {
    pub model: &'a str,
    pub kind: &'a KindInfo,
    /// Where an error points if the kind refuses a param that the spec did not write. That happens
    /// when a default does not suit the other params.
    pub span: Span,
    /// The params that every point of the sweep starts from.
    pub fixed: Vec<Param>,
    pub sweep: Sweep,
    /// The params from `--set`.
    pub overrides: Vec<Param>,
}

/// A definition that its kind accepts, and what the kind can do with it.
pub struct CheckedDefinition {
    pub definition: Arc<Definition>,
    pub capabilities: Capabilities,
}

impl ModelParams<'_> {
    /// The names of the kind's params, and of any others that the spec gives the model.
    pub fn keys(&self) -> HashSet<String> {
        let mut keys: HashSet<String> = self.kind.properties.keys().cloned().collect();
        keys.extend(self.fixed.iter().map(|param| param.key.clone()));
        for choice in self.sweep.axes.iter().flatten() {
            keys.extend(choice.iter().map(|param| param.key.clone()));
        }
        keys
    }

    /// About how many bytes the given params take as text, over all points of the sweep.
    pub fn expanded_bytes(&self) -> u64 {
        let bytes_per_point =
            text_bytes(&self.fixed) + text_bytes(&self.overrides) + self.sweep.mean_point_bytes();
        bytes_per_point.saturating_mul(self.sweep.point_count())
    }

    /// About how many bytes the model's name and one point of its sweep take as text.
    pub fn label_bytes(&self) -> u64 {
        self.model.len() as u64 + self.sweep.mean_point_bytes()
    }

    /// A definition for each distinct point of the sweep. For an ensemble, `members` is the
    /// resolved value of that param.
    pub fn definitions(&self, members: Option<&Value>) -> Result<Vec<CheckedDefinition>> {
        let defaults = default_params(self.kind);
        let mut definitions = Vec::new();
        let mut seen = HashSet::new();
        for index in 0..self.sweep.point_count() as usize {
            let point = self.sweep.point(index);
            let mut params = defaults.clone();
            for param in self.given_params(&point) {
                params.insert(param.key.clone(), param.value.clone());
            }
            if let Some(members) = members {
                self.check_members_are_fixed(&point)?;
                params.insert(MEMBERS_PARAM.into(), members.clone());
            }
            let is_new = seen.insert(serde_json::to_string(&params).unwrap_or_default());
            if is_new {
                definitions.push(self.check_with_kind(params, &point)?);
            }
        }
        Ok(definitions)
    }

    /// The params that the user gave for one point. Of two with the same key, the later one wins.
    fn given_params<'p>(&'p self, point: &[&'p Param]) -> Vec<&'p Param> {
        let mut given = Vec::from_iter(&self.fixed);
        given.extend(point);
        given.extend(&self.overrides);
        given
    }

    fn check_members_are_fixed(&self, point: &[&Param]) -> Result<()> {
        let swept = point.iter().copied().find(|param| param.key == MEMBERS_PARAM);
        let overridden = self.overrides.iter().find(|param| param.key == MEMBERS_PARAM);
        if let Some(param) = swept.or(overridden) {
            return Err(SpecError {
                title: "an ensemble's `members` cannot be swept or overridden".into(),
                span: param.span.clone(),
                hint: "write a second ensemble".into(),
            });
        }
        Ok(())
    }

    fn check_with_kind(&self, params: Params, point: &[&Param]) -> Result<CheckedDefinition> {
        let capabilities =
            (self.kind.check)(&params).map_err(|error| self.locate_error(error, point))?;
        let mut swept: Vec<String> = point.iter().map(|param| param.key.clone()).collect();
        swept.sort();
        let definition =
            Definition { model: self.model.into(), kind: self.kind.name.into(), params, swept };
        Ok(CheckedDefinition { definition: Arc::new(definition), capabilities })
    }

    /// Points a kind's error at the place in the spec that caused it, or else blames `--set`.
    fn locate_error(&self, error: ParamError, point: &[&Param]) -> SpecError {
        let refused = self.given_params(point).into_iter().rfind(|param| param.key == error.key);
        let span = match refused {
            Some(param) => param.span.clone(),
            None if self.overrides.is_empty() => Some(self.span.clone()),
            None => None,
        };
        let mut title = format!("invalid param `{}` of model `{}`", error.key, self.model);
        let mut hint = error.message;
        if span.is_none() {
            title.push_str(", with --set applied");
            // `--set dqn.hidden=8,8` is read as a string, which the kind then refuses.
            let has_comma = refused.is_some_and(|param| param.value.to_string().contains(','));
            if has_comma && error.is_string_mismatch {
                hint.push_str("; a list goes in brackets, as in '[8, 8]'");
            }
        }
        SpecError { title, span, hint }
    }
}

/// Each of the kind's params that has a default.
fn default_params(kind: &KindInfo) -> Params {
    let mut params = Params::new();
    for (key, schema) in &kind.properties {
        if let Some(default) = schema.get("default")
            && !default.is_null()
        {
            params.insert(key.clone(), default.clone());
        }
    }
    params
}

fn text_bytes(params: &[Param]) -> u64 {
    params.iter().map(|param| (param.key.len() + param.value.to_string().len()) as u64).sum()
}
