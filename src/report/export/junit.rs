//! JUnit XML, in which a test fails exactly where the run's exit code says so.

use std::io::{self, Write};

use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run};
use crate::domain::threshold::{Judgement, Level, Verdict};
use crate::report::escape::{self, markup};

struct Test {
    class: String,
    name: String,
    seconds: f64,
    /// `failure`, `error` or `skipped`; absent for a pass.
    element: Option<&'static str>,
    message: String,
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\">",
        markup(&run.experiment.name)
    )?;
    suite(out, run, "cases", &run.entries.iter().map(case).collect::<Vec<_>>())?;
    suite(
        out,
        run,
        "thresholds",
        &run.judgements.iter().map(|judgement| verdict(run, judgement)).collect::<Vec<_>>(),
    )?;
    writeln!(out, "</testsuites>")
}

fn suite(out: &mut dyn Write, run: &Run, name: &str, tests: &[Test]) -> io::Result<()> {
    let [failures, errors, skipped] = ["failure", "error", "skipped"]
        .map(|element| tests.iter().filter(|test| test.element == Some(element)).count());
    let name = markup(&format!("{} {name} on {}", run.experiment.name, run.info.device));
    let (count, seconds) = (tests.len(), tests.iter().fold(0.0, |sum, test| sum + test.seconds));
    writeln!(
        out,
        r#"  <testsuite name="{name}" tests="{count}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}">"#
    )?;
    for Test { class, name, seconds, element, message } in tests {
        let [class, name, message] = [class, name, message].map(|text| markup(&escape::line(text)));
        let content = match element {
            Some(element) => format!(r#"<{element} message="{message}"/>"#),
            None => format!("<system-out>{message}</system-out>"),
        };
        writeln!(
            out,
            r#"    <testcase classname="{class}" name="{name}" time="{seconds:.3}">{content}</testcase>"#
        )?;
    }
    writeln!(out, "  </testsuite>")
}

fn case(Entry { case, record }: &Entry) -> Test {
    let element = match record.as_ref().map(|record| record.outcome) {
        Some(Outcome::Ok | Outcome::Oom) => None,
        Some(Outcome::Timeout | Outcome::Crashed) => Some("error"),
        Some(Outcome::Unsupported) | None => Some("skipped"),
    };
    let message = record.as_ref().map_or("not run".into(), |record| match &record.reason {
        Some(reason) => format!("{}: {reason}", record.outcome),
        None => record.outcome.to_string(),
    });
    let seconds = record.as_ref().map_or(0.0, |record| record.wall_time);
    Test { class: case.model().into(), name: case.to_string(), seconds, element, message }
}

fn verdict(run: &Run, judgement: &Judgement) -> Test {
    let threshold = &run.experiment.thresholds[judgement.threshold];
    let element = match (judgement.verdict, threshold.level) {
        (Verdict::Pass, _) | (Verdict::Fail, Level::Warn) => None,
        (Verdict::Fail, Level::Error) => Some("failure"),
        (_, Level::Error) if run.info.strict => Some("failure"),
        _ => Some("skipped"),
    };
    Test {
        class: threshold.name.clone(),
        name: judgement.case.map_or("no case".into(), |case| run.entries[case].case.to_string()),
        seconds: 0.0,
        element,
        message: format!(
            "{} at level {}: {}",
            judgement.verdict,
            threshold.level,
            judgement.explain(threshold)
        ),
    }
}
