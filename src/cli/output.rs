//! Results go to standard output, and everything else to standard error. Either may be closed.

use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;
use serde::Serialize;

use crate::error::{CommandError, Result};
use crate::report::escape;
use crate::report::text::Page;
use crate::secrets::Secrets;

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
}

pub fn stderr_has_color() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

/// `COLUMNS`, or else the width of the terminal that standard output goes to, if it does.
fn terminal_width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = given.or_else(|| Some(terminal_size::terminal_size_of(io::stdout())?.0.0.into()));
    width.filter(|&width| width > 0)
}

/// The page as standard output should get it: with its colours only if that shows them.
pub fn page_text(page: Page) -> String {
    let styled = page.finish(terminal_width());
    if AutoStream::choice(&io::stdout()) == ColorChoice::Never {
        anstream::adapter::strip_str(&styled).to_string()
    } else {
        styled
    }
}

/// Lends standard output to `write`. A reader that stops early, as `head` does, is no error.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print(text: &str) -> Result<()> {
    stream(|out| out.write_all(text.as_bytes()))
}

pub fn print_page(page: Page) -> Result<()> {
    print(&page_text(page))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    stream(|out| {
        serde_json::to_writer_pretty(escape::JsonWriter(&mut *out), value)?;
        writeln!(out)
    })
}

/// Writes one line to standard error, with secrets masked and control characters escaped.
pub fn log_line(text: &str) {
    log_escaped(&escape::line(&Secrets::of_process().mask_output(text)));
}

pub fn log_warning(warning: &str) {
    log_line(&format!("warning: {warning}"));
}

/// Writes text to standard error that the caller has made safe for a terminal.
pub fn log_escaped(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
