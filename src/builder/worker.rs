//! The prediction worker: this package's worker side, built with CUDA against the stand-in toolkit.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::cargo::{Cargo, Flavour};
use super::{BuildError, BuildEvent, BuildObserver, Cache, Product, Toolkit, source};
use crate::sys::atomic_file;

/// Where this version's worker is, once it has been built.
pub fn path(cache: &Cache) -> PathBuf {
    cache.path(&format!("worker-{}", source::fingerprint("")))
}

/// Builds the worker unless it is there. It appears by a rename, so one that exists is whole.
pub fn prepare(
    cache: &Cache,
    toolkit: &Toolkit,
    observer: BuildObserver,
) -> Result<PathBuf, BuildError> {
    let worker = path(cache);
    if worker.exists() {
        return Ok(worker);
    }
    let product = Product::PredictionWorker;
    let lock = cache.lock(|| (observer.on_event)(BuildEvent::Waiting(product)))?;
    if !worker.exists() {
        let package = cache.path("source");
        unpack_afresh(&package)?;
        let cargo =
            Cargo { cache, flavour: Flavour::Virtual(toolkit), package: &package, lock: &lock };
        (observer.on_event)(BuildEvent::Started {
            product,
            is_first_build: !cargo.target().exists(),
        });
        let arguments =
            ["--locked", "--bin=runner", "--no-default-features", "--features=built-in,cuda"];
        let built = cargo.build(&arguments.map(String::from), observer.shows_cargo_output)?.pop();
        let missing = || BuildError::Failed {
            program: "cargo".into(),
            output: "it named no executable".into(),
        };
        atomic_file::copy(&built.ok_or_else(missing)?, &worker)?;
        cache.prune("worker-");
    }
    Ok(worker)
}

/// All versions share one target folder, to share candle. New files make cargo rebuild ours.
fn unpack_afresh(package: &Path) -> Result<(), BuildError> {
    match fs::remove_dir_all(package) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => source::unpack("", package)?,
    }
    // Or cargo would take it for a stray member of any workspace above the cache.
    Ok(File::options()
        .append(true)
        .open(package.join("Cargo.toml"))?
        .write_all(b"\n[workspace]\n")?)
}
