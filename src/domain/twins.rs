//! Finds a case's twin: the case that a threshold's `versus` table compares it with.
//!
//! With `versus = { precision = "f32" }`, the twin of `dqn int8 inference batch 8` is
//! `dqn f32 inference batch 8`.

use std::collections::HashMap;

use serde_json::Value;

use super::case::{Case, Mode, Precision, same_value};
use super::experiment::Experiment;
use super::selector::Selector;

/// What a case and its twin have in common. A field is `None` where the two may differ.
#[derive(Default, PartialEq, Eq, Hash)]
struct TwinKey {
    precision: Option<Precision>,
    mode: Option<Mode>,
    /// `Some(None)` is a search, which has no batch size.
    batch_size: Option<Option<u64>>,
    /// The value of each param that both models sweep.
    swept_values: Vec<Option<String>>,
}

/// The positions of the possible twins that have each key.
type Index = HashMap<TwinKey, Vec<usize>>;

/// The possible twins among some cases, indexed so that a lookup does not scan them.
pub struct Twins<'a> {
    experiment: &'a Experiment,
    versus: &'a Selector,
    cases: Vec<&'a Case>,
    /// One for each model whose cases have been looked up, since the key depends on that model.
    indexes: HashMap<&'a str, Index>,
}

impl<'a> Twins<'a> {
    pub fn new(
        experiment: &'a Experiment,
        versus: &'a Selector,
        cases: impl IntoIterator<Item = &'a Case>,
    ) -> Self {
        Self { experiment, versus, cases: cases.into_iter().collect(), indexes: HashMap::new() }
    }

    /// The positions of the case's twins, among the cases given to [`Twins::new`]. In a valid spec
    /// there is exactly one.
    pub fn of(&mut self, case: &'a Case) -> &[usize] {
        let model = case.model();
        if !self.indexes.contains_key(model) {
            let index = self.build_index(model);
            self.indexes.insert(model, index);
        }
        match self.indexes[model].get(&self.key(case, model)) {
            Some(positions) => positions,
            None => &[],
        }
    }

    /// Indexes the cases that can be the twin of one of `model`'s cases.
    fn build_index(&self, model: &'a str) -> Index {
        let twin_model = self.twin_model(model);
        let mut index = Index::new();
        for (position, twin) in self.cases.iter().enumerate() {
            if twin.model() == twin_model && self.versus.matches(twin) {
                index.entry(self.key(twin, model)).or_default().push(position);
            }
        }
        index
    }

    /// The model that `versus` names, or else `model` itself.
    fn twin_model(&self, model: &'a str) -> &'a str {
        self.versus.model.first().map_or(model, String::as_str)
    }

    /// The key of one of `model`'s cases, or of a possible twin of one. It leaves out whatever
    /// `versus` sets. It also leaves out the precision if the twin's model has only one.
    fn key(&self, case: &Case, model: &'a str) -> TwinKey {
        let mut key = TwinKey::default();
        let twin_plan = self.experiment.model(self.twin_model(model));
        let has_several_precisions = twin_plan.is_some_and(|plan| plan.precisions.len() > 1);
        if has_several_precisions && self.versus.precision.is_empty() {
            key.precision = Some(case.precision);
        }
        if self.versus.mode.is_empty() {
            key.mode = Some(case.mode);
        }
        if self.versus.batch_size.is_empty() {
            key.batch_size = Some(case.batch_size);
        }
        if let Some(plan) = self.experiment.model(model)
            && let Some(twin_plan) = twin_plan
        {
            for param in &plan.swept {
                if twin_plan.swept.contains(param) && !self.versus.params.contains_key(param) {
                    key.swept_values.push(case.definition.params.get(param).map(canonical_text));
                }
            }
        }
        key
    }
}

/// The value as JSON text, in which `1.0` is written as `1`.
fn canonical_text(value: &Value) -> String {
    if let Some(number) = value.as_f64() {
        let integer = Value::from(number as i64);
        if same_value(&integer, value) {
            return integer.to_string();
        }
    }
    value.to_string()
}
