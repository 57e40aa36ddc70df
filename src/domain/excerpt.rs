//! Shortens a program's output without cutting a word.
//!
//! Secrets are masked later, by the parent process. Half of a token or of a URL would no longer be
//! recognized there, so a word is kept whole or not at all.

/// A shorter end of a secret gives nothing away.
const MIN_TELLING_BYTES: usize = 4;
/// A longer word is data, and no token or URL.
const MAX_WORD_BYTES: usize = 8 << 10;

/// The first whole words of a text, within `max_chars` characters.
pub fn start(text: &str, max_chars: usize) -> &str {
    let Some((end, next)) = text.char_indices().nth(max_chars) else { return text };
    match text[..end + next.len_utf8()].rfind(ends_a_word) {
        Some(end) => text[..end].trim_end(),
        None => "...",
    }
}

/// Drops the first word of a text whose beginning was cut off at any byte.
pub fn without_cut_word(text: &str) -> &str {
    match text.find(ends_a_word) {
        Some(end) if (MIN_TELLING_BYTES..=MAX_WORD_BYTES).contains(&end) => &text[end..],
        _ => text,
    }
}

/// JSON may have quotes and no spaces.
fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || character == '"'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_whole_or_absent() {
        assert_eq!(start("é two", 5), "é two");
        assert_eq!(start("é two three", 5), "é two");
        assert_eq!(start("at x://ada:password@host", 15), "at");
        assert_eq!(start("password", 4), "...");
        assert_eq!(without_cut_word("da:password@host is down"), " is down");
    }
}
