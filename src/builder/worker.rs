//! The prediction worker: this package's worker side, built with CUDA against the stand-in toolkit.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::{BuildError, Cache, finish, source, tool};
use crate::virtual_gpu::Toolkit;

/// Nothing is computed, so only the code that keeps track of tensors is optimized, and the rest
/// builds quickly. Checks are as in release.
const PROFILE: [&str; 9] = [
    "profile.dev.package.candle-core.opt-level=1",
    "profile.dev.package.candle-transformers.opt-level=1",
    "profile.dev.package.cudarc.opt-level=1",
    "profile.dev.package.runner.opt-level=1",
    "profile.dev.opt-level=0",
    "profile.dev.debug=false",
    "profile.dev.debug-assertions=false",
    "profile.dev.overflow-checks=false",
    "profile.dev.incremental=false",
];

/// Where this version's worker is, once it has been built.
pub fn path(cache: &Cache) -> PathBuf {
    cache.path(&format!("worker-{}", source::fingerprint("")))
}

/// Builds the worker unless it is there. It appears by a rename, so one that exists is whole.
/// Without `tell`, cargo's output shows only if it fails.
pub fn prepare(
    cache: &Cache,
    toolkit: &Toolkit,
    tell: Option<fn(&str)>,
) -> Result<PathBuf, BuildError> {
    let worker = path(cache);
    if worker.exists() {
        return Ok(worker);
    }
    let say = |text| tell.into_iter().for_each(|tell| tell(text));
    let lock = cache
        .lock(|| say("Waiting for another runner, which is building the prediction worker"))?;
    if !worker.exists() {
        say("Building the prediction worker. This takes a few minutes, the first time only");
        let package = cache.path("source");
        unpack_afresh(&package)?;
        let built = build(&package, &cache.path("target"), toolkit, &lock, tell.is_some())?;
        let scratch = cache.scratch()?;
        let copy = scratch.path().join("worker");
        fs::copy(built, &copy)?;
        File::open(&copy)?.sync_all()?;
        fs::rename(copy, &worker)?;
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

fn build(
    package: &Path,
    target: &Path,
    toolkit: &Toolkit,
    lock: &File,
    show_progress: bool,
) -> Result<PathBuf, BuildError> {
    let mut cargo = tool("cargo");
    toolkit.set_up_build(&mut cargo, target);
    cargo.current_dir(package).args([
        "build",
        "--locked",
        "--bin=runner",
        "--no-default-features",
        "--features=built-in,cuda",
    ]);
    cargo
        .arg("--message-format=json-render-diagnostics")
        .args(PROFILE.iter().flat_map(|setting| ["--config", setting]));
    // If this process is killed, cargo keeps the lock until it too has ended.
    cargo.stdin(lock.try_clone()?).stderr(if show_progress {
        Stdio::inherit()
    } else {
        Stdio::piped()
    });
    let messages = finish(&mut cargo)?;
    let executable = |line| {
        Some(serde_json::from_slice::<serde_json::Value>(line).ok()?["executable"].as_str()?.into())
    };
    let missing =
        || BuildError::Failed { program: "cargo".into(), output: "it named no executable".into() };
    messages.rsplit(|&byte| byte == b'\n').find_map(executable).ok_or_else(missing)
}
