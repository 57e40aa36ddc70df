//! The JSON object in a case's `curves` column: its curves, and the types behind its sentences.
//!
//! The types are kept there because earlier releases ignore keys that they do not know, and so can
//! still open the database. A row that such a release wrote has no types, and gets them from its text.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::domain::legacy;
use crate::domain::note::{Note, NoteKind};
use crate::domain::record::{Curves, OomCause, Outcome, Record};

#[derive(Serialize, Deserialize)]
pub struct Details<'a> {
    #[serde(flatten)]
    curves: Cow<'a, Curves>,
    /// One for each text in the `notes` column.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    note_kinds: Vec<NoteKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    oom_cause: Option<OomCause>,
}

impl<'a> Details<'a> {
    pub fn of(record: &'a Record) -> Self {
        Self {
            curves: Cow::Borrowed(&record.curves),
            note_kinds: record.notes.iter().map(|note| note.kind).collect(),
            oom_cause: record.oom_cause,
        }
    }

    /// Completes a record that has its outcome and reason, given the texts of its notes.
    pub fn add_to(self, record: &mut Record, note_texts: Vec<String>) {
        record.curves = self.curves.into_owned();
        for (index, text) in note_texts.into_iter().enumerate() {
            record.notes.push(match self.note_kinds.get(index) {
                Some(&kind) => Note::new(kind, text),
                None => legacy::note(text),
            });
        }
        record.oom_cause = self.oom_cause;
        if record.outcome == Outcome::Oom && record.oom_cause.is_none() {
            record.oom_cause = record.reason.as_deref().and_then(legacy::oom_cause);
        }
    }
}
