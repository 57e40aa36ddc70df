//! A valid spec, and the cases that it plans for a device.

use super::error::{Result, SpecError};
use super::grid::Grid;
use super::options;
use super::settings::SlurmSettings;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::domain::preset::Preset;
use crate::domain::selector::Selector;
use crate::domain::target::Target;

/// A spec that has passed every check. Its cases still depend on the device.
pub struct Spec {
    pub experiment: Experiment,
    pub slurm: SlurmSettings,
    /// One for each model, in the order of `experiment.models`.
    pub(super) grids: Vec<Grid>,
}

/// What a run on one device will do.
pub struct Plan {
    pub experiment: Experiment,
    pub cases: Vec<Case>,
    /// The `--only` arguments that chose the cases.
    pub filter: Selector,
}

impl Spec {
    /// The cases of a run on `device` that match `filters`, which are the `--only` arguments.
    /// It is an error if none is left.
    pub fn plan(&self, device: DeviceKind, filters: &[String]) -> Result<Plan> {
        let mut plan = self.whole_plan(device);
        if plan.cases.is_empty() {
            return Err(SpecError::new(
                format!("the spec has no case for the device `{device}`"),
                "`exclude` removes them all",
            ));
        }
        plan.filter = options::filter(filters, plan.cases.iter())?;
        plan.cases.retain(|case| plan.filter.matches(case));
        Ok(plan)
    }

    /// Every case of a run on `device`. There may be none.
    pub fn whole_plan(&self, device: DeviceKind) -> Plan {
        let cases = self.cases(device);
        let mut experiment = self.experiment.clone();
        for threshold in &mut experiment.thresholds {
            let selected = cases.iter().filter(|case| self.experiment.selects(threshold, case));
            threshold.planned = selected.count();
        }
        Plan { experiment, cases, filter: Selector::default() }
    }

    /// Makes the preset the target's card. The spec's own `safe` and `tight` limits stay.
    pub fn replace_card(&mut self, preset: &Preset) {
        let mut target = Target::of_preset(preset);
        if let Some(old_target) = &self.experiment.target {
            target.safe = old_target.safe;
            target.tight = old_target.tight;
        }
        self.experiment.target = Some(target);
    }

    /// Whether a model needs a GPU even in a run on the CPU.
    pub fn pins_a_gpu(&self) -> bool {
        let mut pinned_devices = self.grids.iter().filter_map(|grid| grid.axes.pinned_device);
        pinned_devices.any(|device| device != DeviceKind::Cpu)
    }

    pub(super) fn cases(&self, device: DeviceKind) -> Vec<Case> {
        self.grids.iter().flat_map(|grid| grid.cases(device)).collect()
    }
}
