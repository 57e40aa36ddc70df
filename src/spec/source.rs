//! From a file's bytes to a TOML tree, however an editor saved it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{Result, SpecError};
use crate::domain::text;
use crate::domain::units::MIB;

const MAX_BYTES: u64 = 4 * MIB;

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            let title = format!("cannot read the spec {}: {error}", path.display());
            SpecError::new(title, "give the path of a TOML file, such as experiments/quick.toml")
        },
    )?;
    if bytes.len() as u64 > MAX_BYTES {
        let title = format!("{} is over the limit of 4 MiB for a spec", path.display());
        return Err(SpecError::new(
            title,
            "split it, or shorten its lists with `sweep` and ranges",
        ));
    }
    if bytes.starts_with(b"SQLite format 3\0") {
        let title = format!("{} is a database, not a spec", path.display());
        return Err(SpecError::new(title, "`runner report` and `runner show` read databases"));
    }
    decode(&bytes).ok_or_else(|| {
        SpecError::new(
            format!("{} is not UTF-8 or UTF-16 text", path.display()),
            "save it as UTF-8",
        )
    })
}

fn decode(bytes: &[u8]) -> Option<String> {
    Some(text::decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn parse(text: &str) -> Result<Spanned<DeValue<'_>>> {
    let table = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or(0..0);
        let at = text.floor_char_boundary(span.start);
        let start = text[..at].rfind('\n').map_or(0, |index| index + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        SpecError::new(format!("invalid TOML: {}", error.message()), likely_cause(line)).at(span)
    })?;
    Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

fn likely_cause(line: &str) -> &'static str {
    let code = line.split('#').next().unwrap_or_default();
    let digits_around =
        |part: &[u8]| part[0].is_ascii_digit() && part[1] == b',' && part[2].is_ascii_digit();
    let has_a_leading_zero =
        |part: &[u8]| digits_around(part) && part[2] == b'0' && part[3].is_ascii_digit();
    let value = code.split_once('=').map_or("", |(_, value)| value.trim());
    if code.starts_with("```") {
        "this is a Markdown fence, copied with the example; delete it"
    } else if code.contains(['“', '”', '„', '‘', '’']) {
        "this line has smart quotes; TOML needs straight ones (\")"
    } else if code.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}']) {
        "this line has a no-break or invisible space; retype its spaces"
    } else if code.contains('\\') && code.contains('"') {
        "in double quotes a backslash starts an escape; write paths with /, or in 'single quotes'"
    } else if code.as_bytes().windows(4).any(has_a_leading_zero)
        || (!code.contains('[') && code.as_bytes().windows(3).any(digits_around))
    {
        "a number cannot hold a comma: write 1024 or 0.5, and put a list in [brackets]"
    } else if !value.is_empty()
        && !value.contains(['"', '\'', '[', '{'])
        && value.parse::<f64>().is_err()
    {
        "text, and a quantity with a unit, go in quotes: \"4 GiB\""
    } else {
        "here"
    }
}

/// Whether two specs are the same text, or else ask for the same but for other `[slurm]` arguments.
pub fn differ_only_for_slurm(old: &str, new: &str) -> bool {
    let parts = |text: &str| {
        text.parse::<toml::Table>().ok().map(|mut table| (table.remove("slurm"), table))
    };
    old == new
        || parts(old).zip(parts(new)).is_some_and(|(old, new)| old.0 != new.0 && old.1 == new.1)
}
