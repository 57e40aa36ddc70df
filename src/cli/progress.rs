//! CaseProgress on standard error: a bar on a terminal, plain lines elsewhere.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::output;
use crate::builder::{BuildEvent, Product};
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::protocol::Progress;
use crate::domain::record::{Outcome, Record};
use crate::report::escape;

/// Redrawing takes a core from the case that is being timed, so it is rare.
const REDRAW: Duration = Duration::from_secs(1);

pub enum CaseProgress {
    Quiet,
    Bar(ProgressBar),
    Lines { done: usize, total: usize },
}

impl CaseProgress {
    pub fn new(total: usize, quiet: bool) -> Self {
        if quiet {
            return Self::Quiet;
        }
        let bar = ProgressBar::new(total as u64);
        if bar.is_hidden() || !std::io::stderr().is_terminal() {
            return Self::Lines { done: 0, total };
        }
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len}  {elapsed}{left}\n{msg}");
        let left = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if state.pos() > 0 {
                let _ = write!(out, ", about {:#} left", indicatif::HumanDuration(state.eta()));
            }
        };
        bar.set_style(
            style.unwrap_or_else(|_| ProgressStyle::default_bar()).with_key("left", left),
        );
        bar.enable_steady_tick(REDRAW);
        Self::Bar(bar)
    }

    pub fn say(&self, text: &str) {
        match self {
            Self::Bar(bar) => bar.println(escape::line(text)),
            _ => output::say(text),
        }
    }

    pub fn started(&self, case: &Case) {
        if let Self::Bar(bar) = self {
            bar.set_message(escape::line(&case.to_string()).into_owned());
        }
    }

    pub fn finished(&mut self, line: &Line) {
        match self {
            Self::Quiet => {}
            Self::Bar(bar) => {
                if !line.is_ok {
                    bar.println(escape::line(&line.text));
                }
                bar.inc(1);
            }
            Self::Lines { done, total } => {
                *done += 1;
                output::say(&format!("[{done}/{total}] {}", line.text));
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

/// What is said of a case that has finished.
pub struct Line {
    text: String,
    is_ok: bool,
}

impl Line {
    pub fn new(case: &Case, record: &Record) -> Self {
        let figure = |(metric, name): (Metric, &str)| {
            Some(format!(", {name} {}", record.get(metric.name())?.text()))
        };
        let memory = match record.value(Metric::PeakMemory) {
            Some(_) => (Metric::PeakMemory, "peak"),
            None => (Metric::ProcessMemory, "process"),
        };
        let details: String = match &record.reason {
            Some(reason) => format!(": {reason}"),
            None => [memory, (Metric::Latency, "step"), (Metric::DecodeTps, "tokens")]
                .into_iter()
                .filter_map(figure)
                .collect(),
        };
        let processes = if record.repeats.len() > 1 {
            format!(" over {} processes", record.repeats.len())
        } else {
            String::new()
        };
        Self {
            text: format!("{case}: {}{details}{processes}", record.outcome),
            is_ok: record.outcome == Outcome::Ok,
        }
    }
}

/// How far a download or an encoding has got, before the cases begin.
pub struct Meanwhile {
    /// Absent with `--quiet`.
    bar: Option<ProgressBar>,
    /// What was last said in a plain line, and at which quarter of it.
    said: RefCell<(String, u64)>,
}

impl Meanwhile {
    pub fn new(quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {percent:>3}%  {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self {
            bar: (!quiet).then(|| ProgressBar::no_length().with_style(style)),
            said: RefCell::default(),
        }
    }

    pub fn show(&self, Progress { what, done, total }: &Progress) {
        let Some(bar) = &self.bar else { return };
        if !bar.is_hidden() {
            bar.set_length(*total.max(&1));
            bar.set_position(*done);
            return bar.set_message(escape::line(what).into_owned());
        }
        let now = (what.clone(), (4 * done).checked_div(*total).unwrap_or(0));
        if self.said.replace(now.clone()) != now {
            output::say(&if now.1 == 0 { now.0 } else { format!("{what}: {}%", 25 * now.1) });
        }
    }
}

impl Drop for Meanwhile {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub fn describe_build(event: BuildEvent) -> String {
    match event {
        BuildEvent::Waiting(Product::PredictionWorker) => {
            "Waiting for another runner, which is building the prediction worker".into()
        }
        BuildEvent::Waiting(Product::Crate(_)) => {
            "Waiting for another runner, which is building".into()
        }
        BuildEvent::Started { product: Product::PredictionWorker, .. } => {
            "Building the prediction worker. This takes a few minutes, the first time only".into()
        }
        BuildEvent::Started { product: Product::Crate(folder), is_first_build: true } => {
            format!("Building {}. The first time, candle takes several minutes", folder.display())
        }
        BuildEvent::Started { product: Product::Crate(folder), is_first_build: false } => {
            format!("Building {}", folder.display())
        }
    }
}
