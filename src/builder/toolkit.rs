//! The virtual GPU's toolkit in the cache, and the environment that points programs at it.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::cache::{Cache, MAX_IDLE_TIME};
use super::error::BuildError;
use crate::domain::preset::PRESETS;
use crate::domain::target::Target;
use crate::virtual_gpu::settings::{self, CardSettings};
use crate::virtual_gpu::toolkit;

/// The variables through which a build could find a real CUDA toolkit.
const REAL_TOOLKIT_VARIABLES: [&str; 4] =
    ["CUDA_HOME", "CUDA_PATH", "CUDA_TOOLKIT_ROOT_DIR", "NVCC_CCBIN"];

/// The start of the name of each version's toolkit in the cache.
const FOLDER_PREFIX: &str = "toolkit-";

pub struct Toolkit {
    folder: PathBuf,
    /// A link to `folder`, whose path is the same in every version of `runner`.
    /// Builds use it, because cargo rebuilds candle whenever the toolkit's path changes.
    stable_link: PathBuf,
}

/// The virtual card that stands for a target.
/// If the target names no preset, the card has the first preset's architecture.
pub fn card_of(target: Option<&Target>) -> CardSettings {
    let preset = target.and_then(Target::preset).unwrap_or(&PRESETS[0]);
    let is_named = target.is_some_and(|target| target.gpu.is_some());
    let capability = target.and_then(|target| target.compute_capability);
    let capability = capability.unwrap_or(preset.compute_capability);
    CardSettings {
        memory: target.map_or(preset.usable, |target| target.usable),
        overhead: target.map_or(preset.overhead, |target| target.overhead),
        multiprocessors: preset.multiprocessors,
        compute_capability: (capability.major, capability.minor),
        name: format!("virtual {}", if is_named { preset.title } else { "GPU" }),
    }
}

impl Toolkit {
    /// Unpacks the toolkit into the cache, unless this version of it is there.
    pub fn prepare(cache: &Cache) -> Result<Self, BuildError> {
        let name = format!("{FOLDER_PREFIX}{}", toolkit::fingerprint());
        let folder = cache.path(&name);
        if !folder.exists() {
            unpack_atomically(cache, &folder)?;
        }
        cache.prune(FOLDER_PREFIX, &folder, MAX_IDLE_TIME);
        let stable_link = cache.path("toolkit");
        if !fs::read_link(&stable_link).is_ok_and(|current| current == Path::new(&name)) {
            replace_link(cache, &stable_link, &name)?;
        }
        Ok(Self { folder, stable_link })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes a cargo build use this toolkit, and write to `target_folder`.
    /// No real build may use that folder, since it would reuse this toolkit's empty kernels.
    pub fn set_up_build(&self, command: &mut Command, target_folder: &Path) {
        for variable in REAL_TOOLKIT_VARIABLES {
            command.env_remove(variable);
        }
        command
            .env("CUDA_ROOT", &self.stable_link)
            .env("NVCC", self.stable_link.join(toolkit::NVCC))
            .env("CUDARC_CUDA_VERSION", "13000")
            .env("CUDA_COMPUTE_CAP", "86")
            .env("CARGO_TARGET_DIR", target_folder)
            .env("CARGO_BUILD_BUILD_DIR", target_folder);
    }

    /// The environment variables under which a program sees these cards, and no real one.
    pub fn environment(&self, cards: &[CardSettings]) -> Vec<(OsString, OsString)> {
        let mut library_path = self.folder.join(toolkit::LIBRARY_FOLDER).into_os_string();
        let inherited_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        if !inherited_path.is_empty() {
            library_path.push(":");
            library_path.push(inherited_path);
        }
        let descriptions: Vec<String> = cards.iter().map(ToString::to_string).collect();
        let ordinals: Vec<String> = (0..cards.len()).map(|ordinal| ordinal.to_string()).collect();
        vec![
            ("LD_LIBRARY_PATH".into(), library_path),
            (settings::TOOLKIT.into(), self.folder.clone().into()),
            (settings::CARDS.into(), descriptions.join(";").into()),
            ("CUDA_VISIBLE_DEVICES".into(), ordinals.join(",").into()),
        ]
    }
}

/// Unpacks the toolkit so that other processes see all of `folder` or none of it.
fn unpack_atomically(cache: &Cache, folder: &Path) -> io::Result<()> {
    let scratch = cache.scratch()?;
    toolkit::unpack(scratch.path())?;
    let result = fs::rename(scratch.path(), folder);
    // The rename fails if another process has just unpacked the same files, which is fine.
    if folder.exists() { Ok(()) } else { result }
}

/// Points `link` at `destination`, with no moment at which the link is missing.
fn replace_link(cache: &Cache, link: &Path, destination: &str) -> io::Result<()> {
    let scratch = cache.scratch()?;
    let new_link = scratch.path().join("link");
    symlink(destination, &new_link)?;
    fs::rename(new_link, link)
}
