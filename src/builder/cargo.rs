//! Runs cargo in one of the cache's target folders.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{BuildError, Cache, Toolkit, finish, tool};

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

/// What a worker is built for. Each has a target folder, in which all packages share one candle.
#[derive(Clone, Copy)]
pub enum Flavour<'a> {
    Cpu,
    Cuda,
    Virtual(&'a Toolkit),
}

pub struct Cargo<'a> {
    pub cache: &'a Cache,
    pub flavour: Flavour<'a>,
    pub package: &'a Path,
    /// The cache's lock. If this process is killed, cargo keeps it until it too has ended.
    pub lock: &'a File,
}

impl Cargo<'_> {
    pub fn target(&self) -> PathBuf {
        self.cache.path(match self.flavour {
            Flavour::Cpu => "target-cpu",
            Flavour::Cuda => "target-cuda",
            Flavour::Virtual(_) => "target",
        })
    }

    /// A subcommand that knows no profile.
    pub fn command(&self, name: &str) -> Result<Command, BuildError> {
        let mut cargo = tool("cargo");
        cargo.current_dir(self.package).arg(name).stdin(self.lock.try_clone()?);
        match self.flavour {
            Flavour::Virtual(toolkit) => toolkit.set_up_build(&mut cargo, &self.target()),
            _ => {
                _ = cargo
                    .env("CARGO_TARGET_DIR", self.target())
                    .env("CARGO_BUILD_BUILD_DIR", self.target())
            }
        }
        Ok(cargo)
    }

    pub fn in_profile(&self, name: &str) -> Result<Command, BuildError> {
        let mut cargo = self.command(name)?;
        match self.flavour {
            Flavour::Virtual(_) => {
                cargo.args(PROFILE.iter().flat_map(|setting| ["--config", setting]))
            }
            _ => cargo.arg("--release"),
        };
        Ok(cargo)
    }

    /// Gives the executables. Without `show_progress`, cargo's output shows only if it fails.
    pub fn build(
        &self,
        arguments: &[String],
        show_progress: bool,
    ) -> Result<Vec<PathBuf>, BuildError> {
        let mut cargo = self.in_profile("build")?;
        cargo.args(arguments).arg("--message-format=json-render-diagnostics");
        let messages =
            finish(cargo.stderr(if show_progress { Stdio::inherit() } else { Stdio::piped() }))?;
        let executable = |line| {
            Some(
                serde_json::from_slice::<serde_json::Value>(line).ok()?["executable"]
                    .as_str()?
                    .into(),
            )
        };
        Ok(messages.split(|&byte| byte == b'\n').filter_map(executable).collect())
    }
}
