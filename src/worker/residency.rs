//! Resident memory after each step, and how fast it grows.

use crate::domain::record::Reading;
use crate::domain::stats::Sorted;

const CAPACITY: usize = 256;
/// With fewer readings, one allocation that happens once would pass for a leak.
pub const ENOUGH_READINGS: usize = 5;

/// Evenly spaced readings over all steps so far. When the buffer is full, every other reading is
/// dropped, so the buffer never grows.
pub struct Residency {
    readings: Vec<Reading>,
    steps: u64,
    /// The number of steps from one reading to the next.
    stride: u64,
}

impl Residency {
    pub fn new() -> Self {
        Self { readings: Vec::with_capacity(CAPACITY), steps: 0, stride: 1 }
    }

    /// Counts a step, and calls `read_live_bytes` if a reading is due. Call it after the warm-up, and after
    /// each later step. It never allocates.
    pub fn observe<E>(
        &mut self,
        read_live_bytes: impl FnOnce() -> Result<u64, E>,
    ) -> Result<(), E> {
        if self.readings.len() == CAPACITY {
            self.stride *= 2;
            self.readings.retain(|reading| reading.step.is_multiple_of(self.stride));
        }
        if self.steps.is_multiple_of(self.stride) {
            self.readings.push(Reading { step: self.steps, bytes: read_live_bytes()? });
        }
        self.steps += 1;
        Ok(())
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    /// Whether all readings are equal.
    pub fn is_flat(&self) -> bool {
        self.readings.windows(2).all(|pair| pair[0].bytes == pair[1].bytes)
    }

    /// Bytes per step: the median of the slopes between all pairs of readings (Theil and Sen).
    pub fn slope(&self) -> Option<f64> {
        if self.readings.len() < 2 {
            return None;
        }
        if self.is_flat() {
            return Some(0.0);
        }
        let mut slopes = Vec::new();
        for (index, later) in self.readings.iter().enumerate() {
            for earlier in &self.readings[..index] {
                let growth = later.bytes as f64 - earlier.bytes as f64;
                slopes.push(growth / (later.step - earlier.step) as f64);
            }
        }
        Some(Sorted::new(slopes)?.median())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe_steps(steps: u64, live: impl Fn(u64) -> u64) -> Residency {
        let mut residency = Residency::new();
        for step in 0..=steps {
            residency.observe(|| Ok::<_, ()>(live(step))).unwrap();
        }
        residency
    }

    #[test]
    fn a_long_soak_takes_no_more_room_and_still_spans_the_run() {
        let residency = observe_steps(3_000_000, |step| 1000 + 7 * step);
        assert_eq!(residency.readings.capacity(), CAPACITY);
        assert!(residency.readings.last().unwrap().step > 2_970_000);
        assert_eq!(residency.slope(), Some(7.0));
    }

    #[test]
    fn a_late_workspace_or_a_blip_is_no_leak_but_a_staircase_is() {
        assert_eq!(observe_steps(20, |step| if step > 1 { 1 << 24 } else { 0 }).slope(), Some(0.0));
        assert_eq!(
            observe_steps(20, |step| if step == 19 { 1 << 24 } else { 0 }).slope(),
            Some(0.0)
        );
        let staircase = observe_steps(200, |step| step / 10 * 1000);
        assert!((staircase.slope().unwrap() - 100.0).abs() < 5.0);
    }
}
