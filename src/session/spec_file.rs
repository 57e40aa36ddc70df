//! A spec's text, and what it means.

use std::path::Path;

use crate::domain::case::DeviceKind;
use crate::error::{CommandError, Result};
use crate::kinds;
use crate::spec::{Plan, Spec, source};

pub struct SpecFile {
    pub text: String,
    pub spec: Spec,
}

/// The cases that a run on one device would have.
pub struct DevicePlan {
    pub device: DeviceKind,
    pub plan: Plan,
}

impl SpecFile {
    /// `overrides` are the `--set` arguments.
    pub fn load(path: &Path, overrides: &[String]) -> Result<Self> {
        Self::parse(source::read(path)?, path, &path.display().to_string(), overrides)
    }

    /// An experiment without a `name` is named after `path`. Errors call the file `shown_name`.
    pub(super) fn parse(
        text: String,
        path: &Path,
        shown_name: &str,
        overrides: &[String],
    ) -> Result<Self> {
        let default_name = path.file_stem().unwrap_or_default().to_string_lossy();
        match Spec::parse(&text, &default_name, kinds::catalog(), overrides) {
            Ok(spec) => Ok(Self { text, spec }),
            Err(error) => Err(CommandError::in_spec(error, shown_name, &text, overrides)),
        }
    }

    /// The plan of each device that has cases. If none has, this gives the first device's error.
    pub fn plans(&self, devices: &[DeviceKind], filters: &[String]) -> Result<Vec<DevicePlan>> {
        let mut plans = Vec::new();
        let mut first_error = None;
        for &device in devices {
            match self.spec.plan(device, filters) {
                Ok(plan) => plans.push(DevicePlan { device, plan }),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        match first_error {
            Some(error) if plans.is_empty() => Err(error.into()),
            _ => Ok(plans),
        }
    }
}
