//! The prediction worker: this package's worker side, built with CUDA against the stand-in toolkit.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::cache::{Cache, MAX_IDLE_TIME};
use super::cargo::{Cargo, Flavour};
use super::error::BuildError;
use super::progress::{BuildEvent, BuildObserver, Product};
use super::source;
use super::toolkit::Toolkit;
use crate::sys::atomic_file;

/// The start of the name of each version's worker in the cache.
const BINARY_PREFIX: &str = "worker-";

/// Where a release's archive and its wheel put the worker, from the folder that holds `bin`.
const INSTALLED_FOLDER: &str = "libexec/runner";

/// This version's worker, if it was installed with this program or has been built.
pub fn find(cache: &Cache) -> Option<PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let installed = program.ancestors().nth(2).map(|prefix| prefix.join(INSTALLED_FOLDER));
    let folders = installed.into_iter().chain([cache.path("")]);
    folders.map(|folder| folder.join(file_name())).find(|worker| worker.exists())
}

fn file_name() -> String {
    format!("{BINARY_PREFIX}{}", source::worker_fingerprint())
}

/// Builds the worker unless there is one, and gives its path.
pub fn prepare(
    cache: &Cache,
    toolkit: &Toolkit,
    observer: BuildObserver,
) -> Result<PathBuf, BuildError> {
    let worker = match find(cache) {
        Some(worker) => worker,
        None => build(cache, toolkit, observer)?,
    };
    cache.prune(BINARY_PREFIX, &cache.path(&file_name()), MAX_IDLE_TIME);
    Ok(worker)
}

fn build(cache: &Cache, toolkit: &Toolkit, observer: BuildObserver) -> Result<PathBuf, BuildError> {
    let worker = cache.path(&file_name());
    let product = Product::PredictionWorker;
    let flavour = Flavour::Virtual(toolkit);
    let lock =
        cache.lock(flavour.folder_name(), || (observer.on_event)(BuildEvent::Waiting(product)))?;
    // Another process may have built it while this one waited for the lock.
    if worker.exists() {
        return Ok(worker);
    }

    let package = cache.path("source");
    unpack_package(&package)?;
    let cargo = Cargo { cache, flavour, package: &package, lock: &lock };
    let is_first_build = !cargo.target_folder().exists();
    (observer.on_event)(BuildEvent::Started { product, is_first_build });

    let arguments = ["--locked", "--bin=runner", "--no-default-features"];
    let features = ["built-in".to_owned(), "cuda".to_owned()];
    let executables = cargo.build(&arguments, &features, observer.shows_cargo_output)?;
    let Some(executable) = executables.last() else {
        let output = "it named no executable".into();
        return Err(BuildError::ToolFailed { program: "cargo".into(), output });
    };
    atomic_file::copy(executable, &worker)?;
    Ok(worker)
}

/// All versions of the worker share one target folder, so that candle is built once.
/// The unpacked files are newer than anything there, so cargo rebuilds this package.
fn unpack_package(package: &Path) -> io::Result<()> {
    source::unpack(package)?;
    // Without its own workspace, cargo would take the package for part of one above the cache.
    let mut manifest = File::options().append(true).open(package.join("Cargo.toml"))?;
    manifest.write_all(b"\n[workspace]\n")
}
