//! Breaks text into lines, only ever at a space.

use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

/// The later lines are indented by two spaces more than the first.
pub fn hanging(text: &str, width: usize) -> Vec<String> {
    wrap(text, width, indent_of(text) + 2)
}

/// The later lines are indented as the first is.
pub fn flush(text: &str, width: usize) -> Vec<String> {
    wrap(text, width, indent_of(text))
}

/// The least width at which [`flush`] keeps within it.
pub fn min_width(text: &str) -> usize {
    indent_of(text) + text.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0)
}

fn indent_of(text: &str) -> usize {
    text.len() - text.trim_start_matches(' ').len()
}

fn wrap(text: &str, width: usize, later_indent: usize) -> Vec<String> {
    if text.width() <= width {
        return vec![text.into()];
    }
    let (first_indent, words) = text.split_at(indent_of(text));
    let later_indent = " ".repeat(later_indent);
    let options = Options::new(width)
        .initial_indent(first_indent)
        .subsequent_indent(&later_indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(words, options).into_iter().map(String::from).collect()
}
