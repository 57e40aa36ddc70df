//! Builds a user's crate, whose binary is then its model's worker.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cargo_metadata::Package;

use super::cache::{Cache, MAX_IDLE_TIME};
use super::cargo::{Cargo, Flavour};
use super::error::BuildError;
use super::progress::{BuildEvent, BuildObserver, Product};
use super::{candle_version, library, source};
use crate::sys::atomic_file;

/// The file in a target folder that says what was last built there.
/// Its first line is the library's fingerprint, and its second is the crate's folder.
const STAMP_FILE: &str = "runner-stamp";
/// The start of the name of each crate's binary in the cache.
const BINARY_PREFIX: &str = "crate-";
/// The same for predictions. With their debug information these are large, and none waits in a queue.
const PREDICTION_PREFIX: &str = "predicted-crate-";
const MAX_PREDICTION_IDLE_TIME: Duration = Duration::from_hours(24);

pub struct Crate<'a> {
    pub folder: &'a Path,
    /// The binary to build, if the crate has several.
    pub bin: Option<&'a str>,
    pub features: &'a [String],
}

impl Crate<'_> {
    /// Builds the crate, and gives the path of a copy of its binary that no later build changes.
    pub fn build(
        &self,
        cache: &Cache,
        flavour: Flavour,
        observer: BuildObserver,
    ) -> Result<PathBuf, BuildError> {
        let product = Product::Crate(self.folder);
        self.update_library(cache)?;
        let on_wait = || (observer.on_event)(BuildEvent::Waiting(product));
        let lock = cache.lock(flavour.folder_name(), on_wait)?;
        let cargo = Cargo { cache, flavour, package: self.folder, lock: &lock };
        // Without CUDA, two candles do not yet conflict over its libraries.
        let packages = candle_version::check(cargo.metadata(self.features))?.packages;
        let is_first_build = !cargo.target_folder().exists();
        (observer.on_event)(BuildEvent::Started { product, is_first_build });

        let mut features = self.features.to_vec();
        if !matches!(flavour, Flavour::Cpu) {
            features.push("runner/cuda".into());
        }
        clean_if_checkout_changed(&cargo, packages)?;
        let binary_flag = match self.bin {
            Some(name) => format!("--bin={name}"),
            None => "--bins".into(),
        };
        let binaries = cargo.build(&[&binary_flag], &features, observer.shows_cargo_output)?;
        copy_to_cache(self.only_binary(&binaries)?, cache, flavour)
    }

    /// Builds for two devices may start at once, and both need the library whole.
    fn update_library(&self, cache: &Cache) -> Result<(), BuildError> {
        let _lock = cache.lock("library", || {})?;
        library::update(self.folder).map_err(|error| {
            let folder = self.folder.display();
            BuildError::Crate(format!("cannot write {folder}/{}: {error}", library::FOLDER))
        })
    }

    fn only_binary<'a>(&self, binaries: &'a [PathBuf]) -> Result<&'a Path, BuildError> {
        let problem = match binaries {
            [binary] => return Ok(binary),
            [] => "has no binary; add a src/main.rs with `runner::main!(YourModel);`",
            _ => "has several binaries; choose one with the param `bin`",
        };
        Err(BuildError::Crate(format!("{} {problem}", self.folder.display())))
    }
}

/// Cleans the local packages if the last build was of another folder, or with another library.
///
/// Cargo tells versions of a local package apart only by their files' modification times.
/// Given a second checkout of a crate, it could otherwise keep the first checkout's binary.
fn clean_if_checkout_changed(cargo: &Cargo, packages: Vec<Package>) -> Result<(), BuildError> {
    let fingerprint = source::worker_fingerprint();
    let stamp_path = cargo.target_folder().join(STAMP_FILE);
    let old_stamp = fs::read_to_string(&stamp_path).unwrap_or_default();
    let new_stamp = format!("{fingerprint}\n{}", cargo.package.display());
    if old_stamp == new_stamp {
        return Ok(());
    }

    let mut stale_packages = packages;
    stale_packages.retain(|package| package.source.is_none());
    let is_same_library = old_stamp.lines().next() == Some(&fingerprint);
    if is_same_library {
        stale_packages.retain(|package| !is_library(package));
    }
    cargo.clean(&stale_packages)?;

    fs::create_dir_all(cargo.target_folder())?;
    fs::write(stamp_path, new_stamp)?;
    Ok(())
}

fn is_library(package: &Package) -> bool {
    package.manifest_path.parent().is_some_and(|folder| folder.ends_with(library::FOLDER))
}

/// Gives the path of the copy, whose name is a hash of its content.
fn copy_to_cache(binary: &Path, cache: &Cache, flavour: Flavour) -> Result<PathBuf, BuildError> {
    let (prefix, max_idle_time) = match flavour {
        Flavour::Virtual(_) => (PREDICTION_PREFIX, MAX_PREDICTION_IDLE_TIME),
        Flavour::Cpu | Flavour::Cuda => (BINARY_PREFIX, MAX_IDLE_TIME),
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(binary)?);
    let copy = cache.path(&format!("{prefix}{:016x}", hasher.finish()));
    cache.prune(prefix, &copy, max_idle_time);
    if !copy.exists() {
        atomic_file::copy(binary, &copy)?;
    }
    Ok(copy)
}
