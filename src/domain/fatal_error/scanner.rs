//! Reads one stream of output in order, and keeps the last error that still stands.

use super::line::{self, Line, Severity};
use super::oom::oom_cause;
use super::pytest;
use crate::domain::record::OomCause;

const ESCAPE: char = '\x1b';
/// A program that prints more than this after a shortage, besides clean-up, has survived it.
const MAX_LINES_AFTER_A_SHORTAGE: usize = 20;

#[derive(Debug)]
pub struct FatalError {
    /// The line that says it best. If no line is clearly an error, the last one.
    pub line: String,
    /// Present if the error is that memory ran out.
    pub oom_cause: Option<OomCause>,
    /// Whether the output shows the program on its way out after this error. A segmentation fault
    /// is then a result of the error, and not a fault of its own.
    pub began_the_exit: bool,
    pub(super) severity: Severity,
    /// How many lines of ordinary output follow it. Warnings, clean-up and dumps do not count.
    pub(super) later_lines: usize,
}

/// What the lines so far have announced.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expected {
    #[default]
    Anything,
    /// The exception at the end of a Python traceback.
    Exception,
    /// The message on the line after Rust's "panicked at".
    PanicMessage,
}

#[derive(Default)]
struct Scanner {
    error: Option<FatalError>,
    /// The last line that is not blank, whatever it says.
    last_line: Option<String>,
    expected: Expected,
    /// Lines that are indented further than this quote source code.
    quote_indent: Option<usize>,
    /// Whether the present traceback is of an exception that does not end the program.
    is_ignoring: bool,
    /// The same for the traceback before it, to which a chained one belongs.
    was_ignoring: bool,
    /// Whether the present exception was raised `from` the one before it.
    is_wrapper: bool,
    /// Whether the error has been passed on. What follows is a summary or a stack dump.
    is_exiting: bool,
    /// Whether a usage text has begun, which may mention any error.
    is_in_usage: bool,
    /// In a distributed run, the rank that failed first. The others fail because it has gone.
    failed_rank: Option<String>,
}

/// Absent if the output is blank.
pub fn scan(output: &str) -> Option<FatalError> {
    let mut scanner = Scanner::default();
    let output = without_colours(output);
    let output = pytest::condensed(&output).unwrap_or(output);
    for line in output.split(['\n', '\r']) {
        scanner.read(line);
    }
    scanner.finish()
}

impl Scanner {
    fn read(&mut self, whole_line: &str) {
        let (rank, line) = split_rank(whole_line);
        // Python draws a bar before the members of an exception group.
        let text = line.trim_start_matches([' ', '\t', '|']);
        let indent = line.len() - text.len();
        let text = text.trim_end();
        if text.is_empty() {
            return;
        }
        self.last_line = Some(whole_line.trim().to_owned());

        let is_of_another_rank = self.failed_rank.is_some() && self.failed_rank.as_deref() != rank;
        if is_of_another_rank || self.quote_indent.is_some_and(|outer| indent > outer) {
            return;
        }
        self.quote_indent = None;
        if text.starts_with("File \"") {
            self.quote_indent = Some(indent);
        } else if !self.read_announcement(text) {
            self.read_message(text, indent, rank);
        }
    }

    /// Takes a line that may show that the program outlived the last error.
    fn count_output(&mut self, text: &str, indent: usize, line: &Line) {
        self.is_exiting |= line::begins_a_stack_dump(text);
        let Some(error) = &mut self.error else { return };
        let is_ordinary = match line {
            Line::Message(_) => indent == 0,
            _ => line::is_information(text),
        };
        if (is_ordinary && !self.is_exiting) || line::shows_work(text) {
            error.later_lines += 1;
        }
        if error.oom_cause.is_some() && error.later_lines > MAX_LINES_AFTER_A_SHORTAGE {
            self.error = None;
            self.is_exiting = false;
        }
    }

    /// Returns whether the line only says something about those that follow.
    fn read_announcement(&mut self, text: &str) -> bool {
        if text.contains("Traceback (most recent call last)") {
            self.expected = Expected::Exception;
        } else if text.contains(" panicked at ") && text.ends_with(':') {
            self.expected = Expected::PanicMessage;
        } else if text.starts_with("Exception ignored") || text.starts_with("Error in atexit") {
            self.is_ignoring = true;
        } else if text.starts_with("Exception in thread") && text.ends_with(':') {
            // A thread's exception ends only that thread, so it counts only for want of another.
            self.is_ignoring =
                self.error.as_ref().is_some_and(|error| error.severity >= Severity::Exception);
        } else if text.starts_with("During handling of the above exception") {
            self.is_ignoring = self.was_ignoring;
        } else if text.starts_with("The above exception was the direct cause") {
            self.is_ignoring = self.was_ignoring;
            self.is_wrapper = true;
        } else {
            return false;
        }
        true
    }

