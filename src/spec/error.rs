//! What is wrong with a spec, and where.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

pub type Span = Range<usize>;
pub type Result<T> = std::result::Result<T, SpecError>;

/// How many valid names an error lists when none is close.
const NAMES_LISTED: usize = 24;

#[derive(Clone, Debug)]
pub struct SpecError {
    pub title: String,
    /// Absent where the mistake is on the command line, or is the file as a whole.
    pub span: Option<Span>,
    /// What to do about it.
    pub hint: String,
}

impl SpecError {
    pub fn new(title: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { title: title.into(), span: None, hint: hint.into() }
    }

    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(format!("unknown {what} `{name}`"), suggest(name, valid))
    }

    /// The message as rustc would print it, with the offending line.
    pub fn render(&self, path: &str, text: &str, color: bool) -> String {
        let title = Level::ERROR.primary_title(&self.title);
        let report = match self.span.clone() {
            Some(span) => {
                let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
                let mark = AnnotationKind::Primary.span(span).label(&self.hint);
                title.element(Snippet::source(text).path(path).annotation(mark))
            }
            None => title.element(Level::HELP.message(&self.hint)),
        };
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }
}

/// Names the nearest valid name, or all of them if none is near.
pub fn suggest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::normalized_damerau_levenshtein(&name, &candidate);
        match name.len().min(candidate.len()) {
            2.. if candidate.starts_with(&name) => 0.9 + edits / 10.0,
            3.. if candidate.contains(&name) || name.contains(&candidate) => {
                edits.max(0.6 + edits / 10.0)
            }
            _ => edits,
        }
    };
    let scored = valid.iter().rev().map(|candidate| (likeness(candidate), candidate));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score >= 0.6 => format!("did you mean `{nearest}`?"),
        Some(_) => {
            let more = if valid.len() > NAMES_LISTED { ", ..." } else { "" };
            format!("use one of: {}{more}", valid[..valid.len().min(NAMES_LISTED)].join(", "))
        }
        None => "there are none to choose from".into(),
    }
}
