//! Sessions of two runs, each of a commit or of the working tree.

use super::support::{Project, model, peak_megabytes, run_on_cpu};
use crate::analysis::stopping::PairBudget;
use crate::analysis::tally::Conclusion;
use crate::error::CommandError;
use crate::session::{Checkout, Comparison, Options};

/// Two pairs decide no timing, so only memory can be a regression.
fn comparing(project: &Project, base: Checkout, new: Checkout) -> Options {
    let budget = PairBudget { max_pairs: 2, max_time: 60.0 };
    Options {
        checkout: new,
        comparison: Some(Comparison {
            other_diffs: 0,
            base,
            allow: Vec::new(),
            strict: false,
            memory_only: false,
            budget,
        }),
        ..project.options()
    }
}

#[test]
fn the_working_tree_is_compared_with_a_commit() {
    let project = Project::new();
    let commit = project.commit_spec(&[model("net", 2_000_000)]);
    project.write_spec(&[model("net", 4_000_000)]);

    let options = comparing(&project, Checkout::Commit(commit), Checkout::WorkingTree);
    let finished = run_on_cpu(&options).result.unwrap();

    let base = finished.base.as_ref().unwrap();
    assert_eq!(peak_megabytes(base), 2);
    assert_eq!(peak_megabytes(&finished.new), 4);
    assert_eq!(base.info.git_dirty, Some(false));
    assert_eq!(finished.new.info.git_dirty, Some(true));
    let assessment = finished.assess();
    assert!(assessment.diff.unwrap().interleaved);
    assert_eq!(assessment.conclusion, Conclusion::Failed);
}

#[test]
fn a_commit_is_compared_with_the_working_tree() {
    let project = Project::new();
    let commit = project.commit_spec(&[model("net", 2_000_000)]);
    project.write_spec(&[model("net", 4_000_000)]);

    let options = comparing(&project, Checkout::WorkingTree, Checkout::Commit(commit));
    let finished = run_on_cpu(&options).result.unwrap();

    assert_eq!(peak_megabytes(finished.base.as_ref().unwrap()), 4);
    assert_eq!(peak_megabytes(&finished.new), 2);
    assert_eq!(finished.assess().conclusion, Conclusion::Passed);
}

#[test]
fn two_commits_are_compared_whatever_the_working_tree_holds() {
    let project = Project::new();
    let older = project.commit_spec(&[model("net", 2_000_000)]);
    let newer = project.commit_spec(&[model("net", 4_000_000)]);
    project.write_spec(&["this is not TOML".into()]);

    let options =
        comparing(&project, Checkout::Commit(older.clone()), Checkout::Commit(newer.clone()));
    let finished = run_on_cpu(&options).result.unwrap();

    assert_eq!(finished.base.as_ref().unwrap().info.git_commit, Some(older));
    assert_eq!(finished.new.info.git_commit, Some(newer));
    assert_eq!(finished.new.info.git_dirty, Some(false));
    assert_eq!(peak_megabytes(&finished.new), 4);
    assert_eq!(finished.assess().conclusion, Conclusion::Failed);
}

#[test]
fn a_case_of_both_sides_counts_once_and_those_of_the_base_alone_run_last() {
    let project = Project::new();
    let commit = project.commit_spec(&[model("removed", 0), model("kept", 0)]);
    project.write_spec(&[model("kept", 0), model("added", 0)]);

    let options = comparing(&project, Checkout::Commit(commit), Checkout::WorkingTree);
    let events = run_on_cpu(&options).events;

    assert_eq!(events[0], "3 to run");
    let finished: Vec<_> = events.iter().filter_map(|event| event.strip_suffix(" ok")).collect();
    assert_eq!(finished, ["kept", "added", "removed"]);
}

#[test]
fn an_unknown_revision_is_an_error_that_leaves_no_database() {
    let project = Project::new();
    project.commit_spec(&[model("net", 0)]);

    let options = comparing(&project, Checkout::Commit("nowhere".into()), Checkout::WorkingTree);
    let result = run_on_cpu(&options).result;

    let Err(CommandError::Plain { problem, .. }) = result else { panic!("no error") };
    assert!(problem.ends_with("has no commit `nowhere`"), "{problem}");
    assert!(!project.database().exists());
}
