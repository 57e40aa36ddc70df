//! Where the cases run: on this machine's devices, or on a Slurm cluster.

use super::devices::{self, DeviceChoice, DeviceNeeds, Devices, PredictionNeeds};
use super::event::{Event, OnEvent};
use super::options::Options;
use super::side::{CheckedOutSpec, Sides};
use super::slurm;
use crate::builder::BuildObserver;
use crate::domain::case::DeviceKind;
use crate::error::Result;
use crate::executor::Launcher;

/// What the caller asks for.
pub enum BackendChoice {
    /// Measure on this machine.
    Local(DeviceChoice),
    /// Predict on the virtual GPU.
    VirtualGpu,
    /// Measure on a cluster's nodes, as a job array.
    Slurm(DeviceChoice),
}

/// A backend that was found to work.
pub enum Backend {
    Local(Devices),
    /// Nothing is known of the nodes until their results arrive.
    Slurm {
        device: DeviceKind,
    },
}

impl Backend {
    pub fn open(
        choice: &BackendChoice,
        specs: &Sides<CheckedOutSpec>,
        options: &Options,
        on_event: OnEvent,
    ) -> Result<Self> {
        let spec = &specs.new.file.spec;
        let devices = match choice {
            BackendChoice::Slurm(choice) => {
                let device = slurm::check_request(choice, &specs.new)?;
                return Ok(Self::Slurm { device });
            }
            BackendChoice::Local(choice) => {
                let needs = DeviceNeeds::of(specs.iter().map(|side| &side.file.spec));
                devices::choose(choice, needs)?
            }
            BackendChoice::VirtualGpu => {
                // Planning comes first, so that a mistake in a filter does not wait for the build.
                let plan = spec.plan(DeviceKind::Virtual, &options.filters)?;
                let observer = BuildObserver {
                    on_event: &mut |event| on_event(Event::Build(event)),
                    shows_cargo_output: options.shows_cargo_output,
                };
                let mut kinds = Vec::from_iter(plan.cases.iter().map(|case| &case.definition.kind));
                if let Some(base) = &specs.base {
                    kinds.extend(base.file.spec.experiment.models.iter().map(|model| &model.kind));
                }
                let mut needs = PredictionNeeds::of(kinds.into_iter().map(String::as_str));
                needs.debug_info = options.explains;
                devices::virtual_gpu(plan.experiment.target.as_ref(), needs, observer)?
            }
        };
        on_event(Event::DevicesChosen(&devices.fleet));
        Ok(Self::Local(devices))
    }

    /// The device of every case whose model is not pinned.
    pub fn device(&self) -> DeviceKind {
        match self {
            Self::Local(devices) => devices.fleet.device(),
            Self::Slurm { device } => *device,
        }
    }

    /// Whether a case on `device` may be able to run. On a cluster, its node has the last word.
    pub fn may_have(&self, device: DeviceKind) -> bool {
        match self {
            Self::Local(devices) => devices.fleet.has(device),
            Self::Slurm { .. } => device != DeviceKind::Virtual,
        }
    }

    /// The name of the first device. Absent on a cluster, which chooses for each task.
    pub fn hardware(&self) -> Option<String> {
        match self {
            Self::Local(devices) => Some(devices.fleet.first_lane().machine.title()),
            Self::Slurm { .. } => None,
        }
    }

    /// What the report should say about the devices.
    pub fn warnings(&self) -> &[String] {
        match self {
            Self::Local(devices) => &devices.warnings,
            Self::Slurm { .. } => &[],
        }
    }

    /// How to start a worker on this machine.
    pub fn launcher(&self) -> Launcher {
        match self {
            Self::Local(devices) => devices.fleet.first_lane().launcher.clone(),
            Self::Slurm { .. } => Launcher::for_measuring(),
        }
    }
}
