//! The spec argument, and the flags that change what it plans.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::domain::case::DeviceKind;
use crate::kinds::Registry;
use crate::spec::{Plan, Spec, source};

#[derive(clap::Args)]
pub struct SpecArguments {
    /// The experiment's TOML file
    pub spec: PathBuf,
    /// Keep only the cases with this model, precision, mode, batch_size, device or param.
    /// Repeats of one key are alternatives; different keys must all hold
    #[arg(long, value_name = "KEY=VALUE")]
    pub only: Vec<String>,
    /// Override a param of a model
    #[arg(long, value_name = "MODEL.PARAM=VALUE")]
    pub set: Vec<String>,
}

pub struct SpecFile {
    pub text: String,
    pub spec: Spec,
}

impl SpecFile {
    pub fn load(path: &Path, overrides: &[String]) -> Result<Self, Failure> {
        Self::load_as(path, &path.display().to_string(), overrides)
    }

    /// `shown` is what errors call the file.
    pub fn load_as(path: &Path, shown: &str, overrides: &[String]) -> Result<Self, Failure> {
        let text = source::read(path)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        match Spec::parse(&text, &name, &Registry::built_in().catalog(), overrides) {
            Ok(spec) => Ok(Self { text, spec }),
            Err(error) if error.span.is_none() => Err(error.into()),
            Err(error) => Err(Failure::InSpec { error, path: shown.into(), text }),
        }
    }

    pub fn plan(&self, device: DeviceKind, filters: &[String]) -> Result<Plan, Failure> {
        Ok(self.spec.plan(device, filters)?)
    }
}
