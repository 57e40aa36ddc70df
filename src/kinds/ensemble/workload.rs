//! Steps an ensemble's members in turn, and swaps out the least recently used to make room.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::params::{LoadableMember, Params};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::kinds::kind::Workload;
use crate::meter::preparation;
use crate::model::{Context, Footprint, HostCache, limits};
use crate::recorder::{Failure, Recorder};

/// How many steps' swap times are kept.
const KEPT_STEPS: usize = 64;
/// A median needs this many samples to have a 95% confidence interval.
const ENOUGH_SAMPLES: usize = 6;

pub struct EnsembleWorkload {
    params: Rc<Params>,
    /// One for each member, in the same order.
    slots: Vec<Slot>,
    /// The weights of all the members together.
    footprint: Footprint,
    /// How many times a member has been used.
    uses: u64,
    steps: usize,
    /// A ring buffer of the seconds that the latest steps spent on swapping.
    swap_seconds: [f64; KEPT_STEPS],
}

/// The state of one member.
struct Slot {
    cx: Context,
    /// Absent while the member is swapped out.
    workload: Option<Box<dyn Workload>>,
    /// The ensemble's count of `uses` when this member was last used.
    last_used: u64,
}

impl EnsembleWorkload {
    /// Loads each member once, so that no step has to convert weights.
    pub fn load(params: &Rc<Params>, cx: &Context, out: &mut Recorder) -> Result<Self, Failure> {
        let mut slots = Vec::with_capacity(params.members.len());
        for LoadableMember { member, .. } in &params.members {
            let host_cache =
                if params.needs_swapping() { Some(HostCache::default()) } else { None };
            let member_cx = Context {
                precision: member.precision,
                batch_size: member.batch_size as usize,
                host_cache,
                ..cx.clone()
            };
            slots.push(Slot { cx: member_cx, workload: None, last_used: 0 });
        }
        let mut ensemble = Self {
            params: params.clone(),
            slots,
            footprint: Footprint::default(),
            uses: 0,
            steps: 0,
            swap_seconds: [0.0; KEPT_STEPS],
        };
        for (index, LoadableMember { member, later_copies, .. }) in
            params.members.iter().enumerate()
        {
            if let Some(footprint) = ensemble.make_resident(index, out)?.footprint() {
                ensemble.add_to_footprint(&member.definition.model, &footprint);
                if !params.needs_swapping() {
                    limits::expect_on_device(footprint.bytes.saturating_mul(*later_copies), cx);
                }
            }
        }
        Ok(ensemble)
    }

    fn add_to_footprint(&mut self, model: &str, member: &Footprint) {
        let total = &mut self.footprint;
        total.parameters += member.parameters;
        total.bytes += member.bytes;
        total.quantized += member.quantized;
        total.unquantized.extend(member.unquantized.iter().map(|name| format!("{model}.{name}")));
    }

    /// Gives a member's workload, after loading it if it is swapped out.
    fn make_resident(
        &mut self,
        index: usize,
        out: &mut Recorder,
    ) -> Result<&mut Box<dyn Workload>, Failure> {
        let workload = match self.slots[index].workload.take() {
            Some(workload) => workload,
            None => {
                self.make_room();
                let load = &self.params.members[index].load;
                load(&self.slots[index].cx, out)?
            }
        };
        self.uses += 1;
        let slot = &mut self.slots[index];
        slot.last_used = self.uses;
        Ok(slot.workload.insert(workload))
    }

    /// Drops the least recently used member, if `max_resident` members are loaded.
    fn make_room(&mut self) {
        let resident_count = self.slots.iter().filter(|slot| slot.workload.is_some()).count();
        if resident_count < self.params.max_resident {
            return;
        }
        let resident = self.slots.iter_mut().filter(|slot| slot.workload.is_some());
        if let Some(least_recently_used) = resident.min_by_key(|slot| slot.last_used) {
            least_recently_used.workload = None;
        }
    }

    /// Makes a member resident, and gives the time that this took. Drawing its inputs is left out.
    fn timed_swap(&mut self, index: usize, out: &mut Recorder) -> Result<Duration, Failure> {
        // The previous member's work may still be running on the device.
        out.device().synchronize()?;
        let start = Instant::now();
        let preparation_before = preparation::time_spent();
        self.make_resident(index, out)?;
        out.device().synchronize()?;
        let elapsed = start.elapsed();
        Ok(elapsed.saturating_sub(preparation::time_spent() - preparation_before))
    }
}

impl Workload for EnsembleWorkload {
    fn footprint(&self) -> Option<Footprint> {
        if self.footprint.parameters == 0 {
            return None;
        }
        Some(self.footprint.clone())
    }

    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure> {
        let mut swap_time = Duration::ZERO;
        for index in 0..self.slots.len() {
            if self.params.needs_swapping() {
                swap_time += self.timed_swap(index, out)?;
            }
            self.make_resident(index, out)?.step(out)?;
        }
        self.swap_seconds[self.steps % KEPT_STEPS] = swap_time.as_secs_f64();
        self.steps += 1;
        Ok(())
    }

    /// Reports `swap_time`.
    fn finish(&mut self, out: &mut Recorder) {
        if !self.params.needs_swapping() || out.is_virtual() {
            return;
        }
        let kept = &self.swap_seconds[..self.steps.min(KEPT_STEPS)];
        let Some(times) = Sorted::new(kept.iter().copied()) else {
            return;
        };
        let source = Source::new(
            Method::Timed,
            "dropping members and copying others from the host, in one step",
        );
        out.figure(|| Measurement {
            interval: Some(times.interval(0.5)),
            few_samples: times.count() < ENOUGH_SAMPLES,
            ..Metric::SwapTime.measured(times.median(), source)
        });
    }
}
