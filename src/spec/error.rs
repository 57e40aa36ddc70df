//! What is wrong with a spec, and where.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A range of bytes in the spec's text.
pub type Span = Range<usize>;
pub type Result<T> = std::result::Result<T, SpecError>;

/// How many valid names an error lists when none is close.
const MAX_NAMES_LISTED: usize = 24;
/// Comparing two names takes quadratic time, so only the start of a very long one is compared.
const MAX_CHARS_COMPARED: usize = 100;
/// A valid name is suggested if its [`similarity`] is at least this.
const CLOSE_ENOUGH: f64 = 0.6;
/// The least similarity of a valid name that starts with what the user wrote.
const PREFIX_SIMILARITY: f64 = 0.9;

/// A mistake in a spec, or in a flag that refers to one.
#[derive(Clone, Debug)]
pub struct SpecError {
    pub title: String,
    /// Absent if the mistake is on the command line, or concerns the file as a whole.
    pub span: Option<Span>,
    /// What to do about it.
    pub hint: String,
}

impl SpecError {
    pub fn new(title: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { title: title.into(), span: None, hint: hint.into() }
    }

    /// The same error, pointing at a place in the spec.
    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    /// An error such as "unknown metric `latncy`", whose hint suggests one of the `valid` names.
    pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(format!("unknown {what} `{name}`"), suggest(name, valid))
    }

    /// The message as rustc would print it, with the offending line.
    pub fn render(&self, path: &str, text: &str, color: bool) -> String {
        let title = Level::ERROR.primary_title(&self.title);
        let report = match &self.span {
            Some(span) => {
                let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
                let annotation = AnnotationKind::Primary.span(span).label(&self.hint);
                title.element(Snippet::source(text).path(path).annotation(annotation))
            }
            None => title.element(Level::HELP.message(&self.hint)),
        };
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[report])
    }
}

/// A hint that names the closest valid name, or lists the valid names if none is close.
pub fn suggest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    if valid.is_empty() {
        return "there are none to choose from".into();
    }
    if let Some(closest) = closest_name(name, &valid) {
        return format!("did you mean `{closest}`?");
    }
    if valid.len() > MAX_NAMES_LISTED {
        return format!("use one of: {}, ...", valid[..MAX_NAMES_LISTED].join(", "));
    }
    format!("use one of: {}", valid.join(", "))
}

/// The valid name that is most like `name`, if it is close enough. The first wins a tie.
fn closest_name<'a>(name: &str, valid: &[&'a str]) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(MAX_CHARS_COMPARED).collect();
    let mut closest = None;
    let mut best_score = 0.0;
    for &candidate in valid {
        let score = similarity(&name, &candidate.to_lowercase());
        if score >= CLOSE_ENOUGH && score > best_score {
            closest = Some(candidate);
            best_score = score;
        }
    }
    closest
}

/// From 0 to 1, by the edit distance. An abbreviation or a part of a name is many edits away from
/// that name, so it gets a higher score, in which the edits only break ties.
fn similarity(name: &str, candidate: &str) -> f64 {
    let by_edits = strsim::normalized_damerau_levenshtein(name, candidate);
    let tie_breaker = by_edits / 10.0;
    let shorter_length = name.len().min(candidate.len());
    if shorter_length >= 2 && candidate.starts_with(name) {
        PREFIX_SIMILARITY + tie_breaker
    } else if shorter_length >= 3 && (candidate.contains(name) || name.contains(candidate)) {
        by_edits.max(CLOSE_ENOUGH + tie_breaker)
    } else {
        by_edits
    }
}
