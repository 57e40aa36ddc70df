//! Shares the host's memory among predictions that run at the same time.
//!
//! Each gets an equal share. One that outgrows its share runs again, alone, with all that is free.
//! So a case's result does not depend on the number of cores, or on the cases beside it.

use std::sync::{PoisonError, RwLock};

use super::halt::Halt;
use super::transcript::{Ending, Transcript};
use crate::domain::record::OomCause;
use crate::domain::units::MIB;

/// With less than this for each lane, there are fewer lanes.
const MIN_BYTES_PER_LANE: u64 = 256 * MIB;
/// The part of a lane's memory that a heap may take. The rest is for what the heap's count leaves
/// out: the worker's code, the virtual driver's tables and the allocator's own overhead.
const HEAP_SHARE: f64 = 0.6;

pub struct HostBudget {
    lanes: usize,
    /// What each lane's heap may grow by. Absent if there is one lane, or nothing is known.
    share: Option<u64>,
    /// Held for reading by the workers that have a share, and for writing by one that runs alone.
    turn: RwLock<()>,
}

impl HostBudget {
    pub fn new(free_bytes: Option<u64>, cores: usize) -> Self {
        let mut budget = Self { lanes: cores, share: None, turn: RwLock::default() };
        if let Some(free_bytes) = free_bytes {
            budget.lanes = cores.min((free_bytes / MIN_BYTES_PER_LANE) as usize).max(1);
            if budget.lanes > 1 {
                budget.share = Some((free_bytes as f64 * HEAP_SHARE) as u64 / budget.lanes as u64);
            }
        }
        budget
    }

    /// How many predictions may run at once.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// Calls `run_worker` with a share of the memory, and if that was too little, with no limit.
    pub(super) fn run(
        &self,
        run_worker: impl Fn(Option<u64>) -> Result<Transcript, Halt>,
    ) -> Result<Transcript, Halt> {
        let shared_turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let transcript = run_worker(self.share)?;
        drop(shared_turn);
        let host_ran_out = matches!(
            transcript.ending,
            Ending::HeapExhausted { .. } | Ending::Answered { oom_cause: Some(OomCause::Host), .. }
        );
        if self.share.is_none() || !host_ran_out {
            return Ok(transcript);
        }
        let _sole_turn = self.turn.write().unwrap_or_else(PoisonError::into_inner);
        run_worker(None)
    }
}

#[cfg(test)]
mod tests {
    use std::process::ExitStatus;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;
    use crate::domain::units::GIB;
    use crate::executor::listener::Listener;

    #[test]
    fn little_memory_makes_for_few_lanes() {
        assert_eq!(HostBudget::new(Some(64 * GIB), 16).lanes(), 16);
        assert_eq!(HostBudget::new(Some(GIB), 16).lanes(), 4);
        assert_eq!(HostBudget::new(Some(MIB), 16).lanes(), 1);
        assert_eq!(HostBudget::new(None, 16).lanes(), 16);
    }

    #[test]
    fn workers_never_hold_more_than_is_free_and_a_large_one_still_finishes() {
        const FREE: u64 = 8 * GIB;
        let budget = HostBudget::new(Some(FREE), 4);
        let held = AtomicU64::new(0);
        let run_worker = |needed: u64, limit: Option<u64>| {
            let taken = needed.min(limit.unwrap_or(FREE));
            assert!(held.fetch_add(taken, SeqCst) + taken <= FREE);
            std::thread::sleep(Duration::from_millis(2));
            held.fetch_sub(taken, SeqCst);
            let mut transcript =
                Listener::default().finish(ExitStatus::default(), false, Duration::ZERO);
            if taken < needed {
                transcript.ending = Ending::HeapExhausted { needed };
            }
            Ok(transcript)
        };
        std::thread::scope(|scope| {
            for _ in 0..budget.lanes() {
                scope.spawn(|| {
                    for needed in [GIB, 8 * GIB, 9 * GIB, GIB, 5 * GIB] {
                        let ending = budget.run(|limit| run_worker(needed, limit)).unwrap().ending;
                        assert_eq!(matches!(ending, Ending::HeapExhausted { .. }), needed > FREE);
                    }
                });
            }
        });
    }
}
