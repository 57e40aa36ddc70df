//! Where a model stands in one mode: its safe case that needs most, or if none is safe, the case
//! that needs least.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::domain::case::{Case, Mode};
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run, by_model};
use crate::domain::target::{Fit, Target};
use crate::domain::threshold::{Level, Verdict};
use crate::report::cases::status;
use crate::report::sections::cells::{marked_if_doubted, search_answer};
use crate::report::table::Cell;

/// A model's cases in one mode.
pub struct Standing<'a> {
    pub model_number: usize,
    pub entries: Vec<&'a Entry>,
    pub shown: &'a Entry,
    /// How many of the entries fail a threshold of level `error` by their values.
    failing: usize,
}

/// The `max_rows` most troubled ones in the spec's order, and how many are left out.
pub fn standings(run: &Run, max_rows: usize) -> (Vec<Standing<'_>>, usize) {
    let target = run.experiment.target.as_ref();
    let failing = failing_cases(run);
    let mut standings = Vec::new();
    for (index, of_model) in by_model(&run.entries).enumerate() {
        for mode in [Mode::Inference, Mode::Training] {
            let entries: Vec<&Entry> = of_model.iter().filter(|it| it.case.mode == mode).collect();
            if let Some(shown) = choose(&entries, target) {
                let failing = failing.get(&(shown.case.model(), mode)).copied().unwrap_or(0);
                standings.push(Standing { model_number: index + 1, entries, shown, failing });
            }
        }
    }
    let omitted = standings.len().saturating_sub(max_rows);
    standings.sort_by_cached_key(|standing| Reverse(standing.trouble(target)));
    standings.truncate(max_rows);
    standings.sort_by_key(|standing| (standing.model_number, standing.shown.case.mode));
    (standings, omitted)
}

/// For each model and mode, the number of cases whose values fail the run.
fn failing_cases(run: &Run) -> HashMap<(&str, Mode), usize> {
    let mut positions = HashSet::new();
    for judgement in &run.judgements {
        let is_error = run.experiment.thresholds[judgement.threshold].level == Level::Error;
        if is_error && judgement.verdict == Verdict::Fail && judgement.value.is_some() {
            positions.extend(judgement.case);
        }
    }
    let mut counts = HashMap::new();
    for position in positions {
        let case = &run.entries[position].case;
        *counts.entry((case.model(), case.mode)).or_default() += 1;
    }
    counts
}

fn choose<'a>(entries: &[&'a Entry], target: Option<&Target>) -> Option<&'a Entry> {
    let is_safe = |entry: &&Entry| {
        let record = entry.record.as_ref().filter(|record| record.outcome == Outcome::Ok);
        record.is_some_and(|record| {
            record.has_only_host_memory() || record.fit(target).is_none_or(|fit| fit == Fit::Safe)
        })
    };
    let with_need = entries.iter().copied().filter(|entry| need(entry, target).is_some());
    let most_demanding_safe = with_need.clone().filter(is_safe).max_by_key(|it| need(it, target));
    let is_oom = |entry: &Entry| entry.record.as_ref().is_some_and(|it| it.outcome == Outcome::Oom);
    most_demanding_safe
        .or_else(|| with_need.min_by_key(|entry| (is_oom(entry), need(entry, target))))
        .or_else(|| {
            entries.iter().copied().min_by_key(|entry| entry.case.batch_size.unwrap_or(u64::MAX))
        })
}

/// With a target, this includes the overhead.
pub fn need(entry: &Entry, target: Option<&Target>) -> Option<u64> {
    let record = entry.record.as_ref()?;
    let need = match (target, record.value(Metric::TargetShare)) {
        (Some(target), Some(share)) => share * target.usable as f64,
        (Some(_), None) => return None,
        (None, _) => record.value(Metric::PeakMemory).or(record.value(Metric::ProcessMemory))?,
    };
    Some(need.round() as u64)
}

