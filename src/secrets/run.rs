//! Masks each part of a run that can hold a user's text.

use std::sync::Arc;

use serde_json::Value;

use super::known::{Secret, Secrets};
use super::places::{self, Field};
use super::toml_text;
use crate::domain::case::{Case, Definition, show};
use crate::domain::record::Record;
use crate::domain::run::{Run, RunInfo};
use crate::domain::selector::Selector;
use crate::domain::threshold::Threshold;

impl Secrets {
    /// Those of its spec, its `--set` and its recorded variables. A masked run has none.
    pub fn of_run(info: &RunInfo) -> Self {
        let mut found = toml_text::find(&info.spec_text, &info.overrides);
        for (name, value) in &info.environment {
            found.extend(Secret::all_in(value, &places::in_field(Field::variable(name), value)));
        }
        found.into()
    }

    /// Masks a run, and gives it the digest of these secrets. A masked run stays as it is.
    pub fn mask_run(&self, run: &mut Run) {
        if run.experiment.secrets_digest.is_some() {
            return;
        }
        self.mask_info(&mut run.info);
        self.mask_cases(run.entries.iter_mut().map(|entry| &mut entry.case));
        for record in run.entries.iter_mut().filter_map(|entry| entry.record.as_mut()) {
            self.mask_record(record);
        }
        if self.is_empty() {
            return;
        }
        run.experiment.secrets_digest = Some(self.digest(&run.experiment.name));
        for threshold in &mut run.experiment.thresholds {
            self.mask_threshold(threshold);
        }
        for reason in run.judgements.iter_mut().filter_map(|it| it.reason.as_mut()) {
            *reason = self.mask_output(reason);
        }
    }

    pub fn mask_info(&self, info: &mut RunInfo) {
        info.spec_text = self.mask_spec(&info.spec_text);
        info.overrides = self.mask_arguments(&info.overrides);
        info.filters = self.mask_arguments(&info.filters);
        for (name, value) in &mut info.environment {
            *value = self.mask_field(Field::variable(name), value);
        }
        for text in info.warnings.iter_mut().chain(&mut info.label) {
            *text = self.mask_output(text);
        }
    }

    /// Neighbours that shared a definition still do.
    pub fn mask_cases<'a>(&self, cases: impl IntoIterator<Item = &'a mut Case>) {
        if self.is_empty() {
            return;
        }
        let mut cases: Vec<&mut Case> = cases.into_iter().collect();
        for group in cases.chunk_by_mut(|a, b| Arc::ptr_eq(&a.definition, &b.definition)) {
            let mut definition = Definition::clone(&group[0].definition);
            for (name, value) in &mut definition.params {
                *value = self.mask_value(Field::param(name), value);
            }
            let definition = Arc::new(definition);
            for case in group {
                case.definition = definition.clone();
            }
        }
    }

    /// Masks the record of a case that has just run, whose programs also had our environment.
    pub fn mask_new_record(&self, record: &mut Record) {
        self.mask_record(record);
        Self::of_process().mask_record(record);
    }

    fn mask_record(&self, record: &mut Record) {
        let notes = record.notes.iter_mut().map(|note| &mut note.text);
        for text in notes.chain(&mut record.reason).chain([&mut record.log]) {
            *text = self.mask_output(text);
        }
    }

    fn mask_threshold(&self, threshold: &mut Threshold) {
        let Threshold { name, selector, except, versus, versus_text, .. } = threshold;
        let mut changes = Vec::new();
        for selector in except.iter_mut().chain(versus).chain([selector]) {
            changes.extend(self.mask_selector(selector));
        }
        // A threshold without a name of its own is named after its selectors.
        for text in versus_text.iter_mut().chain([name]) {
            for MaskedValue { real, masked } in &changes {
                *text = text.replace(&real.to_string(), &masked.to_string());
                *text = text.replace(&show(real), &show(masked));
            }
            *text = self.mask_field(Field::default(), text);
        }
    }

    /// Afterwards it matches the masked cases that it matched before. Gives the values that changed.
    fn mask_selector(&self, selector: &mut Selector) -> Vec<MaskedValue> {
        let mut changes = Vec::new();
        for (name, alternatives) in &mut selector.params {
            let field = Field::param(name);
            // Each text is followed by its lower case, which would give most of a secret away.
            alternatives.dedup_by(|next, value| {
                value.as_str().is_some_and(|text| *next == text.to_lowercase())
                    && self.mask_value(field, value) != *value
            });
            for value in alternatives {
                let masked = self.mask_value(field, value);
                if masked != *value {
                    changes.push(MaskedValue { real: value.clone(), masked: masked.clone() });
                    *value = masked;
                }
            }
        }
        changes
    }
}

struct MaskedValue {
    real: Value,
    masked: Value,
}
