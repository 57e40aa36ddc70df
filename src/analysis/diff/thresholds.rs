//! Which thresholds were added, edited or removed.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use super::change::{Aspect, Change, ChangeStatus, Side};
use super::findings::Findings;
use super::matching;
use crate::domain::run::Run;
use crate::domain::selector::Selector;
use crate::domain::threshold::Threshold;

/// Lists the changes, and gives for each new threshold its position in the base.
pub fn compare<'a>(base: &'a Run, new: &'a Run, findings: &mut Findings<'a>) -> Vec<Option<usize>> {
    let base = &base.experiment.thresholds;
    let new = &new.experiment.thresholds;
    let matches = match_thresholds(base, new);
    for (threshold, base_position) in new.iter().zip(&matches) {
        let mut before = None;
        let mut after = describe_bounds(threshold);
        if let Some(position) = *base_position {
            let mut text = describe_bounds(&base[position]);
            if !select_alike(&base[position], threshold) {
                text += &describe_selection(&base[position]);
                after += &describe_selection(threshold);
            }
            before = Some(text);
        }
        if before.as_ref() != Some(&after) {
            let base = before.map_or(Side::Absent, Side::Text);
            findings.add(Change { base, new: Side::Text(after), ..change_of(threshold) }, None);
        }
    }
    for (threshold, new_position) in base.iter().zip(matching::invert(&matches, base.len())) {
        if new_position.is_none() {
            let base = Side::Text(describe_bounds(threshold));
            findings.add(Change { base, ..change_of(threshold) }, None);
        }
    }
    matches
}

/// Whether two thresholds name the same cases, in the same words.
pub fn select_alike(one: &Threshold, other: &Threshold) -> bool {
    one.selector == other.selector && one.except == other.except && one.cases == other.cases
}

/// For each new threshold, the position of the base one with its name, or else of one that bounds
/// the same thing. A threshold without a name is named after its bounds, and those may change.
fn match_thresholds(base: &[Threshold], new: &[Threshold]) -> Vec<Option<usize>> {
    let mut matches = vec![None; new.len()];
    match_by(|threshold| threshold.name.clone(), base, new, &mut matches);
    match_by(what_it_bounds, base, new, &mut matches);
    matches
}

fn what_it_bounds(threshold: &Threshold) -> String {
    json!([threshold.metric, threshold.selector, threshold.versus, threshold.quantity]).to_string()
}

/// Pairs up, in order, the thresholds that have no match yet and the same key.
fn match_by(
    key_of: fn(&Threshold) -> String,
    base: &[Threshold],
    new: &[Threshold],
    matches: &mut [Option<usize>],
) {
    let mut unmatched: HashMap<String, VecDeque<usize>> = HashMap::new();
    for (position, new_position) in matching::invert(matches, base.len()).into_iter().enumerate() {
        if new_position.is_none() {
            unmatched.entry(key_of(&base[position])).or_default().push_back(position);
        }
    }
    for (threshold, base_position) in new.iter().zip(matches) {
        if base_position.is_none() {
            *base_position = unmatched.get_mut(&key_of(threshold)).and_then(VecDeque::pop_front);
        }
    }
}

fn change_of(threshold: &Threshold) -> Change<'_> {
    Change::bare(ChangeStatus::Changed, Aspect::Threshold, None, &threshold.name)
}

fn describe_bounds(threshold: &Threshold) -> String {
    let Threshold { metric, level, .. } = threshold;
    format!("{metric} {}, level {level}", threshold.expectation())
}

/// As in ", all cases where model=dqn, except precision=int8".
fn describe_selection(threshold: &Threshold) -> String {
    let mut text = format!(", {} cases", threshold.cases);
    if threshold.selector != Selector::default() {
        text += &format!(" where {}", threshold.selector);
    }
    for except in &threshold.except {
        text += &format!(", except {except}");
    }
    text
}
