//! Finds the run that a `RUN` argument means: an id, a label or a git revision.

use std::path::{Path, PathBuf};

use crate::analysis::verdicts;
use crate::domain::case::DeviceKind;
use crate::domain::run::{Listing, Run, RunInfo, Status};
use crate::error::{CommandError, Result};
use crate::executor::Pair;
use crate::git::Repository;
use crate::store::{Detail, Store};

/// As in git, fewer digits than this do not name a commit.
const MIN_COMMIT_DIGITS: usize = 4;
/// How many runs an error lists.
const RUNS_LISTED: usize = 8;
/// How many of a commit's unusable runs an error explains.
const FLAWS_LISTED: usize = 5;

/// A results database that is open for reading.
pub struct Database {
    pub path: PathBuf,
    pub store: Store,
    /// Oldest first.
    pub runs: Vec<Listing>,
}

/// What two runs should share for a diff of them to make sense.
struct Conditions {
    device: DeviceKind,
    experiment: String,
    /// The preset's name and the memory of the target's card.
    card: Option<(Option<String>, u64)>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let store = Store::open(path)?;
        Ok(Self { path: path.into(), runs: store.runs()?, store })
    }

    /// Loads the run that `name` means. No name means the newest.
    pub fn load_named(&self, name: Option<&str>, detail: Detail) -> Result<Run> {
        self.load(self.find(name, None)?.id, detail)
    }

    /// A run that was killed has stored no verdicts, so it gets those that its cases allow.
    pub fn load(&self, id: u64, detail: Detail) -> Result<Run> {
        let mut run = self.store.load(id, detail)?;
        if run.info.status == Status::Unfinished {
            run.judgements = verdicts::judge(&run);
        }
        Ok(run)
    }

    fn newest_first(&self) -> impl Iterator<Item = &RunInfo> {
        self.runs.iter().rev().map(|run| &run.info)
    }

    /// `wanted` matters only if `name` is a revision, which may have several runs.
    fn find(&self, name: Option<&str>, wanted: Option<&Conditions>) -> Result<&RunInfo> {
        if let Some(run) = self.find_by_id_or_label(name) {
            return Ok(run);
        }
        match name {
            Some(revision) => self.find_by_revision(revision.trim(), wanted),
            None => Err(CommandError::new(format!("{} holds no run", self.path.display()))),
        }
    }

    /// No name means the newest run.
    fn find_by_id_or_label(&self, name: Option<&str>) -> Option<&RunInfo> {
        let Some(name) = name.map(str::trim) else { return self.newest_first().next() };
        let id = parse_id(name);
        self.newest_first().find(|run| Some(run.id) == id || run.label.as_deref() == Some(name))
    }

    /// The commit's newest clean, complete run on the wanted device. A run of the wanted experiment
    /// and card is preferred but not required, since a commit may have changed either.
    fn find_by_revision(&self, revision: &str, wanted: Option<&Conditions>) -> Result<&RunInfo> {
        let path = self.path.display();
        let Some(commit) = self.resolve_commit(revision) else {
            let problem = format!(
                "{path} has no run with the id or label `{revision}`, and no repository here has \
                 that revision"
            );
            return Err(CommandError::with_hint(problem, self.describe_newest_runs()));
        };

        let mut usable = Vec::new();
        let mut flaws = Vec::new();
        for run in self.newest_first() {
            if run.git_commit.as_ref().is_some_and(|id| id.starts_with(&commit)) {
                match describe_flaw(run, wanted.map(|wanted| wanted.device)) {
                    Some(flaw) => flaws.push(format!("#{} {flaw}", run.id)),
                    None => usable.push(run),
                }
            }
        }
        let closest = usable.into_iter().min_by_key(|run| {
            let wanted = wanted?;
            let actual = self.conditions(run).ok()?;
            Some((actual.experiment != wanted.experiment, actual.card != wanted.card))
        });
        if let Some(run) = closest {
            return Ok(run);
        }

        flaws.truncate(FLAWS_LISTED);
        let hint = if flaws.is_empty() {
            format!("run the spec at that commit first; {}", self.describe_newest_runs())
        } else {
            format!("{}; name one by its id to use it anyway", flaws.join(", "))
        };
        let problem = format!("{path} has no clean, complete run of `{revision}` ({commit:.8})");
        Err(CommandError::with_hint(problem, hint))
    }

    fn conditions(&self, run: &RunInfo) -> Result<Conditions> {
        let experiment = self.store.experiment(run.id)?;
        let card = experiment.target.map(|target| (target.gpu, target.memory));
        Ok(Conditions { device: run.device, experiment: experiment.name, card })
    }

    /// Asks the repository here, then the one that holds the database. A commit's id needs neither.
    fn resolve_commit(&self, revision: &str) -> Option<String> {
        for repository in [Repository::at(Path::new(".")), Repository::holding(&self.path)] {
            if let Some(commit) = repository.commit(revision) {
                return Some(commit);
            }
        }
        let is_commit_id = revision.len() >= MIN_COMMIT_DIGITS
            && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_commit_id { Some(revision.to_lowercase()) } else { None }
    }

    fn describe_newest_runs(&self) -> String {
        if self.runs.is_empty() {
            return "it holds no run".into();
        }
        let mut names = Vec::new();
        for run in self.newest_first().take(RUNS_LISTED) {
            match &run.label {
                Some(label) => names.push(format!("#{} ({label})", run.id)),
                None => names.push(format!("#{}", run.id)),
            }
        }
        format!("its newest runs are {}", names.join(", "))
    }
}

