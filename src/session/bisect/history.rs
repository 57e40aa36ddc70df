//! The commits from the good one to the bad one.

use super::request::Request;
use crate::analysis::bisect::Commit;
use crate::error::{CommandError, Result};
use crate::git::Repository;
use crate::session::checkout::find_commit;

pub struct History {
    pub good: Commit,
    /// Those that descend from it. The bad one is the first, and each comes before its parents.
    pub commits: Vec<Commit>,
    pub has_uncommitted_changes: bool,
}

impl History {
    pub fn read(request: &Request) -> Result<Self> {
        let repository = Repository::holding(&request.spec_path);
        let good = find_commit(&request.spec_path, &request.good)?;
        let bad = find_commit(&request.spec_path, &request.bad)?;
        let log = |arguments: &[&str]| -> Result<Vec<Commit>> {
            let lines = repository.log(arguments).map_err(CommandError::new)?;
            Ok(lines.lines().filter_map(parse_commit).collect())
        };

        let commits = log(&["--ancestry-path", &format!("{good}..{bad}")])?;
        let Request { good: good_name, bad: bad_name, .. } = request;
        if good == bad {
            return Err(CommandError::with_hint(
                format!("`{good_name}` and `{bad_name}` are the same commit"),
                "name an earlier one as --good; `predict --against` checks uncommitted changes",
            ));
        }
        if commits.is_empty() {
            return Err(CommandError::with_hint(
                format!("`{good_name}` is not an ancestor of `{bad_name}`"),
                format!("`git merge-base {good_name} {bad_name}` prints one that is"),
            ));
        }
        let good = log(&["--max-count=1", &good])?.remove(0);
        let is_head = repository.commit("HEAD") == Some(bad);
        let changes = repository.uncommitted_changes().unwrap_or_default();
        Ok(Self { good, commits, has_uncommitted_changes: is_head && !changes.is_empty() })
    }

    /// Of a merge, the first parent that descends from the good commit.
    pub fn parent_of(&self, commit: &Commit) -> &Commit {
        let find = |id: &String| self.commits.iter().chain([&self.good]).find(|it| it.id == *id);
        commit.parents.iter().find_map(find).unwrap_or(&self.good)
    }
}

fn parse_commit(line: &str) -> Option<Commit> {
    let (ids, subject) = line.split_once(':')?;
    let mut ids = ids.split_whitespace().map(String::from);
    Some(Commit { id: ids.next()?, parents: ids.collect(), subject: subject.into() })
}
