//! Which cases came and went, and whose definitions and outcomes changed.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Aspect, Change, Diff, Forecast, Note, Side, Standing, is_predicted, timing_test};
use crate::analysis::slowdown::Test;
use crate::domain::case::Member;
use crate::domain::case::{Case, same_value, show};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Entry;

fn outcome(entry: &Entry) -> Side<'static> {
    entry.record.as_ref().map_or(Side::text("not run"), |record| Side::text(record.outcome))
}

/// Where an ensemble has the same members as before, which of their params differ: then and now.
fn changed_members(base: &Value, new: &Value) -> Option<(String, String)> {
    let pairs =
        Member::list(base)?.into_iter().zip(Member::list(new).filter(|_| show(base) == show(new))?);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (Member { definition: base, .. }, Member { definition: new, .. }) in pairs {
        for (key, old) in &base.params {
            if let Some(value) = new.params.get(key).filter(|value| !same_value(old, value)) {
                before.push(format!("{}.{key}={}", base.model, show(old)));
                after.push(format!("{}.{key}={}", new.model, show(value)));
            }
        }
    }
    (!before.is_empty()).then(|| (before.join(" "), after.join(" ")))
}

impl<'a> Diff<'a> {
    pub(super) fn compare_cases(&mut self, matches: &[Option<usize>]) {
        let (base, new, test) =
            (&self.base.entries, &self.new.entries, timing_test(self.new, matches));
        let (mut is_kept, mut definitions) = (vec![false; base.len()], HashSet::new());
        for (entry, position) in new.iter().zip(matches) {
            let Some(position) = *position else {
                self.add(
                    Change {
                        new: outcome(entry),
                        ..Change::of(Standing::Added, Aspect::Case, &entry.case, "")
                    },
                    None,
                );
                continue;
            };
            is_kept[position] = true;
            if definitions.insert(Arc::as_ptr(&entry.case.definition)) {
                self.compare_definitions(&base[position].case, &entry.case);
            }
            self.compare_entries(&base[position], entry, &test);
        }
        for (entry, _) in base.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            self.add(
                Change {
                    base: outcome(entry),
                    ..Change::of(Standing::Removed, Aspect::Case, &entry.case, "")
                },
                None,
            );
        }
    }

    /// A param that only one side has came with a version of its kind, not from the spec.
    fn compare_definitions(&mut self, base: &'a Case, case: &'a Case) {
        let (base, new) = (&*base.definition, &*case.definition);
        let change = |subject, base: String, new: String| Change {
            base: Side::Text(base),
            new: Side::Text(new),
            ..Change::of(Standing::Changed, Aspect::Definition, case, subject)
        };
        if base.kind != new.kind {
            self.add(change("kind", base.kind.clone(), new.kind.clone()), None);
        }
        for (key, value) in &new.params {
            if let Some(old) = base.params.get(key).filter(|old| !same_value(old, value)) {
                let (before, after) =
                    changed_members(old, value).unwrap_or_else(|| (show(old), show(value)));
                self.add(change(key, before, after), None);
            }
        }
    }

    fn compare_entries(&mut self, base: &'a Entry, new: &'a Entry, test: &Test) {
        let Some((before, after)) = base.record.as_ref().zip(new.record.as_ref()) else {
            self.counts.not_compared += 1;
            return;
        };
        let both_answer = before.outcome.is_result() && after.outcome.is_result();
        *if both_answer { &mut self.counts.compared } else { &mut self.counts.not_compared } += 1;
        if is_predicted(&base.case) != is_predicted(&new.case) {
            let (predicted, measured) =
                if is_predicted(&base.case) { (before, after) } else { (after, before) };
            self.forecasts.push(Forecast { case: &new.case, predicted, measured });
            return;
        }
        if before.outcome != after.outcome {
            self.compare_outcomes(&new.case, before, after);
        }
        if both_answer {
            self.compare_figures(&new.case, before, after, test);
        }
    }

    fn compare_outcomes(&mut self, case: &'a Case, before: &'a Record, after: &'a Record) {
        let standing = match (before.outcome, after.outcome) {
            (Outcome::Ok, Outcome::Oom) => Standing::Regression,
            (before, after) if after.is_fault() && !before.is_fault() => Standing::Regression,
            (before, Outcome::Ok) if before != Outcome::Unsupported => Standing::Improvement,
            _ => Standing::Changed,
        };
        let change = Change {
            base: Side::text(before.outcome),
            new: Side::text(after.outcome),
            note: after.reason.as_deref().map_or(Note::None, Note::Text),
            ..Change::of(standing, Aspect::Outcome, case, "")
        };
        self.broke |= self.add(change, None) == Standing::Regression && after.outcome.is_fault();
    }
}
