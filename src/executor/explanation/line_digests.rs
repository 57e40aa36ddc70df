//! Digests of source lines, by which a diff finds them again after an edit. It suits Rust and Python.

use ring::digest::{SHA256, digest};

use crate::domain::explanation::LineDigests;

/// One for each line of the file.
pub fn of_file(text: &str) -> Vec<LineDigests> {
    let lines: Vec<String> = text.lines().map(code_of).collect();
    let mut digests = Vec::new();
    for statement in statements(&lines) {
        // A formatter adds these as it breaks a statement up.
        let whole = hash(&statement.concat().replace([',', '{', '}'], ""));
        for line in statement {
            digests.push(LineDigests {
                line: hash(line),
                shape: hash(&shape_of(line)),
                statement: whole,
            });
        }
    }
    digests
}

/// Without spaces and comments, and without quoted text, which could be a password.
fn code_of(line: &str) -> String {
    let unquoted: String = line.split(['"', '\'']).step_by(2).collect();
    let code = unquoted.split("# ").next().unwrap_or_default();
    // In Python, `//` divides.
    let code = code.split_once("; //").map_or(code, |(code, _)| code);
    code.trim_end_matches([';', ' ']).split_whitespace().collect()
}

/// A statement goes on while a bracket is open, or the next line carries on a chain of calls.
fn statements(lines: &[String]) -> Vec<&[String]> {
    let mut statements = Vec::new();
    let mut start = 0;
    let mut open_brackets = 0;
    for (index, line) in lines.iter().enumerate() {
        let opened = open_brackets + line.matches(['(', '[']).count();
        open_brackets = if line.is_empty() {
            0
        } else {
            opened.saturating_sub(line.matches([')', ']']).count())
        };
        let goes_on = lines.get(index + 1).is_some_and(|next| {
            open_brackets > 0
                || line.ends_with(['=', '\\'])
                || next.starts_with(['.', '*', '/', '+', '-']) && !next.starts_with("//")
        });
        if !goes_on {
            statements.push(&lines[start..=index]);
            start = index + 1;
        }
    }
    statements
}

/// The code without the names of its variables: `y=x.sin()` becomes `=.sin()`.
fn shape_of(code: &str) -> String {
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    let mut shape = String::new();
    for piece in code.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let is_variable = !shape.ends_with('.') && !piece.ends_with('(');
        shape += if is_variable { &piece[word.len()..] } else { piece };
    }
    shape
}

fn hash(code: &str) -> u32 {
    let hash = digest(&SHA256, code.as_bytes());
    u32::from_be_bytes(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_follows_the_code_and_not_its_layout_or_its_strings() {
        let digests =
            of_file("x = load(name, token='one')\n\tx=load( name, token = \"two\" ) # a\r");
        assert_eq!(digests[0], digests[1]);
    }

    #[test]
    fn a_renamed_variable_keeps_the_shape_and_another_call_does_not() {
        let digests = of_file("y = x.sin()\nhidden = input.sin()\ny = x.cos()");
        assert_ne!(digests[0].line, digests[1].line);
        assert_eq!(digests[0].shape, digests[1].shape);
        assert_ne!(digests[0].shape, digests[2].shape);
    }

    #[test]
    fn a_statement_is_the_same_on_one_line_or_on_many() {
        let digests =
            of_file("let y = f(a, b)?.t()?;\nlet y =\n    f(\n a,\n b,\n )?\n .t()?;\nlet z = y;");
        assert!(digests[1..7].iter().all(|line| line.statement == digests[0].statement));
        assert_ne!(digests[7].statement, digests[0].statement);
    }
}
