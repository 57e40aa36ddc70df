//! Finds the first commit that has a regression, and changes nothing in the repository.

mod history;
mod request;
mod runs;
mod stored;

use self::history::History;
pub use self::request::Request;
use self::runs::Runs;
use super::event::{Event, OnEvent};
use crate::analysis::bisect::{
    Answer, Bisection, Candidates, Commit, CommitVerdict, Culprit, Step, Watch,
};
use crate::analysis::diff::{Diff, GapCause};
use crate::analysis::tally::Conclusion;
use crate::error::Result;

pub fn run(request: &Request, on_event: OnEvent) -> Result<Bisection> {
    let history = History::read(request)?;
    if history.has_uncommitted_changes {
        on_event(Event::Warning("only commits are tried, so the uncommitted changes are left out"));
    }
    let mut runs = Runs::new(request, &history)?;
    let mut steps = Vec::new();
    let mut answer = search(&history, &mut runs, &mut steps, on_event)?;
    let is_stale = runs.has_used_stale_run();
    if is_stale {
        on_event(Event::Warning("a stored run differs from a new one, so none is reused"));
    }
    // A stored run may have had other variables or untracked files, so exit 0 never rests on one.
    let rests_on_stored_ends =
        [&history.good, &history.commits[0]].iter().any(|end| runs.was_reused(end));
    if is_stale || (matches!(answer, Answer::NoRegression(_)) && rests_on_stored_ends) {
        runs.forget_stored_runs();
        steps.clear();
        answer = search(&history, &mut runs, &mut steps, on_event)?;
    }
    Ok(Bisection { steps, runs_made: runs.made, answer })
}

fn search(
    history: &History,
    runs: &mut Runs,
    steps: &mut Vec<Step>,
    on_event: OnEvent,
) -> Result<Answer> {
    let mut candidates = Candidates::new(history.commits.clone());
    let bad = &history.commits[0];
    let undecided = |reason| Ok(Answer::Undecided { candidates: Vec::new(), reason });
    let mut earliest_bad = match runs.compare(bad, None, on_event)? {
        Ok(compared) => compared,
        Err(reason) => return undecided(format!("the two ends cannot be compared: {reason}")),
    };
    let bad_end = earliest_bad.other.clone();
    let ends = earliest_bad.diff();
    let Some(watch) = Watch::of(&ends) else {
        return match doubt_about(&ends) {
            Some(reason) => undecided(format!("no regression was found, but {reason}")),
            None => Ok(Answer::NoRegression(earliest_bad)),
        };
    };
    if let Err(reason) = watch.judge(&ends) {
        return undecided(format!("the two ends cannot be compared: {reason}"));
    }
    steps.push(step(&history.good, Ok(CommitVerdict::Good), runs));
    steps.push(step(bad, Ok(CommitVerdict::Bad), runs));

    while let Some(commit) = candidates.next_to_try() {
        let compared = runs.compare(&commit, watch.cases.as_deref(), on_event)?;
        let verdict =
            compared.as_ref().map_err(Clone::clone).and_then(|it| watch.judge(&it.diff()));
        let step = step(&commit, verdict, runs);
        candidates.record(&commit.id, step.verdict);
        if let (CommitVerdict::Bad, Ok(compared)) = (step.verdict, compared) {
            earliest_bad = compared;
        }
        steps.push(step);
    }

    if candidates.commits.len() > 1 {
        let reason = "the skipped commits cannot be told apart from the first bad one".into();
        return Ok(Answer::Undecided { candidates: candidates.commits, reason });
    }
    let commit = candidates.commits.remove(0);
    let mut culprit = Culprit { commit, compared: earliest_bad, parent: None, bad_end };
    if culprit.bad_end.is_prediction() && !culprit.compared.diff().grown.is_empty() {
        let cases = watch.cases.as_deref();
        culprit.parent = runs.explained(history.parent_of(&culprit.commit), cases, on_event)?;
        if let Some(explained) = runs.explained(&culprit.commit, cases, on_event)? {
            culprit.compared.other = explained;
        }
    }
    Ok(Answer::FirstBad(culprit))
}

fn step(commit: &Commit, verdict: std::result::Result<CommitVerdict, String>, runs: &Runs) -> Step {
    Step {
        commit: commit.clone(),
        verdict: *verdict.as_ref().unwrap_or(&CommitVerdict::Skipped),
        reason: verdict.err(),
        reused: runs.was_reused(commit),
    }
}

/// Why a diff that has no regression does not show that there is none.
fn doubt_about(diff: &Diff) -> Option<&'static str> {
    let has_gap = |cause| diff.gaps.iter().any(|gap| gap.cause == cause && !gap.is_allowed);
    if has_gap(GapCause::UndecidedTiming) {
        Some("a timing is undecided; raise --max-pairs and --max-pair-time")
    } else if has_gap(GapCause::BaseFault) {
        Some("a case crashes or times out in the good commit")
    } else if diff.new.records().any(|(_, record)| super::shared_code::is_noted_in(record)) {
        Some("both commits run code from outside their checkouts")
    } else if diff.conclusion() != Conclusion::Passed {
        Some("not everything could be compared")
    } else {
        None
    }
}
