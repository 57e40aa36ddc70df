//! Finds the run that a `RUN` argument means: an id, a label or a git revision.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::analysis::verdicts;
use crate::domain::case::DeviceKind;
use crate::domain::run::{Listing, Run, RunInfo, Status};
use crate::git::Repository;
use crate::store::{Detail, Store};

/// As in git, fewer digits than this do not name a commit.
const MIN_COMMIT_DIGITS: usize = 4;

#[derive(clap::Args)]
pub struct RunArguments {
    /// The results database
    pub db: PathBuf,
    /// A run's id (7 or '#7'), its label, or a git revision [default: the newest run]
    #[arg(long)]
    run: Option<String>,
}

impl RunArguments {
    pub fn load(&self, detail: Detail) -> Result<(Database, Run), Failure> {
        let database = Database::open(&self.db)?;
        let run = database.load(database.find(self.run.as_deref(), None)?.id, detail)?;
        Ok((database, run))
    }
}

/// Checks a `--label`, which has to be usable as a `RUN` later.
pub fn label(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("a label cannot be blank"),
        text if id_of(text).is_some() => Err("that would read as a run's id; put a letter in it"),
        text => Ok(text.into()),
    }
}

fn id_of(text: &str) -> Option<u64> {
    text.strip_prefix('#').unwrap_or(text).parse().ok()
}

pub struct Setting {
    device: DeviceKind,
    name: String,
    card: Option<(Option<String>, u64)>,
}

pub struct Database {
    path: PathBuf,
    pub store: Store,
    /// Oldest first.
    pub runs: Vec<Listing>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let store = Store::open(path)?;
        Ok(Self { path: path.into(), runs: store.runs()?, store })
    }

    /// A run that was killed has stored no verdicts, so it gets those that its cases allow.
    pub fn load(&self, id: u64, detail: Detail) -> Result<Run, Failure> {
        let mut run = self.store.load(id, detail)?;
        if run.info.status == Status::Unfinished {
            run.judgements = verdicts::judge(&run);
        }
        Ok(run)
    }

    fn newest_first(&self) -> impl Iterator<Item = &RunInfo> + Clone {
        self.runs.iter().rev().map(|run| &run.info)
    }

    /// The run with this id or label; with no name, the newest.
    pub fn find_exactly(&self, name: Option<&str>) -> Option<&RunInfo> {
        let is_named = |run: &RunInfo, name: &str| {
            Some(run.id) == id_of(name) || run.label.as_deref() == Some(name)
        };
        self.newest_first().find(|run| name.is_none_or(|name| is_named(run, name.trim())))
    }

    /// What a run has to share with another to be its like.
    pub fn setting(&self, run: &RunInfo) -> Result<Setting, Failure> {
        let experiment = self.store.experiment(run.id)?;
        Ok(Setting {
            device: run.device,
            card: experiment.target.map(|target| (target.gpu, target.memory)),
            name: experiment.name,
        })
    }

    /// A revision means its newest clean, complete run, on the device of `like` if that is given.
    /// One of the same experiment and card comes first, though a commit may have changed either.
    pub fn find(&self, name: Option<&str>, like: Option<&Setting>) -> Result<&RunInfo, Failure> {
        let device = like.map(|like| like.device);
        if let Some(run) = self.find_exactly(name) {
            return Ok(run);
        }
        let path = self.path.display();
        let name = name.ok_or_else(|| Failure::new(format!("{path} holds no run")))?.trim();
        let commit = self.commit(name).ok_or_else(|| {
            Failure::with_hint(
                format!("{path} has no run with the id or label `{name}`, and no repository here has that revision"),
                self.listing(),
            )
        })?;
        let of_commit = self
            .newest_first()
            .filter(|run| run.git_commit.as_ref().is_some_and(|own| own.starts_with(&commit)));
        let unlikeness = |run: &&RunInfo| {
            like.zip(self.setting(run).ok())
                .map(|(like, own)| (like.name != own.name, like.card != own.card))
        };
        of_commit
            .clone()
            .filter(|run| flaw(run, device).is_none())
            .min_by_key(unlikeness)
            .ok_or_else(|| {
                let flaws: Vec<_> = of_commit
                    .take(5)
                    .filter_map(|run| Some(format!("#{} {}", run.id, flaw(run, device)?)))
                    .collect();
                let hint = match flaws.is_empty() {
                    true => format!("run the spec at that commit first; {}", self.listing()),
                    false => format!("{}; name one by its id to use it anyway", flaws.join(", ")),
                };
                Failure::with_hint(
                    format!("{path} has no clean, complete run of `{name}` ({commit:.8})"),
                    hint,
                )
            })
    }

    /// Asks the repository here, then the one that holds the database. A commit's id needs neither.
    fn commit(&self, revision: &str) -> Option<String> {
        let is_id = revision.len() >= MIN_COMMIT_DIGITS
            && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let repositories = [Repository::at(Path::new(".")), Repository::holding(&self.path)];
        let resolved = repositories.iter().find_map(|repository| repository.commit(revision));
        resolved.or(is_id.then(|| revision.to_lowercase()))
    }

    fn listing(&self) -> String {
        let name = |run: &RunInfo| match &run.label {
            Some(label) => format!("#{} ({label})", run.id),
            None => format!("#{}", run.id),
        };
        match self.runs.len() {
            0 => "it holds no run".into(),
            _ => format!(
                "its newest runs are {}",
                self.newest_first().take(8).map(name).collect::<Vec<_>>().join(", ")
            ),
        }
    }
}

/// Why a run cannot stand for its commit.
fn flaw(run: &RunInfo, device: Option<DeviceKind>) -> Option<String> {
    Some(match run {
        _ if run.git_dirty != Some(false) => "had uncommitted changes".into(),
        _ if run.status != Status::Finished => format!("is {}", run.status),
        _ if run.shard.is_some() => "is only a shard".into(),
        _ if !run.filters.is_empty() => "was filtered with --only".into(),
        _ if !run.overrides.is_empty() => "used --set".into(),
        _ if device.is_some_and(|device| device != run.device) => {
            format!("ran on the device `{}`", run.device)
        }
        _ => return None,
    })
}
