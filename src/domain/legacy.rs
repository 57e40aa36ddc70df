//! Gives types to the bare sentences of earlier releases, in their databases and from their workers.
//!
//! This is the only place that reads meaning into English. The phrases are those that were released,
//! so they never change with today's wording, and a new note needs no entry here.

use super::note::{Note, NoteKind};
use super::record::OomCause;

const NOTE_PHRASES: [(&str, NoteKind); 15] = [
    ("which the model's `metrics` do not declare", NoteKind::UndeclaredMetric),
    ("of its weights got no gradient", NoteKind::LostGradients),
    ("other programs were using the cores", NoteKind::Doubt),
    ("was cut short by the max_time", NoteKind::Doubt),
    ("the card was throttled by", NoteKind::Doubt),
    ("this machine ran out of its own memory", NoteKind::Doubt),
    ("the search stopped at its `up_to`", NoteKind::Doubt),
    ("memory does not grow steadily with the batch", NoteKind::Doubt),
    ("Ollama keeps part of the model off the card", NoteKind::Doubt),
    ("Ollama stopped early", NoteKind::Doubt),
    ("which flatters fragments", NoteKind::Doubt),
    ("so its output is off", NoteKind::Doubt),
    ("rope scaling", NoteKind::Doubt),
    ("only the text model is measured", NoteKind::Doubt),
    ("which can outweigh the weights", NoteKind::Doubt),
];

const OOM_PHRASES: [(&str, OomCause); 6] = [
    ("the program ran out of memory", OomCause::Program),
    ("of this machine's own memory", OomCause::Host),
    ("over the target's", OomCause::Target),
    ("of the target's", OomCause::Target),
    ("over the card's", OomCause::Card),
    ("the GPU ran out of memory", OomCause::Card),
];

pub fn note(text: String) -> Note {
    let known = NOTE_PHRASES.iter().find(|(phrase, _)| text.contains(phrase));
    let kind = known.map_or(NoteKind::Remark, |&(_, kind)| kind);
    Note::new(kind, text)
}

pub fn oom_cause(reason: &str) -> Option<OomCause> {
    let known = OOM_PHRASES.iter().find(|(phrase, _)| reason.contains(phrase));
    known.map(|&(_, cause)| cause)
}
