//! Runs cargo in one of the cache's target folders.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_metadata::{Metadata, MetadataCommand, Package};
use serde::Deserialize;

use super::cache::Cache;
use super::error::BuildError;
use super::toolkit::Toolkit;
use super::tools;

/// The profile of builds for the virtual GPU. Nothing is computed there, so only the crates that
/// keep track of tensors are optimized. Debug assertions and overflow checks are off, as in a
/// release build.
///
/// `--explain` needs the lines of a model's code. In optimized code it also needs the names of the
/// functions that were inlined, which `limited` adds.
const VIRTUAL_GPU_PROFILE: &[&str] = &[
    "profile.dev.package.candle-core.opt-level=1",
    "profile.dev.package.candle-transformers.opt-level=1",
    "profile.dev.package.cudarc.opt-level=1",
    "profile.dev.package.runner.opt-level=1",
    "profile.dev.opt-level=0",
    "profile.dev.debug='line-tables-only'",
    "profile.dev.package.candle-core.debug=false",
    "profile.dev.package.candle-transformers.debug='limited'",
    "profile.dev.package.cudarc.debug=false",
    "profile.dev.package.runner.debug='limited'",
    "profile.dev.split-debuginfo='off'",
    "profile.dev.strip=false",
    "profile.dev.debug-assertions=false",
    "profile.dev.overflow-checks=false",
    "profile.dev.incremental=false",
];

/// The device that a worker is built for.
/// Each has its own target folder, in which all packages share one build of candle.
#[derive(Clone, Copy)]
pub enum Flavour<'a> {
    Cpu,
    Cuda,
    Virtual(&'a Toolkit),
}

impl Flavour<'_> {
    /// Its target folder's name in the cache.
    pub fn folder_name(self) -> &'static str {
        match self {
            Self::Cpu => "target-cpu",
            Self::Cuda => "target-cuda",
            Self::Virtual(_) => "target",
        }
    }
}

pub struct Cargo<'a> {
    pub cache: &'a Cache,
    pub flavour: Flavour<'a>,
    /// The folder that holds `Cargo.toml`.
    pub package: &'a Path,
    /// The target folder's lock. Cargo inherits it, so it stays locked if this process is killed first.
    pub lock: &'a File,
}

/// The one field that matters here of a line of cargo's `--message-format=json`.
#[derive(Deserialize)]
struct BuildMessage {
    executable: Option<PathBuf>,
}

impl Cargo<'_> {
    pub fn target_folder(&self) -> PathBuf {
        self.cache.path(self.flavour.folder_name())
    }

    /// Runs `cargo build`, and gives the paths of the executables.
    /// Without `shows_output`, cargo's output is shown only if it fails.
    pub fn build(
        &self,
        arguments: &[&str],
        features: &[String],
        shows_output: bool,
    ) -> Result<Vec<PathBuf>, BuildError> {
        let mut command = self.command("build")?;
        self.choose_profile(&mut command);
        enable_features(&mut command, features);
        command.args(arguments).arg("--message-format=json-render-diagnostics");
        if shows_output {
            command.stderr(Stdio::inherit());
        }

        let mut executables = Vec::new();
        for line in tools::run(&mut command)?.lines() {
            // Procedural macros may print lines that are not JSON.
            if let Ok(BuildMessage { executable: Some(path) }) = serde_json::from_str(line) {
                executables.push(path);
            }
        }
        Ok(executables)
    }

    /// The workspace's packages, and all of their dependencies.
    pub fn metadata(&self, features: &[String]) -> Result<Metadata, BuildError> {
        let mut command = self.command("metadata")?;
        // Without the filter, cargo would download the dependencies of every other platform.
        command.args(["--format-version=1", "--filter-platform=host-tuple"]);
        enable_features(&mut command, features);
        let output = tools::run(&mut command)?;
        MetadataCommand::parse(output).map_err(|error| BuildError::ToolFailed {
            program: "cargo metadata".into(),
            output: error.to_string(),
        })
    }

    /// Deletes what has been built of these packages.
    pub fn clean(&self, packages: &[Package]) -> Result<(), BuildError> {
        // With no package named, cargo would clean everything.
        if packages.is_empty() {
            return Ok(());
        }
        let mut command = self.command("clean")?;
        self.choose_profile(&mut command);
        for package in packages {
            command.arg(format!("--package={}", package.name));
        }
        tools::run(&mut command)?;
        Ok(())
    }

    fn command(&self, subcommand: &str) -> Result<Command, BuildError> {
        let mut command = tools::command("cargo");
        command.current_dir(self.package).arg(subcommand).stdin(self.lock.try_clone()?);
        let target_folder = self.target_folder();
        if let Flavour::Virtual(toolkit) = self.flavour {
            toolkit.set_up_build(&mut command, &target_folder);
        } else {
            command.env("CARGO_TARGET_DIR", &target_folder);
            command.env("CARGO_BUILD_BUILD_DIR", &target_folder);
        }
        Ok(command)
    }

    fn choose_profile(&self, command: &mut Command) {
        if let Flavour::Virtual(_) = self.flavour {
            for setting in VIRTUAL_GPU_PROFILE {
                command.args(["--config", setting]);
            }
        } else {
            command.arg("--release");
        }
    }
}

fn enable_features(command: &mut Command, features: &[String]) {
    for feature in features {
        command.arg(format!("--features={feature}"));
    }
}