/// Loads the two runs of a diff, each from its database and by its name.
pub fn load_for_diff(paths: Pair<&Path>, names: Pair<Option<&str>>) -> Result<Pair<Run>> {
    let base_database = Database::open(paths.base)?;
    let new_database = Database::open(paths.new)?;

    // A revision means its run on the other side's device. With two revisions, the new side leads.
    let base_conditions = match base_database.find_by_id_or_label(names.base) {
        Some(base) => Some(base_database.conditions(base)?),
        None => None,
    };
    let new_info = new_database.find(names.new, base_conditions.as_ref())?;
    let base_id = base_database.find(names.base, Some(&new_database.conditions(new_info)?))?.id;

    // Loading is most of what a large diff costs, so the two runs load at the same time.
    std::thread::scope(|scope| {
        let loading_base = scope.spawn(move || base_database.load(base_id, Detail::Figures));
        let new = new_database.load(new_info.id, Detail::Figures);
        let base = loading_base.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok(Pair { base: base?, new: new? })
    })
}

/// A label has to be usable as a `RUN` later. This gives it without the spaces around it.
pub fn check_label(text: &str) -> std::result::Result<String, &'static str> {
    let label = text.trim();
    if label.is_empty() {
        Err("a label cannot be blank")
    } else if parse_id(label).is_some() {
        Err("that would read as a run's id; put a letter in it")
    } else {
        Ok(label.into())
    }
}

/// Reads `7` or `#7`.
fn parse_id(text: &str) -> Option<u64> {
    text.strip_prefix('#').unwrap_or(text).parse().ok()
}

/// Why a run cannot stand for its commit, if it cannot.
fn describe_flaw(run: &RunInfo, wanted_device: Option<DeviceKind>) -> Option<String> {
    if run.git_dirty != Some(false) {
        Some("had uncommitted changes".into())
    } else if run.status != Status::Finished {
        Some(format!("is {}", run.status))
    } else if run.shard.is_some() {
        Some("is only a shard".into())
    } else if !run.filters.is_empty() {
        Some("was filtered with --only".into())
    } else if !run.overrides.is_empty() {
        Some("used --set".into())
    } else if wanted_device.is_some_and(|device| device != run.device) {
        Some(format!("ran on the device `{}`", run.device))
    } else {
        None
    }
}
