//! Finds known secrets in any text, by their values.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::places::placeholders;

/// A shorter value is not looked for. It would be found all over, as in every number.
pub const MIN_SEARCHED_BYTES: usize = 4;
/// From this length on, a match is no coincidence. A shorter value counts only as a whole word.
pub const MIN_DISTINCT_BYTES: usize = 8;
/// A shorter text has not lost its beginning to a limit on logs.
const MIN_CUT_LOG_BYTES: usize = 4 << 10;

/// Looks for many values in one pass.
#[derive(Clone, Default)]
pub struct Finder {
    /// Absent if there is nothing to look for.
    automaton: Option<AhoCorasick>,
}

pub struct Found {
    pub range: Range<usize>,
    /// The value's position among those given to [`Finder::new`].
    pub index: usize,
}

impl Finder {
    pub fn new(values: &[&str]) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        let automaton = AhoCorasick::new(values).expect("a spec is too small to overflow it");
        Self { automaton: Some(automaton) }
    }

    pub fn find(&self, text: &str) -> Vec<Found> {
        let Some(automaton) = &self.automaton else { return Vec::new() };
        let mut found = Vec::new();
        for hit in automaton.find_overlapping_iter(text) {
            let is_whole_word = !text[..hit.start()].ends_with(char::is_alphanumeric)
                && !text[hit.end()..].starts_with(char::is_alphanumeric);
            if hit.len() >= MIN_DISTINCT_BYTES || is_whole_word {
                found.push(Found { range: hit.range(), index: hit.pattern().as_usize() });
            }
        }
        found
    }
}

/// Finds secrets in logs and messages, where they may be escaped, split into lines or cut short.
#[derive(Clone, Default)]
pub struct EchoFinder {
    /// Sorted.
    spellings: Vec<String>,
    whole: Finder,
    /// Finds the first [`MIN_DISTINCT_BYTES`] of a spelling.
    beginnings: Finder,
}

impl EchoFinder {
    pub fn new(values: &[&str]) -> Self {
        let mut spellings: Vec<String> = values.iter().flat_map(|it| spellings_of(it)).collect();
        spellings.sort();
        spellings.dedup();
        let whole: Vec<&str> = spellings.iter().map(String::as_str).collect();
        let mut beginnings = Vec::new();
        for spelling in &whole {
            if spelling.len() > MIN_DISTINCT_BYTES {
                beginnings.push(&spelling[..spelling.ceil_char_boundary(MIN_DISTINCT_BYTES)]);
            }
        }
        beginnings.dedup();
        Self { whole: Finder::new(&whole), beginnings: Finder::new(&beginnings), spellings }
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.whole.find(text).into_iter().map(|it| it.range).collect();
        // A message quotes only the start of a long line, and then ends, or closes the quote.
        for Found { range, .. } in self.beginnings.find(text) {
            let end = range.start + self.longest_shared_start(&text[range.start..]);
            if end == text.len() || text[end..].starts_with([',', '}', '`']) {
                ranges.push(range.start..end);
            }
        }
        if text.len() >= MIN_CUT_LOG_BYTES {
            ranges.extend(self.ending_at_start_of(text));
        }
        ranges
    }

    /// How many of the text's first bytes are those of a spelling.
    fn longest_shared_start(&self, text: &str) -> usize {
        // In a sorted list, that spelling is next to where the text would go.
        let position = self.spellings.partition_point(|spelling| spelling.as_str() < text);
        let mut longest = 0;
        for spelling in self.spellings.iter().skip(position.saturating_sub(1)).take(2) {
            let shared = spelling.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
            longest = longest.max(shared);
        }
        text.floor_char_boundary(longest)
    }

    /// Only the end of a log is kept, so it may begin in the middle of a secret.
    fn ending_at_start_of(&self, log: &str) -> Option<Range<usize>> {
        let first_bytes = &log[..log.ceil_char_boundary(MIN_DISTINCT_BYTES)];
        for spelling in &self.spellings {
            for (index, _) in spelling.match_indices(first_bytes) {
                if log.starts_with(&spelling[index..]) {
                    return Some(0..spelling.len() - index);
                }
            }
        }
        None
    }
}

/// The forms in which a program or one of our messages may repeat a value.
fn spellings_of(value: &str) -> Vec<String> {
    let as_given_to_a_program = value.replace("{{", "{").replace("}}", "}");
    let mut spellings = Vec::new();
    for form in [value.trim(), as_given_to_a_program.trim()] {
        let json = serde_json::Value::from(form).to_string();
        spellings.push(json[1..json.len() - 1].to_owned());
        // As Python's `repr`, a shell's `set -x` and Python's `shlex` put it in single quotes.
        spellings.push(form.replace('\\', r"\\").replace('\'', r"\'"));
        spellings.push(form.replace('\'', r"'\''"));
        spellings.push(form.replace('\'', r#"'"'"'"#));
        spellings.push(percent_encoded(form));
        spellings.push(percent_decoded(form));
        spellings.push(form.to_owned());
    }
    // What stands between placeholders, and each line of a key file.
    let mut literal = value.to_owned();
    for name in placeholders(value) {
        let placeholder = format!("{{{name}}}");
        literal = literal.replace(&placeholder, "\n");
        spellings.push(placeholder);
    }
    for part in literal.split(['\n', '{', '}']).map(str::trim) {
        if part.len() >= MIN_DISTINCT_BYTES {
            spellings.push(part.to_owned());
        }
    }
    spellings.retain(|spelling| spelling.len() >= MIN_SEARCHED_BYTES);
    spellings
}

fn percent_encoded(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
