//! Memory over the phases of one training step.

use crate::domain::record::Stage;

/// The phases of a training step, in order.
#[derive(Clone, Copy)]
pub enum StepPhase {
    Forward,
    Backward,
    Update,
}

#[derive(Clone, Copy)]
struct PhaseMemory {
    /// The most bytes that were live during the phase.
    peak: u64,
    /// The bytes that were live when it ended.
    end: u64,
}

/// It is filled while the heap is counted, so it holds no allocation.
pub struct Timeline {
    live_at_start: u64,
    forward: Option<PhaseMemory>,
    backward: Option<PhaseMemory>,
    update: Option<PhaseMemory>,
}

impl Timeline {
    pub fn new(live_at_start: u64) -> Self {
        Self { live_at_start, forward: None, backward: None, update: None }
    }

    /// With gradient accumulation a phase comes several times. Its highest peak and its last end
    /// are kept.
    pub fn record(&mut self, phase: StepPhase, peak: u64, end: u64) {
        let memory = match phase {
            StepPhase::Forward => &mut self.forward,
            StepPhase::Backward => &mut self.backward,
            StepPhase::Update => &mut self.update,
        };
        let earlier_peak = memory.map_or(0, |earlier| earlier.peak);
        *memory = Some(PhaseMemory { peak: peak.max(earlier_peak), end });
    }

    /// The bytes that the backward pass left live, if the step had one.
    pub fn gradient_bytes(&self) -> Option<u64> {
        Some(self.backward?.end.saturating_sub(self.live_at_start))
    }

    pub fn stages(&self) -> Vec<Stage> {
        let start = PhaseMemory { peak: self.live_at_start, end: self.live_at_start };
        let phases = [
            ("start", Some(start)),
            ("forward", self.forward),
            ("backward", self.backward),
            ("update", self.update),
        ];
        let mut stages = Vec::new();
        for (name, memory) in phases {
            if let Some(PhaseMemory { peak, end }) = memory {
                stages.push(Stage { name: name.into(), peak, end });
            }
        }
        stages
    }
}
