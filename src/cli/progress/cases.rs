//! How many of the cases have run.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use crate::cli::output;
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::report::{self, escape};

/// Redrawing takes a core from the case that is being timed, so it is rare.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub enum CaseProgress {
    /// On a terminal. Only the cases that did not end `ok` get a line.
    Bar(ProgressBar),
    /// A line for each case.
    Lines { done: usize, total: usize },
}

impl CaseProgress {
    pub fn new(total: usize) -> Self {
        let bar = ProgressBar::new(total as u64);
        if bar.is_hidden() {
            return Self::Lines { done: 0, total };
        }
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len}  {elapsed}{left}\n{msg}")
            .expect("the template is valid");
        bar.set_style(style.with_key("left", write_time_left));
        bar.enable_steady_tick(REDRAW_INTERVAL);
        Self::Bar(bar)
    }

    /// Writes a line without disturbing the bar.
    pub fn log(&self, text: &str) {
        match self {
            Self::Bar(bar) => bar.println(escape::line(text)),
            Self::Lines { .. } => output::log_line(text),
        }
    }

    pub fn show_start(&self, case: &Case) {
        if let Self::Bar(bar) = self {
            bar.set_message(escape::line(&case.to_string()).into_owned());
        }
    }

    /// Moves the bar on, and writes no line.
    pub fn count_result(&self) {
        if let Self::Bar(bar) = self {
            bar.inc(1);
        }
    }

    pub fn show_result(&mut self, case: &Case, record: &Record) {
        let result = describe_result(case, record);
        match self {
            Self::Bar(bar) => {
                if record.outcome != Outcome::Ok {
                    bar.println(escape::line(&result));
                }
                bar.inc(1);
            }
            Self::Lines { done, total } => {
                *done += 1;
                output::log_line(&format!("[{done}/{total}] {result}"));
            }
        }
    }
}

impl Drop for CaseProgress {
    fn drop(&mut self) {
        if let Self::Bar(bar) = self {
            bar.finish_and_clear();
        }
    }
}

fn write_time_left(state: &ProgressState, out: &mut dyn Write) {
    if state.pos() > 0 {
        let _ = write!(out, ", about {:#} left", HumanDuration(state.eta()));
    }
}

/// The outcome, with its reason if it has one, and otherwise with the main figures.
fn describe_result(case: &Case, record: &Record) -> String {
    let mut text = format!("{case}: {}", record.outcome);
    if let Some(reason) = &record.reason {
        text += &format!(": {reason}");
    } else if let Some(answer) = report::answer_of(case, record) {
        text += &format!(", {answer}");
    } else {
        let memory = match record.value(Metric::PeakMemory) {
            Some(_) => ("peak", Metric::PeakMemory),
            None => ("process", Metric::ProcessMemory),
        };
        for (label, metric) in [memory, ("step", Metric::Latency), ("tokens", Metric::DecodeTps)] {
            if let Some(figure) = record.get(metric.name()) {
                text += &format!(", {label} {}", figure.text());
            }
        }
    }
    if record.repeats.len() > 1 {
        text += &format!(" over {} processes", record.repeats.len());
    }
    text
}
