//! The lanes of one run, and which of them a case belongs on.

use super::{Assignment, Halt, Lane};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::domain::measure::Measure;
use crate::domain::record::{Outcome, Record};

pub struct Fleet {
    /// At least one, and all of one kind of device. Each runs one case at a time.
    pub lanes: Vec<Lane>,
    /// For models that are pinned to the other kind of device, if this machine has it.
    pub for_pinned: Option<Lane>,
}

impl Fleet {
    pub fn device(&self) -> DeviceKind {
        self.lanes[0].machine.device()
    }

    /// Runs a case in the turn of `lane`, on the device that the case asks for.
    pub fn run(&self, lane: &Lane, experiment: &Experiment, case: &Case) -> Result<Record, Halt> {
        let default = Measure::default();
        let measure = experiment.model(case.model()).map_or(&default, |model| &model.measure);
        match [lane]
            .into_iter()
            .chain(&self.for_pinned)
            .find(|lane| lane.machine.device() == case.device)
        {
            Some(lane) => {
                lane.run(Assignment { case, measure, target: experiment.target.as_ref() })
            }
            None => {
                let reason = format!(
                    "the model is pinned to `{}`, which this run does not have",
                    case.device
                );
                Ok(Record::without_figures(
                    Outcome::Unsupported,
                    Some(reason),
                    lane.machine.clone(),
                ))
            }
        }
    }
}
