//! `runner show`.

use super::runs::RunArguments;
use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Entry, Run};
use crate::domain::threshold::Judgement;
use crate::domain::units::{count, seconds};
use crate::kinds;
use crate::report::table::{Cell, Table};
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

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let (_, run) = arguments.run.load(Detail::Everything)?;
    let filter = options::filter(&arguments.only, run.entries.iter().map(|entry| &entry.case))?;
    let mut verdicts: Vec<Vec<&Judgement>> = vec![Vec::new(); run.entries.len()];
    for judgement in &run.judgements {
        judgement.case.into_iter().for_each(|case| verdicts[case].push(judgement));
    }
    let mut page = output::page();
    page.heading(&run.experiment.name);
    page.table(&provenance::facts(&run), false);
    output::stream(|out| {
        out.write_all(page.finish().as_bytes())?;
        for (entry, verdicts) in
            run.entries.iter().zip(verdicts).filter(|(entry, _)| filter.matches(&entry.case))
        {
            let mut page = output::page();
            describe(&mut page, &run, entry, &verdicts, arguments.logs);
            write!(out, "\n{}", page.finish())?;
        }
        Ok(())
    })?;
    Ok(Conclusion::Passed)
}

fn describe(page: &mut Page, run: &Run, entry: &Entry, verdicts: &[&Judgement], all_logs: bool) {
    let (case, record) = (&entry.case, entry.record.as_ref());
    page.heading(&format!("{case}, on {}", case.device));
    let status = cases::status(record, run.experiment.target.as_ref());
    let outcome = match record.map(|record| (record.outcome, &record.reason)) {
        Some((outcome, Some(reason))) => format!("{outcome}: {reason}"),
        Some((Outcome::Ok, None)) if status.text != "ok" => format!("ok, {}", status.text),
        _ => status.text,
    };
    page.toned(&format!("  {outcome}"), status.tone);
    let traits = kinds::traits(&case.definition.kind);
    let params: Vec<_> = case
        .definition
        .params
        .iter()
        .map(|(key, value)| format!("{key}={}", traits.show_param(key, value)))
        .collect();
    page.line(&format!("  kind {}: {}", case.definition.kind, params.join(" ")));
    let Some(record) = record else { return };

    page.line(&format!("  ran on {}", record.machine.place()));
    page.table(&figures(record), false);
    for repeat in &record.repeats {
        let (warmups, samples) =
            (count(repeat.warmups as usize, "warm-up step"), count(repeat.samples.len(), "sample"));
        let median = seconds(repeat.median);
        page.line(&format!(
            "  process: {warmups}, then {samples} with median {median}; stopped: {}",
            repeat.stop
        ));
    }
    record.notes.iter().for_each(|note| page.line(&format!("  note: {note}")));
    for judgement in verdicts {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        page.line(&format!(
            "  {}: {} ({})",
            judgement.verdict,
            threshold.name,
            judgement.explain(threshold)
        ));
    }
    if (all_logs || record.outcome != Outcome::Ok) && !record.log.is_empty() {
        page.line("  log:");
        record
            .log
            .lines()
            .for_each(|line| page.line(&format!("    {}", line.replace('\t', "    "))));
    }
}

fn figures(record: &Record) -> Table {
    Table::of(&record.measurements, usize::MAX, |figure| {
        let text = |value| figure.gauge.unit.format(value);
        let range = match figure.interval {
            _ if figure.few_samples => "too few samples".into(),
            _ if figure.is_at_least() => String::new(),
            Some(interval) => format!("{} to {}", text(interval.low), text(interval.high)),
            None => String::new(),
        };
        vec![
            ("Metric", Cell::text(&figure.gauge.metric)),
            ("Value", Cell::figure(Some(figure))),
            ("Interval", Cell::text(range)),
            ("Source", Cell::text(&figure.gauge.source)),
        ]
    })
}
