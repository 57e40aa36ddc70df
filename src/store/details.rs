//! The JSON object in a case's `curves` column: its curves, the kinds of its notes, the cause of
//! an `oom`, the digests of the files that it names, and what `--explain` and `--advise` found.
//!
//! All but the curves are kept there because earlier releases ignore keys that they do not know, and so
//! can still open the database. A row that such a release wrote lacks them, and gets the kinds
//! and the cause from its text.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::explanation::Explanation;
use crate::domain::legacy;
use crate::domain::named_file::FileState;
use crate::domain::note::{Note, NoteKind};
use crate::domain::record::{Curves, OomCause, Outcome, Record, Trial};

#[derive(Serialize, Deserialize)]
pub struct Details<'a> {
    #[serde(flatten)]
    curves: Cow<'a, Curves>,
    /// One for each text in the `notes` column.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    note_kinds: Vec<NoteKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    oom_cause: Option<OomCause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    explanation: Option<Arc<Explanation>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trials: Option<Vec<Trial>>,
}

impl<'a> Details<'a> {
    pub fn of(record: &'a Record) -> Self {
        Self {
            curves: Cow::Borrowed(&record.curves),
            note_kinds: record.notes.iter().map(|note| note.kind).collect(),
            oom_cause: record.oom_cause,
            files: record.files.clone(),
            explanation: record.explanation.clone(),
            trials: record.trials.clone(),
        }
    }

    pub fn into_curves(self) -> Curves {
        self.curves.into_owned()
    }

    /// Gives each text of the `notes` column its kind.
    pub fn notes(&self, texts: Vec<String>) -> Vec<Note> {
        let note = |(index, text)| match self.note_kinds.get(index) {
            Some(&kind) => Note::new(kind, text),
            None => legacy::note(text),
        };
        texts.into_iter().enumerate().map(note).collect()
    }

    /// Completes a record that has its outcome and reason, given the texts of its notes.
    pub fn add_to(self, record: &mut Record, note_texts: Vec<String>) {
        record.notes = self.notes(note_texts);
        record.oom_cause = self.oom_cause;
        if record.outcome == Outcome::Oom && record.oom_cause.is_none() {
            record.oom_cause = record.reason.as_deref().and_then(legacy::oom_cause);
        }
        record.files = self.files;
        record.explanation = self.explanation;
        record.trials = self.trials;
        record.curves = self.curves.into_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::machine::{Host, Machine};

    /// In a row without types, this reason means [`OomCause::Target`].
    const REASON: &str = "needs 5 GiB, over the target's 4 GiB";
    /// In a row without types, this note is a [`NoteKind::Doubt`].
    const BUSY: &str = "other programs were using the cores, so its times may be too high";

    fn record(outcome: Outcome) -> Record {
        let machine = Arc::new(Machine { host: Host::default(), gpu: None });
        Record::without_figures(outcome, Some(REASON.into()), machine)
    }

    fn load(outcome: Outcome, curves_column: &str, note_texts: &[&str]) -> Record {
        let mut loaded = record(outcome);
        let details: Details = serde_json::from_str(curves_column).unwrap();
        details.add_to(&mut loaded, note_texts.iter().map(ToString::to_string).collect());
        loaded
    }

    fn typed_record() -> Record {
        let mut typed = record(Outcome::Oom);
        typed.oom_cause = Some(OomCause::Host);
        typed.notes = vec![Note::remark(BUSY), Note::new(NoteKind::LostGradients, "reworded")];
        typed.curves.samples.insert("loss".into(), vec![vec![0.5, 0.25]]);
        typed
    }

    #[test]
    fn types_survive_storing_whatever_the_text_says() {
        let stored = typed_record();
        let column = serde_json::to_string(&Details::of(&stored)).unwrap();
        assert_eq!(load(Outcome::Oom, &column, &[BUSY, "reworded"]), stored);
    }

    #[test]
    fn a_reader_that_knows_only_curves_still_gets_them() {
        let stored = typed_record();
        let column = serde_json::to_string(&Details::of(&stored)).unwrap();
        assert_eq!(serde_json::from_str::<Curves>(&column).unwrap(), stored.curves);
    }

    #[test]
    fn a_row_with_only_text_gets_its_types_from_the_text() {
        let loaded = load(Outcome::Oom, "{}", &[BUSY, "anything else"]);
        assert_eq!(loaded.notes, [Note::doubt(BUSY), Note::remark("anything else")]);
        assert_eq!(loaded.oom_cause, Some(OomCause::Target));
    }

    #[test]
    fn only_an_oom_gets_a_cause_from_its_reason() {
        assert_eq!(load(Outcome::Crashed, "{}", &[]).oom_cause, None);
    }
}
