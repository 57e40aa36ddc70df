//! Escapes users' text, so that no terminal, browser or spreadsheet takes it for an instruction.

use std::borrow::Cow;
use std::io::{self, Write};

/// Invisible. After an `@` in a pull request's comment, it keeps the name from notifying anyone.
const WORD_JOINER: &str = "&#8288;";

/// One line for a terminal, with control characters spelled out: a line break becomes `\n`.
pub fn line(text: &str) -> Cow<'_, str> {
    spell_out_unprintable(text, &[])
}

/// Like [`line`], but keeps line breaks and tabs.
pub fn lines(text: &str) -> Cow<'_, str> {
    spell_out_unprintable(text, &['\n', '\t'])
}

fn spell_out_unprintable<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let needs_escape = |character| is_unprintable(character) && !kept.contains(&character);
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }

    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Whether the character can move the cursor, start an escape sequence, reorder the text after it,
/// break a line, or make an XML file invalid.
fn is_unprintable(character: char) -> bool {
    let sets_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let breaks_line = matches!(character, '\u{2028}' | '\u{2029}');
    let is_forbidden_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || sets_direction || breaks_line || is_forbidden_in_xml
}

/// The same JSON value, with a `\u` escape for each unprintable character. serde_json escapes only
/// those below the space.
pub fn json(json: &str) -> Cow<'_, str> {
    let needs_escape = |character| character > ' ' && is_unprintable(character);
    if !json.contains(needs_escape) {
        return Cow::Borrowed(json);
    }

    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// Applies [`json`] to what serde_json writes, which is always whole characters.
pub struct JsonWriter<W>(pub W);

impl<W: Write> Write for JsonWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(json(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Safe in HTML and XML, as content and in a quoted attribute.
pub fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in lines(text).chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A CSV field that no spreadsheet takes for a formula: `=SUM(A1)` becomes `'=SUM(A1)`.
pub fn spreadsheet(text: &str) -> String {
    let looks_like_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let prefix = if looks_like_formula { "'" } else { "" };
    format!("{prefix}{}", line(text))
}

/// Safe in GitHub's Markdown: in a paragraph, a heading, a list item or a table cell.
pub fn markdown(text: &str) -> String {
    let characters: Vec<char> = line(text.trim_start()).chars().collect();
    let leading_digits = characters.iter().take_while(|it| it.is_ascii_digit()).count();

    let mut escaped = String::with_capacity(text.len());
    for (index, &character) in characters.iter().enumerate() {
        if is_markdown_syntax(&characters, index, leading_digits) {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            escaped.push_str(WORD_JOINER);
        }
    }
    escaped
}

/// Whether Markdown would give a meaning to the character at `index`.
fn is_markdown_syntax(characters: &[char], index: usize, leading_digits: usize) -> bool {
    let previous = characters[..index].last().copied();
    let next = characters.get(index + 1).copied();
    match characters[index] {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' => true,
        // Emphasis, unless it is inside a word, as in `peak_memory`.
        '_' => {
            let is_inside_word = previous.is_some_and(char::is_alphanumeric)
                && next.is_some_and(char::is_alphanumeric);
            !is_inside_word
        }
        // A list, a rule or a heading's underline, unless it is a number's sign.
        '-' | '+' | '=' => index == 0 && !next.is_some_and(|it| it.is_ascii_digit()),
        // A numbered list, as in `1. first`, or a link, as in `www.example.com`.
        '.' | ')' => {
            let follows_number = leading_digits > 0 && index == leading_digits;
            let starts_list = follows_number && matches!(next, None | Some(' '));
            starts_list
                || matches!(characters[..=index], [.., 'w' | 'W', 'w' | 'W', 'w' | 'W', '.'])
        }
        // A link, as in `https://example.com`.
        ':' => characters[index + 1..].starts_with(&['/', '/']),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_syntax_is_escaped_and_plain_text_is_left_alone() {
        assert_eq!(markdown("a|b <i>*c*</i> [x](y) _z_"), r"a\|b \<i\>\*c\*\</i\> \[x\](y) \_z\_");
        assert_eq!(markdown("- item"), r"\- item");
        assert_eq!(markdown("1. first"), r"1\. first");
        assert_eq!(markdown("@someone"), "@&#8288;someone");
        assert_eq!(markdown("peak_memory 1.5 MiB, -3%"), "peak_memory 1.5 MiB, -3%");
    }

    #[test]
    fn an_address_does_not_become_a_link() {
        assert_eq!(markdown("(www.example.com)"), r"(www\.example.com)");
        assert_eq!(markdown("at HTTPS://example.com: 1.5"), r"at HTTPS\://example.com: 1.5");
        assert_eq!(markdown("mailto:a@example.com"), "mailto:a@&#8288;example.com");
    }

    #[test]
    fn json_keeps_its_value_without_a_raw_control_character() {
        let value = serde_json::json!({ "é\u{2028}": "a\u{202e}b\u{9b}\u{7f}\n" });
        let mut written = Vec::new();
        serde_json::to_writer_pretty(JsonWriter(&mut written), &value).unwrap();
        let text = String::from_utf8(written).unwrap();
        assert_eq!(text, "{\n  \"é\\u2028\": \"a\\u202eb\\u009b\\u007f\\n\"\n}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }

    #[test]
    fn html_syntax_becomes_entities() {
        assert_eq!(markup("<a href=\"x\">&\u{0}"), "&lt;a href=&quot;x&quot;&gt;&amp;\\u{0}");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(line("\u{1b}[2Jé\n"), "\\u{1b}[2Jé\\n");
        assert_eq!(lines("\u{1b}a\tb\n"), "\\u{1b}a\tb\n");
    }
}