impl Standing<'_> {
    pub fn record(&self) -> Option<&Record> {
        self.shown.record.as_ref()
    }

    pub fn is_host_memory(&self) -> bool {
        self.record().is_some_and(Record::has_only_host_memory)
    }

    pub fn status(&self, target: Option<&Target>) -> Cell {
        marked_if_doubted(status(self.record(), target), self.record())
    }

    /// Names only what tells the shown case from the row's others.
    pub fn settings(&self) -> String {
        let case = &self.shown.case;
        let mut words = vec![case.precision.to_string()];
        let is_only_batch_one = self.entries.iter().all(|entry| entry.case.batch_size == Some(1));
        if let Some(size) = case.batch_size
            && !is_only_batch_one
        {
            words.push(format!("batch {size}"));
        }
        words.push(case.definition.variant());
        words.join(" ").trim_end().into()
    }

    /// Higher for a row that a shortened list should keep.
    fn trouble(&self, target: Option<&Target>) -> (bool, bool, Option<u64>) {
        let has_fault = self.records().any(|record| record.outcome.is_fault());
        let has_problems = !self.problems(target).is_empty();
        (has_fault || self.failing > 0, has_problems, need(self.shown, target))
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.entries.iter().filter_map(|entry| entry.record.as_ref())
    }

    /// The answers for the batch and for a param, as in "largest safe batch 64".
    pub fn largest(&self) -> Option<String> {
        let answers: Vec<String> = [false, true]
            .into_iter()
            .filter_map(|of_param| self.closest_answer(of_param))
            .collect();
        if answers.is_empty() { None } else { Some(answers.join("; ")) }
    }

    /// The answer of the search that is most like the shown case.
    fn closest_answer(&self, of_param: bool) -> Option<String> {
        let shown = &self.shown.case;
        let differences = |case: &Case| {
            let batch_differs = case.batch_size.is_some() && case.batch_size != shown.batch_size;
            let is_other_variant = case.definition.swept_params().any(|(param, value)| {
                case.definition.searched_param() != Some(param)
                    && shown.definition.params.get(param) != Some(value)
            });
            (case.precision != shown.precision, is_other_variant, batch_differs)
        };
        let searches = self.entries.iter().filter(|entry| {
            entry.case.definition.searched_param().is_some() == of_param
                && search_answer(entry).is_some()
        });
        let search = searches.min_by_key(|entry| differences(&entry.case))?;
        let mut answer = search_answer(search)?;
        let (precision_differs, is_other_variant, batch_differs) = differences(&search.case);
        if precision_differs {
            answer += &format!(" in {}", search.case.precision);
        }
        if let Some(size) = search.case.batch_size
            && batch_differs
        {
            answer += &format!(" at batch {size}");
        }
        if is_other_variant {
            answer += &format!(" with {}", search.case.definition.variant());
        }
        Some(answer)
    }

    /// As in "2 of 9 oom, 1 critical". A search that has its answer is not among the nine.
    pub fn problems(&self, target: Option<&Target>) -> String {
        let mut counts = Vec::new();
        for outcome in [Outcome::Oom, Outcome::Crashed, Outcome::Timeout, Outcome::Unsupported] {
            let number = self.records().filter(|record| record.outcome == outcome).count();
            counts.push((number, outcome.to_string()));
        }
        let critical = self.records().filter(|record| record.is_critical(target)).count();
        counts.push((critical, Fit::Critical.to_string()));
        counts.retain(|(number, _)| *number > 0);

        let cases = self.entries.iter().filter(|entry| search_answer(entry).is_none()).count();
        let mut parts = Vec::new();
        for (number, word) in counts {
            let whole = if parts.is_empty() { format!(" of {cases}") } else { String::new() };
            parts.push(format!("{number}{whole} {word}"));
        }
        if self.failing > 0 {
            parts.push("fails a threshold".into());
        }
        parts.join(", ")
    }
}
