//! The commits that may be the first bad one.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use crate::domain::named::named_enum;

named_enum! {
    CommitVerdict as "verdict" {
        Good = "good",
        Bad = "bad",
        Skipped = "skipped",
    }
}

#[derive(Clone, Serialize)]
pub struct Commit {
    #[serde(rename = "commit")]
    pub id: String,
    pub subject: String,
    #[serde(skip)]
    pub parents: Vec<String>,
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.10} {}", self.id, self.subject)
    }
}

pub struct Candidates {
    /// The first is known to be bad. Each comes before its parents.
    pub commits: Vec<Commit>,
    skipped: HashSet<String>,
}

impl Candidates {
    pub fn new(commits: Vec<Commit>) -> Self {
        Self { commits, skipped: HashSet::new() }
    }

    /// How many steps a search takes that skips no commit.
    pub fn steps_left(&self) -> usize {
        self.commits.len().next_power_of_two().ilog2() as usize
    }

    /// The middle one of those that are untried.
    pub fn next_to_try(&self) -> Option<Commit> {
        let untried = self.commits[1..].iter().filter(|commit| !self.skipped.contains(&commit.id));
        let untried: Vec<&Commit> = untried.collect();
        untried.get(untried.len() / 2).map(|&commit| commit.clone())
    }

    pub fn record(&mut self, id: &str, verdict: CommitVerdict) {
        let mut ancestors = HashSet::from([id.to_owned()]);
        for commit in &self.commits {
            if ancestors.contains(&commit.id) {
                ancestors.extend(commit.parents.iter().cloned());
            }
        }
        match verdict {
            CommitVerdict::Good => self.commits.retain(|commit| !ancestors.contains(&commit.id)),
            CommitVerdict::Bad => self.commits.retain(|commit| ancestors.contains(&commit.id)),
            CommitVerdict::Skipped => {
                self.skipped.insert(id.into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the commits that are left, and how many were tried.
    fn search(
        history: &[Vec<usize>],
        verdict: impl Fn(usize) -> CommitVerdict,
    ) -> (Vec<usize>, usize) {
        let commit = |(id, parents): (usize, &Vec<usize>)| Commit {
            id: id.to_string(),
            subject: String::new(),
            parents: parents.iter().map(ToString::to_string).collect(),
        };
        let mut candidates =
            Candidates::new(history.iter().enumerate().rev().map(commit).collect());
        let mut steps = 0;
        while let Some(commit) = candidates.next_to_try() {
            candidates.record(&commit.id, verdict(commit.id.parse().unwrap()));
            steps += 1;
        }
        (candidates.commits.iter().map(|commit| commit.id.parse().unwrap()).collect(), steps)
    }

    #[test]
    fn sixteen_commits_take_five_steps_wherever_a_broken_one_is() {
        let line: Vec<Vec<usize>> =
            (0..16usize).map(|id| Vec::from_iter(id.checked_sub(1))).collect();
        for culprit in 0..16 {
            for broken in (0..15).filter(|&broken| broken != culprit) {
                let (left, steps) = search(&line, |id| {
                    if id == broken {
                        CommitVerdict::Skipped
                    } else if id >= culprit {
                        CommitVerdict::Bad
                    } else {
                        CommitVerdict::Good
                    }
                });
                let expected =
                    if broken + 1 == culprit { vec![culprit, broken] } else { vec![culprit] };
                assert_eq!(left, expected);
                assert!(steps <= 5, "{steps} steps for {culprit} and {broken}");
            }
        }
    }

    #[test]
    fn a_commit_on_a_merged_branch_is_found() {
        let history = [vec![], vec![0], vec![1], vec![0], vec![3], vec![4, 2], vec![5]];
        let is_bad = |id| [2, 5, 6].contains(&id);
        let verdict = |id| if is_bad(id) { CommitVerdict::Bad } else { CommitVerdict::Good };
        assert_eq!(search(&history, verdict).0, [2]);
    }
}
