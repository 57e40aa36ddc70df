//! The reasons to doubt a run's figures, as the sentences that go at the top of its outputs.

use std::collections::HashMap;

use crate::domain::case::Case;
use crate::domain::note::{Note, NoteKind};
use crate::domain::run::Run;
use crate::domain::units::count;

/// Any further warnings are only counted.
const MAX_SHOWN: usize = 12;

/// A note, and how many other cases have one that says the same.
struct Warning<'a> {
    case: &'a Case,
    note: &'a Note,
    other_cases: usize,
    /// The other models that have this very note.
    other_models: Vec<&'a str>,
}

/// A diff reports shared code itself, and a single run has none.
pub fn is_shown(note: &Note) -> bool {
    note.casts_doubt() && note.kind != NoteKind::SharedCode
}

/// A sentence for each doubt about a model. Lost gradients come first, as they make every figure of
/// training too low.
pub fn of(run: &Run) -> Vec<String> {
    sentences(run, "Warning for")
}

/// The same, for a list whose heading says that they are warnings.
pub fn under_heading(run: &Run) -> Vec<String> {
    sentences(run, "For")
}

fn sentences(run: &Run, opening: &str) -> Vec<String> {
    let mut warnings: Vec<Warning> = Vec::new();
    let mut positions = HashMap::new();
    for (case, record) in run.records() {
        for note in record.notes.iter().filter(|note| is_shown(note)) {
            let key = (case.model(), without_amounts(&note.text));
            let position = *positions.entry(key).or_insert(warnings.len());
            match warnings.get_mut(position) {
                Some(warning) => warning.other_cases += 1,
                None => {
                    warnings.push(Warning { case, note, other_cases: 0, other_models: Vec::new() })
                }
            }
        }
    }
    let mut warnings = join_models(warnings);
    warnings.sort_by_key(|warning| warning.note.kind != NoteKind::LostGradients);

    let shown = warnings.iter().take(MAX_SHOWN);
    let mut sentences: Vec<String> =
        shown.map(|warning| format!("{opening} {}", describe(warning))).collect();
    if warnings.len() > MAX_SHOWN {
        let omitted = count(warnings.len() - MAX_SHOWN, "more warning");
        sentences.push(format!("And {omitted}; \"runner show\" lists each with its case."));
    }
    sentences
}

fn join_models(warnings: Vec<Warning>) -> Vec<Warning> {
    let mut joined: Vec<Warning> = Vec::new();
    let mut positions = HashMap::new();
    for warning in warnings {
        let position = *positions.entry(&warning.note.text).or_insert(joined.len());
        match joined.get_mut(position) {
            Some(first) => {
                first.other_cases += 1 + warning.other_cases;
                first.other_models.push(warning.case.model());
            }
            None => joined.push(warning),
        }
    }
    joined
}

fn describe(warning: &Warning) -> String {
    let Warning { case, note, other_cases, ref other_models } = *warning;
    if other_models.len() >= MAX_SHOWN {
        let models = count(other_models.len(), "more model");
        format!("{} and {models}: {note}.", case.model())
    } else if !other_models.is_empty() {
        let cases = count(1 + other_cases, "case");
        format!("{cases} of {}, {}: {note}.", case.model(), other_models.join(", "))
    } else if other_cases == 0 {
        format!("{case}: {note}.")
    } else {
        format!("{case} and {}: {note}.", count(other_cases, "more case"))
    }
}

/// Amounts differ from one batch size to the next. A line's number, as in `train.py:12`, is kept.
fn without_amounts(text: &str) -> String {
    let is_amount = |word: &str| word.trim_start_matches('(').starts_with(|c: char| c.is_numeric());
    let words: Vec<&str> = text.split(' ').filter(|word| !is_amount(word)).collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_say_the_same_if_only_their_amounts_differ() {
        let share = |text| without_amounts(&format!("{text} is guessed"));
        assert_eq!(share("96.3 MiB of the peak (11.9%)"), share("192.6 MiB of the peak (12.0%)"));
        assert_ne!(
            without_amounts("at train.py:12, a size"),
            without_amounts("at train.py:13, a size")
        );
    }
}