    fn read_message(&mut self, text: &str, indent: usize, rank: Option<&str>) {
        let is_uncaught = match self.expected {
            Expected::Anything => false,
            Expected::Exception => line::exception_type(text).is_some(),
            Expected::PanicMessage => true,
        };
        let line = line::classify(text, is_uncaught);
        self.is_in_usage |= text.starts_with("usage:") || text.starts_with("Usage:");
        if self.is_in_usage && !is_uncaught && is_mention_in_usage(text, indent, &line) {
            return;
        }
        self.count_output(text, indent, &line);
        let mut wraps_oom = false;
        if is_uncaught || matches!(line, Line::Message(Severity::Exception)) {
            self.expected = Expected::Anything;
            self.was_ignoring = std::mem::take(&mut self.is_ignoring);
            wraps_oom = std::mem::take(&mut self.is_wrapper) && self.oom_cause().is_some();
            if self.was_ignoring {
                return;
            }
            if is_uncaught && rank.is_some() {
                self.failed_rank = rank.map(str::to_owned);
            }
        }
        match line {
            // Python follows a warning with the line of code that gave it.
            Line::Harmless if text.contains("Warning: ") => self.quote_indent = Some(indent),
            Line::Harmless => {}
            Line::Recovery => {
                self.error = None;
                self.is_exiting = false;
            }
            Line::Consequence => self.pass_on(text),
            Line::Message(_) if wraps_oom => self.pass_on(text),
            Line::Message(severity) => self.consider(text, severity),
        }
    }

    fn oom_cause(&self) -> Option<OomCause> {
        self.error.as_ref()?.oom_cause
    }

    /// Takes a line that passes on the error before it, or stands for it if there is none.
    fn pass_on(&mut self, text: &str) {
        self.is_exiting = true;
        match &mut self.error {
            Some(error) if error.oom_cause.is_some() || error.severity > Severity::Plain => {
                error.began_the_exit = true;
            }
            _ => self.error = Some(error_of(text, Severity::Suspect)),
        }
    }

    /// Takes a line that may be a new error.
    fn consider(&mut self, text: &str, severity: Severity) {
        let new = error_of(text, severity);
        let Some(old) = &mut self.error else {
            self.error = Some(new);
            return;
        };
        if self.is_exiting && severity < Severity::Error {
            return;
        }
        if old.oom_cause.is_some() && new.oom_cause.is_some() && restates(&new, old) {
            old.began_the_exit = true;
            old.later_lines = 0;
        } else if replaces(&new, old) {
            *old = new;
            self.is_exiting = false;
        } else {
            old.began_the_exit = false;
        }
    }

    fn finish(self) -> Option<FatalError> {
        let last_line = self.last_line?;
        let Some(mut error) = self.error else {
            return Some(FatalError { oom_cause: None, ..error_of(&last_line, Severity::Plain) });
        };
        if error.oom_cause.is_none() && error.severity < Severity::Error {
            error.line = last_line;
        }
        Some(error)
    }
}

fn error_of(text: &str, severity: Severity) -> FatalError {
    FatalError {
        line: text.to_owned(),
        oom_cause: oom_cause(text),
        began_the_exit: severity == Severity::Uncaught,
        severity,
        later_lines: 0,
    }
}

/// Whether a line of a usage text speaks of a shortage without reporting one.
fn is_mention_in_usage(text: &str, indent: usize, line: &Line) -> bool {
    let is_error = matches!(line, Line::Message(severity) if *severity >= Severity::Error);
    oom_cause(text).is_some() && (indent > 0 || !is_error)
}

/// Whether a line about a shortage adds nothing to the one before, as when each of llama.cpp's
/// layers reports it in turn. The first has the size.
fn restates(new: &FatalError, old: &FatalError) -> bool {
    let names_no_other_memory =
        new.oom_cause == old.oom_cause || new.oom_cause == Some(OomCause::Program);
    names_no_other_memory && new.severity <= Severity::Error && old.severity >= Severity::Error
}

fn replaces(new: &FatalError, old: &FatalError) -> bool {
    match new.severity {
        Severity::Plain if new.oom_cause.is_some() => old.severity <= Severity::Suspect,
        Severity::Plain => old.severity == Severity::Plain,
        Severity::Suspect => old.severity <= Severity::Suspect || old.oom_cause.is_some(),
        _ => true,
    }
}

/// Splits off the "[rank3]:" that PyTorch puts before each line of an uncaught exception.
fn split_rank(line: &str) -> (Option<&str>, &str) {
    match line.strip_prefix("[rank").and_then(|rest| rest.split_once("]:")) {
        Some((rank, rest)) => (Some(rank), rest),
        None => (None, line),
    }
}

/// Removes a terminal's escape sequences, each of which ends with a letter.
fn without_colours(output: &str) -> String {
    let mut text = String::with_capacity(output.len());
    let mut is_in_sequence = false;
    for character in output.chars() {
        if character == ESCAPE {
            is_in_sequence = true;
        } else if is_in_sequence && character != '\n' {
            is_in_sequence = !character.is_ascii_alphabetic();
        } else {
            is_in_sequence = false;
            text.push(character);
        }
    }
    text
}
