//! `runner show`.

use super::arguments::RunArguments;
use super::output;
use crate::analysis::doubts;
use crate::analysis::tally::Conclusion;
use crate::archive::Database;
use crate::domain::case::Case;
use crate::domain::metric::Measurement;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};
use crate::domain::threshold::Judgement;
use crate::domain::units::{count, seconds};
use crate::error::Result;
use crate::kinds;
use crate::report::table::{Cell, Table, Tone};
use crate::report::text::Page;
use crate::report::{cases, provenance};
use crate::spec::options;
use crate::store::Detail;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Show only the cases with this model, precision, mode, batch_size, device or param
    #[arg(long, value_name = "KEY=VALUE")]
    only: Vec<String>,
    /// Show every case's log, not only those of the cases that failed
    #[arg(long)]
    logs: bool,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let RunArguments { db, run: name } = &arguments.run;
    let run = Database::open(db)?.load_named(name.as_deref(), Detail::Everything)?;
    let filter = options::filter(&arguments.only, run.entries.iter().map(|entry| &entry.case))?;

    let mut header = Page::default();
    header.heading(&run.experiment.name);
    for warning in doubts::of(&run) {
        header.toned(&warning, Some(Tone::Warn));
    }
    header.table_without_titles(&provenance::facts(&run));
    // A run can have 100,000 cases, so each is printed as soon as it is laid out.
    output::stream(|out| {
        write!(out, "{}", output::page_text(header))?;
        for (entry, judgements) in run.entries.iter().zip(judgements_by_case(&run)) {
            if filter.matches(&entry.case) {
                let page = case_page(&run, entry, &judgements, arguments.logs);
                write!(out, "\n{}", output::page_text(page))?;
            }
        }
        Ok(())
    })?;
    Ok(Conclusion::Passed)
}

fn judgements_by_case(run: &Run) -> Vec<Vec<&Judgement>> {
    let mut by_case = vec![Vec::new(); run.entries.len()];
    for judgement in &run.judgements {
        if let Some(position) = judgement.case {
            by_case[position].push(judgement);
        }
    }
    by_case
}

fn case_page(run: &Run, entry: &Entry, judgements: &[&Judgement], shows_every_log: bool) -> Page {
    let case = &entry.case;
    let mut page = Page::default();
    page.heading(&format!("{case}, on {}", case.device));
    let status = cases::status(entry.record.as_ref(), run.experiment.target.as_ref());
    page.toned(&format!("  {}", describe_outcome(entry, &status.text)), status.tone);
    page.line(&format!("  kind {}: {}", case.definition.kind, describe_params(case)));
    let Some(record) = &entry.record else { return page };

    add_record(&mut page, record);
    for judgement in judgements {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        let explanation = judgement.explain(threshold);
        page.line(&format!("  {}: {} ({explanation})", judgement.verdict, threshold.name));
    }
    if (shows_every_log || record.outcome != Outcome::Ok) && !record.log.is_empty() {
        page.line("  log:");
        for line in record.log.lines() {
            page.verbatim(&format!("    {}", line.replace('\t', "    ")));
        }
    }
    page
}

/// `status` is the case's word in the tables, which for a case that ran well is how it fits.
fn describe_outcome(entry: &Entry, status: &str) -> String {
    let Some(record) = &entry.record else { return status.into() };
    if let Some(reason) = &record.reason {
        format!("{}: {reason}", record.outcome)
    } else if record.outcome == Outcome::Ok && status != Outcome::Ok.to_string() {
        format!("ok, {status}")
    } else {
        status.into()
    }
}

fn describe_params(case: &Case) -> String {
    let traits = kinds::traits(&case.definition.kind);
    let mut params = Vec::new();
    for (name, value) in &case.definition.params {
        params.push(format!("{name}={}", traits.show_param(name, value)));
    }
    params.join(" ")
}

/// Adds the machine, the figures, the processes and the notes.
fn add_record(page: &mut Page, record: &Record) {
    page.line(&format!("  ran on {}", record.machine.place()));
    let figures = Table::of(&record.measurements, usize::MAX, |figure| {
        vec![
            ("Metric", Cell::text(&figure.gauge.metric)),
            ("Value", Cell::figure(Some(figure))),
            ("Interval", Cell::text(describe_interval(figure))),
            ("Source", Cell::text(&figure.gauge.source)),
        ]
    });
    page.table_without_titles(&figures);
    for repeat in &record.repeats {
        let warmups = count(repeat.warmups as usize, "warm-up step");
        let samples = count(repeat.samples.len(), "sample");
        let median = seconds(repeat.median);
        page.line(&format!(
            "  process: {warmups}, then {samples} with median {median}; stopped: {}",
            repeat.stop
        ));
    }
    for note in &record.notes {
        if note.casts_doubt() {
            page.toned(&format!("  warning: {note}"), Some(Tone::Warn));
        } else {
            page.line(&format!("  note: {note}"));
        }
    }
}

fn describe_interval(figure: &Measurement) -> String {
    if figure.few_samples {
        return "too few samples".into();
    }
    match figure.interval {
        // A lower bound says "or more" in its value already.
        Some(interval) if !figure.is_at_least() => {
            let unit = &figure.gauge.unit;
            format!("{} to {}", unit.format(interval.low), unit.format(interval.high))
        }
        _ => String::new(),
    }
}
