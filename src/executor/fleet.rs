//! The lanes of one run, and which of them a case belongs on.

use super::{Assignment, Halt, Lane, Pairs};
use crate::domain::case::{Case, DeviceKind};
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

    /// The lane whose turn it is, unless the case asks for another device.
    fn lane_for<'a>(&'a self, lane: &'a Lane, case: &Case) -> Option<&'a Lane> {
        [lane].into_iter().chain(&self.for_pinned).find(|lane| lane.machine.device() == case.device)
    }

    pub fn run(&self, lane: &Lane, assignment: Assignment) -> Result<Record, Halt> {
        match self.lane_for(lane, assignment.case) {
            Some(lane) => lane.run(assignment),
            None => {
                let reason = format!(
                    "the model is pinned to `{}`, which this run does not have",
                    assignment.case.device
                );
                Ok(Record::without_figures(
                    Outcome::Unsupported,
                    Some(reason),
                    lane.machine.clone(),
                ))
            }
        }
    }

    /// Interleaves the two sides of a case, where they are on one device and not searches.
    pub fn run_pair(
        &self,
        lane: &Lane,
        [base, new]: [Assignment; 2],
        is_enough: impl Fn(&Pairs) -> bool,
    ) -> Result<[Record; 2], Halt> {
        match self
            .lane_for(lane, new.case)
            .filter(|_| base.case.device == new.case.device && new.case.batch_size.is_some())
        {
            Some(lane) => lane.run_pair([base, new], is_enough),
            None => Ok([self.run(lane, base)?, self.run(lane, new)?]),
        }
    }
}
