//! The folder that takes the place of a CUDA installation, and the environment that points at it.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BuildError, Cache, library_of_versions, shared_library, source};
use crate::domain::preset::{self, PRESETS};
use crate::domain::target::Target;
use crate::virtual_gpu::settings::{self, CardSettings};

const SOURCE_FOLDER: &str = "src/virtual_gpu/";
/// A program built with the stand-in nvcc asks for this name, so it cannot start on a real driver,
/// where its empty kernels would give wrong answers.
const DRIVER: &str = "librunner_virtual_gpu.so";
const LINKED_NAMES: [&str; 6] = ["cuda", "cudart", "cublas", "cublasLt", "curand", "nvrtc"];
/// What a program built with the real nvcc loads beside `libcuda.so.1`. Each is also the version of
/// its symbols, which the loader checks for.
const VERSIONED_NAMES: [&str; 9] = [
    "libcudart.so.12",
    "libcudart.so.13",
    "libcublas.so.12",
    "libcublas.so.13",
    "libcublasLt.so.12",
    "libcublasLt.so.13",
    "libcurand.so.10",
    "libnvrtc.so.12",
    "libnvrtc.so.13",
];

pub struct Toolkit {
    folder: PathBuf,
    /// A link to `folder` whose path is the same in every version, since cargo builds candle again
    /// whenever the toolkit's path changes.
    steady_path: PathBuf,
}

/// The card that stands for a target. Without a preset it has the first preset's architecture.
pub fn card_of(target: Option<&Target>) -> CardSettings {
    let named = target.and_then(|target| preset::find(target.gpu.as_deref()?));
    let preset = named.unwrap_or(&PRESETS[0]);
    CardSettings {
        memory: target.map_or(preset.memory, |target| target.memory),
        overhead: target.map_or(preset.overhead, |target| target.overhead),
        multiprocessors: preset.multiprocessors,
        compute_capability: preset.compute_capability,
        name: format!("virtual {}", named.map_or("GPU", |preset| preset.title)),
    }
}

impl Toolkit {
    /// Builds the toolkit if this version's is not in the cache yet, which takes a second or two.
    pub fn prepare(cache: &Cache) -> Result<Self, BuildError> {
        let name = format!("toolkit-{}", source::fingerprint(SOURCE_FOLDER));
        let toolkit = Self { folder: cache.path(&name), steady_path: cache.path("toolkit") };
        if !toolkit.folder.exists() {
            let scratch = cache.scratch()?;
            build(scratch.path())?;
            // Another process may have been quicker, and its result is as good.
            if let Err(error) = fs::rename(scratch.path(), &toolkit.folder)
                && !toolkit.folder.exists()
            {
                return Err(error.into());
            }
        }
        if fs::read_link(&toolkit.steady_path).ok().as_deref() != Some(Path::new(&name)) {
            let scratch = cache.scratch()?;
            symlink(&name, scratch.path().join("link"))?;
            fs::rename(scratch.path().join("link"), &toolkit.steady_path)?;
        }
        Ok(toolkit)
    }

    /// Makes a cargo build use this toolkit. Its empty kernels would survive into a later real build
    /// in the same target folder, so `target` must be one that no real build uses.
    pub fn set_up_build(&self, command: &mut Command, target: &Path) {
        for real_toolkit in ["CUDA_HOME", "CUDA_PATH", "CUDA_TOOLKIT_ROOT_DIR", "NVCC_CCBIN"] {
            command.env_remove(real_toolkit);
        }
        command
            .env("CUDA_ROOT", &self.steady_path)
            .env("NVCC", self.steady_path.join("nvcc"))
            .env("CUDARC_CUDA_VERSION", "13000")
            .env("CUDA_COMPUTE_CAP", "86")
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_BUILD_BUILD_DIR", target);
    }

    /// The variables under which a program sees these cards, and no real one.
    pub fn environment(&self, cards: &[CardSettings]) -> Vec<(OsString, OsString)> {
        let mut libraries = self.folder.join("lib").into_os_string();
        if let Some(others) =
            std::env::var_os("LD_LIBRARY_PATH").filter(|others| !others.is_empty())
        {
            libraries.extend([":".into(), others]);
        }
        let described: Vec<_> = cards.iter().map(ToString::to_string).collect();
        let ordinals: Vec<_> = (0..cards.len()).map(|ordinal| ordinal.to_string()).collect();
        vec![
            ("LD_LIBRARY_PATH".into(), libraries),
            (settings::CARDS.into(), described.join(";").into()),
            ("CUDA_VISIBLE_DEVICES".into(), ordinals.join(",").into()),
        ]
    }
}

fn build(folder: &Path) -> Result<(), BuildError> {
    let (sources, lib) = (folder.join(SOURCE_FOLDER), folder.join("lib"));
    source::unpack(SOURCE_FOLDER, folder)?;
    fs::rename(sources.join("nvcc"), folder.join("nvcc"))?;
    fs::set_permissions(folder.join("nvcc"), Permissions::from_mode(0o755))?;
    fs::create_dir(&lib)?;
    shared_library(&sources.join("driver/lib.rs"), &lib.join(DRIVER))?;
    for name in
        LINKED_NAMES.map(|name| format!("lib{name}.so")).iter().chain([&"libcuda.so.1".into()])
    {
        symlink(DRIVER, lib.join(name))?;
    }
    library_of_versions(&VERSIONED_NAMES, &lib.join("libversions.so"))?;
    VERSIONED_NAMES.iter().try_for_each(|name| symlink("libversions.so", lib.join(name)))?;
    Ok(())
}
