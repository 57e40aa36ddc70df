//! Finds the case that a `versus` table compares a case with.

use std::collections::HashMap;

use serde_json::Value;

use super::case::{Case, Mode, Precision, same_value};
use super::experiment::Experiment;
use super::selector::Selector;

/// What a case and its twin have in common, given the twin's model. Keys that `versus` sets are
/// left out, and so is the precision where the twin's model has only one.
#[derive(PartialEq, Eq, Hash)]
struct Common<'a> {
    model: &'a str,
    precision: Option<Precision>,
    mode: Option<Mode>,
    batch_size: Option<Option<u64>>,
    swept: Vec<Option<String>>,
}

/// The possible twins among some cases, indexed so that a lookup does not scan them.
pub struct Twins<'a> {
    experiment: &'a Experiment,
    versus: &'a Selector,
    cases: Vec<&'a Case>,
    /// Per model of the judged case, since that decides which swept params the two share.
    indexes: HashMap<&'a str, HashMap<Common<'a>, Vec<usize>>>,
}

impl<'a> Twins<'a> {
    pub fn new(
        experiment: &'a Experiment,
        versus: &'a Selector,
        cases: impl IntoIterator<Item = &'a Case>,
    ) -> Self {
        Self { experiment, versus, cases: cases.into_iter().collect(), indexes: HashMap::new() }
    }

    /// The positions of the case's twins. A valid spec has exactly one.
    pub fn of(&mut self, case: &'a Case) -> &[usize] {
        let (own, other) = (case.model(), self.versus.model.first().map_or(case.model(), |m| m));
        let shared = self.shared_params(own, other);
        if !self.indexes.contains_key(own) {
            let mut index: HashMap<_, Vec<usize>> = HashMap::new();
            for (position, &twin) in self.cases.iter().enumerate() {
                if twin.model() == other && self.versus.matches(twin) {
                    index.entry(self.common(twin, other, &shared)).or_default().push(position);
                }
            }
            self.indexes.insert(own, index);
        }
        let common = self.common(case, other, &shared);
        self.indexes[own].get(&common).map_or(&[], Vec::as_slice)
    }

    fn shared_params(&self, own: &str, other: &str) -> Vec<&'a str> {
        let swept = |name| self.experiment.model(name).map_or(&[][..], |model| &model.swept);
        let shared = swept(own).iter().filter(|key| swept(other).contains(key));
        shared.filter(|key| !self.versus.params.contains_key(*key)).map(String::as_str).collect()
    }

    fn common(&self, case: &Case, model: &'a str, shared: &[&str]) -> Common<'a> {
        let several = self.experiment.model(model).is_some_and(|model| model.precisions.len() > 1);
        let param = |key: &&str| case.definition.params.get(*key).map(canonical);
        Common {
            model,
            precision: (several && self.versus.precision.is_empty()).then_some(case.precision),
            mode: self.versus.mode.is_empty().then_some(case.mode),
            batch_size: self.versus.batch_size.is_empty().then_some(case.batch_size),
            swept: shared.iter().map(param).collect(),
        }
    }
}

/// One text for values that are the same, such as `1` and `1.0`.
fn canonical(value: &Value) -> String {
    let whole = value.as_f64().map(|number| Value::from(number as i64));
    whole.filter(|whole| same_value(whole, value)).as_ref().unwrap_or(value).to_string()
}
