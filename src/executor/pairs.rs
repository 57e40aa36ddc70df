//! Runs one case of two experiments in turns, so that a drifting machine treats both alike.

use std::time::{Duration, Instant};

use super::transcript::Transcript;
use super::{Assignment, Halt, Lane, depth_after, record};
use crate::domain::record::Record;

/// The processes so far: each side's median step times, and the time that they took.
pub struct Pairs<'a> {
    pub base: &'a [f64],
    pub new: &'a [f64],
    pub elapsed: Duration,
}

struct Contender<'a> {
    assignment: Assignment<'a>,
    transcripts: Vec<Transcript>,
    medians: Vec<f64>,
}

impl Contender<'_> {
    /// Whether every process so far has given a time.
    fn is_timed(&self) -> bool {
        self.medians.len() == self.transcripts.len()
    }

    fn go(&mut self, lane: &Lane) -> Result<(), Halt> {
        let transcript = lane.attempt(self.assignment, depth_after(&self.transcripts))?;
        self.medians.extend(
            transcript
                .repeat
                .as_ref()
                .filter(|_| transcript.went_well())
                .map(|repeat| repeat.median),
        );
        self.transcripts.push(transcript);
        Ok(())
    }
}

impl Lane {
    /// Takes pairs until each side has its `repeats` and `is_enough` agrees. Gives base, then new.
    pub fn run_pair(
        &self,
        sides: [Assignment; 2],
        is_enough: impl Fn(&Pairs) -> bool,
    ) -> Result<[Record; 2], Halt> {
        let start = Instant::now();
        let mut sides = sides.map(|assignment| Contender {
            assignment,
            transcripts: Vec::new(),
            medians: Vec::new(),
        });
        for pair in 1.. {
            // Whoever goes second finds the caches warm, so the order alternates.
            sides[pair % 2].go(self)?;
            sides[1 - pair % 2].go(self)?;
            let has_repeats =
                sides.iter().all(|side| pair as u64 >= side.assignment.measure.repeats);
            let pairs =
                Pairs { base: &sides[0].medians, new: &sides[1].medians, elapsed: start.elapsed() };
            if !sides.iter().all(Contender::is_timed) || (has_repeats && is_enough(&pairs)) {
                break;
            }
        }
        for side in &mut sides {
            while side.is_timed()
                && (side.transcripts.len() as u64) < side.assignment.measure.repeats
            {
                side.go(self)?;
            }
        }
        Ok(sides
            .map(|side| record::assemble(side.assignment, self.machine.clone(), side.transcripts)))
    }
}
