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
        let own = self.lane_for(lane, assignment.case);
        let (outcome, reason) = match (own, &assignment.setup.failure) {
            (Some(lane), None) => return lane.run(assignment),
            (Some(_), Some(failure)) => failure.clone(),
            (None, _) => {
                let device = assignment.case.device;
                (
                    Outcome::Unsupported,
                    format!("the model is pinned to `{device}`, which this run does not have"),
                )
            }
        };
        Ok(Record::without_figures(outcome, Some(reason), own.unwrap_or(lane).machine.clone()))
    }

    pub fn has(&self, device: DeviceKind) -> bool {
        self.lanes.iter().chain(&self.for_pinned).any(|lane| lane.machine.device() == device)
    }

    /// Interleaves the two sides of a case, where they are on one device and not searches.
    pub fn run_pair(
        &self,
        lane: &Lane,
        [base, new]: [Assignment; 2],
        is_enough: impl Fn(&Pairs) -> bool,
    ) -> Result<[Record; 2], Halt> {
        let are_ready = [base, new].iter().all(|side| side.setup.failure.is_none());
        let take_turns =
            are_ready && base.case.device == new.case.device && new.case.batch_size.is_some();
        match self.lane_for(lane, new.case).filter(|_| take_turns) {
            Some(lane) => lane.run_pair([base, new], is_enough),
            None => Ok([self.run(lane, base)?, self.run(lane, new)?]),
        }
    }
}
