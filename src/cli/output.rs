//! Results go to standard output, everything else to standard error. Either may have closed.

use std::io::{self, BufWriter, IsTerminal, Write};

use clap::ValueEnum;
use serde::Serialize;

use super::Failure;
use crate::report::escape;
use crate::report::text::Page;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
}

fn wants_color(stream: impl IsTerminal) -> bool {
    let is = |name, test: fn(&std::ffi::OsStr) -> bool| {
        std::env::var_os(name).is_some_and(|value| test(&value))
    };
    stream.is_terminal()
        && !is("NO_COLOR", |value| !value.is_empty())
        && !is("TERM", |value| value == "dumb")
}

pub fn color_on_stderr() -> bool {
    wants_color(io::stderr())
}

pub fn page() -> Page {
    Page::new(wants_color(io::stdout()))
}

/// A reader that has had enough, such as `head`, is no error and changes no exit code.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print(text: &str) -> Result<(), Failure> {
    stream(|out| out.write_all(text.as_bytes()))
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    stream(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Text that is already safe for a terminal.
pub fn log(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn say(text: &str) {
    log(&escape::line(text));
}
