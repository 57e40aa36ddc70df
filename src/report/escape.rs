//! Users' text stays text, wherever it is printed.

use std::borrow::Cow;
use std::fmt::Write;

/// Characters that move the cursor, start an escape sequence or reorder what follows.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn replace_unprintable(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_replaced = |c| is_unprintable(c) && !keep(c);
    if !text.contains(is_replaced) {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    for c in text.chars() {
        let _ = if is_replaced(c) {
            write!(clean, "{}", c.escape_default())
        } else {
            clean.write_char(c)
        };
    }
    clean.into()
}

/// One line, with what a terminal would act on spelled out.
pub fn line(text: &str) -> Cow<'_, str> {
    replace_unprintable(text, |_| false)
}

/// Like [`line`], but keeps line breaks and tabs.
pub fn lines(text: &str) -> Cow<'_, str> {
    replace_unprintable(text, |c| matches!(c, '\n' | '\t'))
}

/// Safe in HTML and XML, as content and in a quoted attribute.
pub fn markup(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities
        .iter()
        .fold(lines(text).into_owned(), |text, (plain, entity)| text.replace(plain, entity))
}

/// A field that no spreadsheet takes for a formula.
pub fn spreadsheet(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", line(text))
}

/// Safe in GitHub's Markdown: in a paragraph, a heading, a list item or a table cell.
pub fn markdown(text: &str) -> String {
    let chars: Vec<char> = line(text.trim_start()).chars().collect();
    let digits = chars.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        let (before, after) =
            (index.checked_sub(1).map(|index| chars[index]), chars.get(index + 1).copied());
        let in_word =
            before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric);
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' => true,
            '_' => !in_word,
            // The start of a list, a rule or a heading's underline.
            '-' | '+' | '=' => index == 0 && !after.is_some_and(|c| c.is_ascii_digit()),
            '.' | ')' => digits > 0 && index == digits && after.is_none_or(|c| c == ' '),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        if c == '@' {
            // A word joiner keeps a name in a pull request's comment from notifying anyone.
            escaped.push_str("&#8288;");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_disarmed_and_plain_text_is_left_alone() {
        assert_eq!(markdown("a|b <i>*c*</i> [x](y) _z_"), r"a\|b \<i\>\*c\*\</i\> \[x\](y) \_z\_");
        assert_eq!(markdown("- item"), r"\- item");
        assert_eq!(markdown("1. first"), r"1\. first");
        assert_eq!(markdown("peak_memory 1.5 MiB, -3%"), "peak_memory 1.5 MiB, -3%");
        assert_eq!(markup("<a href=\"x\">&\u{0}"), "&lt;a href=&quot;x&quot;&gt;&amp;\\u{0}");
        assert_eq!(line("\u{1b}[2Jé\n"), "\\u{1b}[2Jé\\n");
    }
}
