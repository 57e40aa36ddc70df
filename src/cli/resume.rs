//! `--resume`: which stored run to go on with, and whether it still is the same experiment.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use super::Failure;
use super::preparation::Setups;
use crate::builder;
use crate::domain::case::DeviceKind;
use crate::domain::run::{Listing, Run, Status};
use crate::domain::units::MIB;
use crate::spec::source;
use crate::store::{Claims, Detail, Store};

/// A larger file is known by its size and time, rather than read.
const MAX_HASHED_BYTES: u64 = 4 * MIB;

/// Changes with this program, with `uncommitted` changes, and with any file that the setups name.
pub fn code_digest(uncommitted: Option<&str>, setups: &Setups) -> String {
    fn hash_file(path: &Path, hasher: &mut DefaultHasher) {
        match fs::metadata(path) {
            Ok(file) if file.is_file() && file.len() <= MAX_HASHED_BYTES => {
                fs::read(path).ok().hash(hasher)
            }
            Ok(file) if file.is_file() => (file.len(), file.modified().ok()).hash(hasher),
            _ => {}
        }
    }
    let mut hasher = DefaultHasher::new();
    (builder::source::program_fingerprint(), uncommitted).hash(&mut hasher);
    for setup in setups.chunk_by(Arc::ptr_eq).map(|same| &same[0]) {
        setup.program.as_deref().and_then(Path::file_name).hash(&mut hasher);
        for path in &setup.input_files {
            hash_file(path, &mut hasher);
        }
    }
    format!("{:016x}", hasher.finish())
}

/// What keeps `planned` from being the stored run.
fn difference(stored: &Run, planned: &Run) -> Option<String> {
    let (old, new) = (&stored.info, &planned.info);
    let flags = Some(old.changes().join(" ")).filter(|flags| !flags.is_empty());
    let device = |run: &Run| {
        run.info.hardware.clone().unwrap_or(format!("{} through --slurm", run.info.device))
    };
    Some(match () {
        _ if !source::differ_only_for_slurm(&old.spec_text, &new.spec_text) => {
            "the spec has changed".into()
        }
        _ if old.changes() != new.changes() => {
            format!("it had {}", flags.as_deref().unwrap_or("no --only or --set"))
        }
        _ if old.paired_with.is_some() != new.paired_with.is_some() => {
            format!("it had {}--against", if old.paired_with.is_some() { "" } else { "no " })
        }
        _ if old.device != new.device
            || (old.hardware.is_some() && old.hardware != new.hardware) =>
        {
            format!("the device has changed, from {} to {}", device(stored), device(planned))
        }
        _ if old.git_commit != new.git_commit => {
            "the code has changed: the repository is at another commit".into()
        }
        _ if old.code != new.code => {
            "the code has changed: runner itself, a tracked file, or a model's program or files"
                .into()
        }
        _ if old.environment != new.environment => {
            "the environment variables that it recorded have changed".into()
        }
        _ if stored.experiment != planned.experiment
            || !stored
                .entries
                .iter()
                .map(|it| &it.case)
                .eq(planned.entries.iter().map(|it| &it.case)) =>
        {
            "the target or the cases have changed".into()
        }
        _ => return None,
    })
}

/// Turns the planned runs into the stored ones. False if there is nothing to go on with.
pub fn adopt(
    store: &Store,
    claims: &Claims,
    base: Option<&mut Run>,
    new: &mut Run,
) -> Result<bool, Failure> {
    let listings = store.runs()?;
    let is_alike = |run: &&Listing| {
        (&run.experiment, run.info.shard, run.info.device == DeviceKind::Virtual)
            == (&new.experiment.name, new.info.shard, new.is_prediction())
            && (new.info.label.is_none() || run.info.label == new.info.label)
    };
    // A quick look at a few cases in between does not hide the run that was cut short.
    let is_meant = |run: &&Listing| run.info.changes() == new.info.changes();
    let mut alike = listings.iter().rev().filter(is_alike);
    let Some(newest) =
        alike.clone().find(is_meant).or(alike.find(|run| run.info.status != Status::Finished))
    else {
        return Ok(false);
    };
    let partner =
        listings.iter().find(|run| Some(&run.info.uuid) == newest.info.paired_with.as_ref());
    let id = newest.info.id;
    if !claims.take(id) {
        return Err(Failure::with_hint(
            format!("run #{id} is still going, in another process"),
            "wait for it, or end it first",
        ));
    }
    let mut sides = Vec::new();
    for (listing, planned) in [(newest, new)].into_iter().chain(partner.zip(base)) {
        let stored = store.load(listing.info.id, Detail::Everything)?;
        match difference(&stored, planned) {
            Some(_) if newest.info.status == Status::Finished => return Ok(false),
            Some(why) => {
                return Err(Failure::with_hint(
                    format!("cannot resume run #{id}: {why}"),
                    "undo that, or leave out --resume to start a new run",
                ));
            }
            None => sides.push((stored, planned)),
        }
    }
    for (mut stored, planned) in sides {
        stored
            .entries
            .iter_mut()
            .filter_map(|entry| entry.record.as_mut())
            .for_each(|record| record.log = String::new());
        stored.info.strict |= planned.info.strict;
        stored.info.warnings.extend(
            planned
                .info
                .warnings
                .iter()
                .filter(|new| !stored.info.warnings.contains(new))
                .cloned()
                .collect::<Vec<_>>(),
        );
        *planned = stored;
    }
    Ok(true)
}
