//! The terminal's colours.

use anstyle::{AnsiColor, Style};

use crate::report::table::Tone;

pub fn style_of(tone: Option<Tone>) -> Style {
    match tone {
        Some(Tone::Good) => AnsiColor::Green.on_default(),
        Some(Tone::Warn) => AnsiColor::Yellow.on_default(),
        Some(Tone::Bad) => AnsiColor::Red.on_default().bold(),
        Some(Tone::Muted) => Style::new().dimmed(),
        None => Style::new(),
    }
}

/// Puts the text between the escape sequences that start and end a style.
pub fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}
