//! Puts a report in its place, without losing a file that somebody else wrote there.
//!
//! A report is known by its checksum, so one that was edited is somebody else's too. The built-in
//! reports carry theirs in a comment. What a user's template gives is left as it is, and its
//! checksum goes into a hidden file beside it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use crate::domain::text;
use crate::domain::units::MIB;
use crate::sys::atomic_file;

const STAMP_START: &str = "<!-- Written by runner, checksum ";
const STAMP_END: &str = " -->\n";
const HTML_END: &str = "</html>\n";
const CHECKSUM_BYTES: usize = 8;
/// A larger file is not read, and is taken for somebody else's.
const MAX_REPORT_BYTES: u64 = 256 * MIB;

/// Whose templates gave a report its text.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    BuiltIn,
    User,
}

/// Writes the report. If another file had to make room for it, this gives that file's new path.
pub fn write(path: &Path, report: &str, author: Author) -> io::Result<Option<PathBuf>> {
    let content = match author {
        Author::BuiltIn => with_stamp(report),
        Author::User => report.to_owned(),
    };
    let mut moved_to = None;
    atomic_file::create(path, |temporary| {
        // Nothing is moved unless the disk has room for the report.
        fs::write(temporary, &content)?;
        if must_be_kept(path, report)? {
            moved_to = move_aside(path)?;
        }
        io::Result::Ok(())
    })?;
    let has_foreign_checksum_file =
        checksum_file(path).symlink_metadata().is_ok() && stored_checksum(path).is_none();
    if has_foreign_checksum_file {
        return Ok(moved_to);
    }
    // If either fails, the worst that follows is one copy too many.
    let _ = match author {
        Author::BuiltIn => fs::remove_file(checksum_file(path)),
        Author::User => atomic_file::write(&checksum_file(path), checksum(report)),
    };
    Ok(moved_to)
}

fn must_be_kept(path: &Path, new_report: &str) -> io::Result<bool> {
    let metadata = match fs::symlink_metadata(path) {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Err(error) => return Err(error),
    };
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    // We make no links, and protect no file.
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Ok(true);
    }
    let Ok(bytes) = text::read_bytes(path, MAX_REPORT_BYTES) else { return Ok(true) };
    let Ok(old) = String::from_utf8(bytes) else { return Ok(true) };
    let would_lose_nothing = old.is_empty() || old == new_report;
    Ok(!would_lose_nothing && !is_our_report(path, &old))
}

fn is_our_report(path: &Path, content: &str) -> bool {
    if let Some(stored) = stored_checksum(path) {
        stored == checksum(content) || has_valid_stamp(content)
    } else if content.contains(STAMP_START) {
        has_valid_stamp(content)
    } else {
        is_unstamped_markdown_report(content) || is_unstamped_html_report(content)
    }
}

fn checksum(report: &str) -> String {
    let sum = digest(&SHA256, report.as_bytes());
    sum.as_ref()[..CHECKSUM_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Absent if the report has no checksum file, or one that we did not write.
fn stored_checksum(report: &Path) -> Option<String> {
    let file = checksum_file(report);
    let metadata = file.symlink_metadata().ok()?;
    if !metadata.is_file() || metadata.len() != 2 * CHECKSUM_BYTES as u64 {
        return None;
    }
    let stored = fs::read_to_string(file).ok()?;
    stored.chars().all(|digit| digit.is_ascii_hexdigit()).then_some(stored)
}

/// `.notes.md.checksum` for `notes.md`.
fn checksum_file(report: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(report.file_name().unwrap_or_default());
    name.push(".checksum");
    report.with_file_name(name)
}

/// The stamp is the last line, except that a page still ends with its closing tag.
fn with_stamp(report: &str) -> String {
    let stamp = format!("\n{STAMP_START}{}{STAMP_END}", checksum(report));
    match report.strip_suffix(HTML_END) {
        Some(page) => format!("{page}{stamp}{HTML_END}"),
        None => format!("{report}{stamp}"),
    }
}

fn has_valid_stamp(content: &str) -> bool {
    let Some((before, stamp)) = content.rsplit_once(&format!("\n{STAMP_START}")) else {
        return false;
    };
    let Some((stated, after)) = stamp.split_once(STAMP_END) else { return false };
    stated == checksum(&format!("{before}{after}"))
}

/// Earlier releases wrote no checksum. Their reports open with the run's origin, and end with the
/// table "This run".
fn is_unstamped_markdown_report(content: &str) -> bool {
    let Some((_, facts)) = content.rsplit_once("\n## This run\n") else { return false };
    content.starts_with("# ")
        && content.lines().nth(2).is_some_and(|origin| origin.contains(", in run "))
        && facts.contains("| Versions | runner ")
        && facts.lines().all(|line| line.is_empty() || line.starts_with('|'))
}

fn is_unstamped_html_report(content: &str) -> bool {
    let Some((_, facts)) = content.rsplit_once("<h2>This run</h2>") else { return false };
    let Some((table, rest)) = facts.split_once("</table>\n</div>") else { return false };
    content.starts_with("<!doctype html>\n")
        && table.contains(">Versions</td>")
        && rest.trim_start().starts_with("</main>")
        && rest.ends_with(HTML_END)
}

/// Renames `notes.md` to the first of `notes.md.bak`, `notes.md.bak.2` and so on that is free.
/// Gives `None` if another run has just moved it.
fn move_aside(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut new_path = path.with_added_extension("bak");
    for number in 2.. {
        // A rename replaces whatever it finds, so an empty file claims the name first.
        match File::create_new(&new_path) {
            Ok(_) => break,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                new_path = path.with_added_extension(format!("bak.{number}"));
            }
            Err(error) => return Err(error),
        }
    }
    if let Err(error) = fs::rename(path, &new_path) {
        let _ = fs::remove_file(&new_path);
        return if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) };
    }
    Ok(Some(new_path))
}
