//! Runs one case of two experiments in turns, so that a drifting machine treats both alike.

use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::halt::Halt;
use super::lane::{Lane, next_depth};
use super::record;
use super::transcript::Transcript;
use crate::domain::record::Record;

/// One thing for each side of a comparison.
#[derive(Clone, Copy)]
pub struct Pair<T> {
    pub base: T,
    pub new: T,
}

/// The median step time of each process so far, and how long all of them took.
pub struct PairedTimes<'a> {
    pub base: &'a [f64],
    pub new: &'a [f64],
    pub elapsed: Duration,
}

/// The processes that one side has run so far.
struct Side<'a> {
    assignment: Assignment<'a>,
    transcripts: Vec<Transcript>,
    medians: Vec<f64>,
}

impl<'a> Side<'a> {
    fn new(assignment: Assignment<'a>) -> Self {
        Self { assignment, transcripts: Vec::new(), medians: Vec::new() }
    }

    /// False once a process has failed, or has given no time because it only counts.
    fn is_timed(&self) -> bool {
        self.medians.len() == self.transcripts.len()
    }

    fn has_all_repeats(&self) -> bool {
        self.transcripts.len() as u64 >= self.assignment.measure.repeats
    }

    fn run_process(&mut self, lane: &Lane) -> Result<(), Halt> {
        let transcript = lane.run_process(self.assignment, next_depth(&self.transcripts))?;
        if transcript.succeeded()
            && let Some(repeat) = &transcript.repeat
        {
            self.medians.push(repeat.median);
        }
        self.transcripts.push(transcript);
        Ok(())
    }

    /// Runs the repeats that are left because the other side failed, and gives the record.
    fn finish(mut self, lane: &Lane) -> Result<Record, Halt> {
        while self.is_timed() && !self.has_all_repeats() {
            self.run_process(lane)?;
        }
        Ok(record::assemble(self.assignment, lane.machine.clone(), self.transcripts))
    }
}

/// Takes pairs of processes until each side has its `repeats` and `should_stop` agrees.
pub fn run_in_turns(
    lane: &Lane,
    sides: Pair<Assignment>,
    should_stop: impl Fn(&PairedTimes) -> bool,
) -> Result<Pair<Record>, Halt> {
    let start = Instant::now();
    let mut base = Side::new(sides.base);
    let mut new = Side::new(sides.new);
    // Whoever goes second finds the caches warm, so the order alternates.
    let mut new_goes_first = true;
    loop {
        if new_goes_first {
            new.run_process(lane)?;
            base.run_process(lane)?;
        } else {
            base.run_process(lane)?;
            new.run_process(lane)?;
        }
        new_goes_first = !new_goes_first;

        if !base.is_timed() || !new.is_timed() {
            break;
        }
        let times =
            PairedTimes { base: &base.medians, new: &new.medians, elapsed: start.elapsed() };
        if base.has_all_repeats() && new.has_all_repeats() && should_stop(&times) {
            break;
        }
    }
    Ok(Pair { base: base.finish(lane)?, new: new.finish(lane)? })
}
