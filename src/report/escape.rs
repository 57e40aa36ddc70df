//! Escapes users' text, so that no terminal, browser or spreadsheet takes it for an instruction.

use std::borrow::Cow;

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
/// or make an XML file invalid.
fn is_unprintable(character: char) -> bool {
    let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_forbidden_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || sets_direction || is_forbidden_in_xml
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
        // A numbered list, as in `1. first`.
        '.' | ')' => {
            let follows_number = leading_digits > 0 && index == leading_digits;
            follows_number && matches!(next, None | Some(' '))
        }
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
    fn html_syntax_becomes_entities() {
        assert_eq!(markup("<a href=\"x\">&\u{0}"), "&lt;a href=&quot;x&quot;&gt;&amp;\\u{0}");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(line("\u{1b}[2Jé\n"), "\\u{1b}[2Jé\\n");
        assert_eq!(lines("\u{1b}a\tb\n"), "\\u{1b}a\tb\n");
    }
}
