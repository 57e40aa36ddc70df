//! Reads pytest's report, which quotes source code and captured logs around each error.

use super::oom::oom_cause;

/// Replaces a report, and all before it, by the one error that explains it. That is a shortage of
/// memory only if every test failed of one. Absent if the output has no such report.
pub fn condensed(output: &str) -> Option<String> {
    let lines: Vec<&str> = output.lines().collect();
    let end = lines.iter().rposition(|line| is_count_of_failures(line))?;
    let mut errors = Vec::new();
    for test in lines[..end].split(|line| is_heading_of_a_test(line)) {
        errors.extend(last_error(test));
    }
    let other_error = errors.iter().find(|error| oom_cause(error).is_none());
    let error = other_error.or(errors.first())?;
    Some(format!("{error}\n{}", lines[end + 1..].join("\n")))
}

/// As in "___ test_a ___". A row of "_ _ _" only parts the frames of one test.
fn is_heading_of_a_test(line: &str) -> bool {
    line.starts_with('_') && line.ends_with('_') && line.contains(char::is_alphanumeric)
}

/// As in "=== 1 failed, 2 passed in 0.12s ===".
fn is_count_of_failures(line: &str) -> bool {
    let text = line.trim_matches(['=', ' ']);
    text.starts_with(|first: char| first.is_ascii_digit())
        && (text.contains(" failed") || text.contains(" error"))
        && text.contains(" in ")
        && text.ends_with(['s', ')'])
}

/// The first line of the last block that is marked with "E". Earlier ones are chained exceptions.
fn last_error<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let is_marked = |line: &&str| line.starts_with("E  ") || line.trim_end() == "E";
    let block = lines.rsplit(|line| !is_marked(line)).find(|block| !block.is_empty())?;
    Some(block[0][1..].trim())
}
