//! Sessions of one run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::support::{Project, model, peak_megabytes, run_on_cpu, spec};
use crate::analysis::tally::Conclusion;
use crate::domain::run::Status;
use crate::error::CommandError;
use crate::session::devices::DeviceChoice;
use crate::session::{self, BackendChoice, Event, Options};
use crate::store::{Detail, Store};

const CRASHING_MODEL: &str =
    "[[model]]\nname = 'bad'\nkind = 'synthetic'\nparams.fault = 'abort'\n";

#[test]
fn a_run_is_returned_and_stored_and_its_progress_is_told_in_order() {
    let project = Project::new();
    project.write_spec(&[model("first", 3_000_000), model("second", 0)]);

    let observed = run_on_cpu(&project.options());

    assert_eq!(
        observed.events,
        ["2 to run", "first started", "first ok", "second started", "second ok"]
    );
    let finished = observed.result.unwrap();
    assert_eq!(finished.new.info.status, Status::Finished);
    assert_eq!(peak_megabytes(&finished.new), 3);
    let assessment = finished.assess();
    assert_eq!(assessment.conclusion, Conclusion::Passed);
    assert!(assessment.diff.is_none());

    let store = Store::open(&project.database()).unwrap();
    let stored = store.load(finished.new.info.id, Detail::Figures).unwrap();
    assert_eq!(stored.info.status, Status::Finished);
    assert_eq!(peak_megabytes(&stored), 3);
}

#[test]
fn a_spec_needs_no_file_and_filters_choose_among_its_cases() {
    let project = Project::new();
    let options = Options {
        spec_text: Some(spec(&[model("skipped", 0), model("chosen", 0)])),
        filters: vec!["model=chosen".into()],
        ..project.options()
    };

    let observed = run_on_cpu(&options);

    assert_eq!(observed.events, ["1 to run", "chosen started", "chosen ok"]);
    assert_eq!(Some(&observed.result.unwrap().new.info.spec_text), options.spec_text.as_ref());
    assert!(!project.spec_path().exists());
}

#[test]
fn a_crash_is_a_result_and_the_run_goes_on() {
    let project = Project::new();
    project.write_spec(&[CRASHING_MODEL.into(), model("good", 0)]);

    let observed = run_on_cpu(&project.options());

    assert_eq!(observed.events.last().unwrap(), "good ok");
    assert_eq!(observed.result.unwrap().assess().conclusion, Conclusion::Broken);
}

#[test]
fn a_missed_threshold_fails_the_run() {
    let project = Project::new();
    let threshold = "[[threshold]]\nmetric = 'peak_memory'\nmax = '1 MiB'\n";
    project.write_spec(&[model("large", 3_000_000), threshold.into()]);

    let finished = run_on_cpu(&project.options()).result.unwrap();

    assert_eq!(finished.assess().conclusion, Conclusion::Failed);
}

#[test]
fn a_model_that_cannot_be_prepared_leaves_no_database() {
    let project = Project::new();
    let missing = "[[model]]\nkind = 'command'\nparams.argv = ['./missing']\n";
    project.write_spec(&[model("good", 0), missing.into()]);

    let observed = run_on_cpu(&project.options());

    let Err(CommandError::Plain { problem, .. }) = observed.result else { panic!("no error") };
    assert!(problem.contains("./missing"), "{problem}");
    assert!(observed.events.is_empty());
    assert!(!project.database().exists());
}

/// Ends a session abruptly, as a kill would, once its first case is stored.
fn abandon_after_the_first_case(options: &Options) {
    let backend = BackendChoice::Local(DeviceChoice::Cpu);
    let mut abandon = |event: Event| assert!(!matches!(event, Event::CaseFinished(..)));
    let result = catch_unwind(AssertUnwindSafe(|| session::run(options, &backend, &mut abandon)));
    assert!(result.is_err());
}

#[test]
fn resuming_runs_only_the_missing_cases() {
    let project = Project::new();
    project.write_spec(&[model("first", 0), model("second", 0)]);
    abandon_after_the_first_case(&project.options());

    let observed = run_on_cpu(&Options { resume: true, ..project.options() });

    assert_eq!(observed.events, ["resumed #1", "1 to run", "second started", "second ok"]);
    assert_eq!(observed.result.unwrap().new.records().count(), 2);
}

#[test]
fn resuming_is_refused_once_the_spec_has_changed() {
    let project = Project::new();
    project.write_spec(&[model("first", 0), model("second", 0)]);
    abandon_after_the_first_case(&project.options());
    project.write_spec(&[model("first", 0), model("second", 1)]);

    let observed = run_on_cpu(&Options { resume: true, ..project.options() });

    let Err(CommandError::Plain { problem, .. }) = observed.result else { panic!("no error") };
    assert_eq!(problem, "cannot resume run #1: the spec has changed");
}

#[test]
fn resuming_with_nothing_stored_starts_a_run() {
    let project = Project::new();
    project.write_spec(&[model("only", 0)]);

    let observed = run_on_cpu(&Options { resume: true, ..project.options() });

    assert_eq!(observed.events, ["nothing to resume", "1 to run", "only started", "only ok"]);
}
