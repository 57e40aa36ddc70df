//! Resident memory from step to step, in bounded room, and how fast it grows.

use crate::domain::record::Reading;
use crate::domain::stats::Sorted;

const CAPACITY: usize = 256;
/// With fewer readings, one allocation that happens once would pass for a leak.
pub const ENOUGH_READINGS: usize = 5;

/// Readings at even distances over all steps so far: when it is full, every other one goes.
pub struct Residency {
    readings: Vec<Reading>,
    steps: u64,
    stride: u64,
}

impl Residency {
    pub fn new() -> Self {
        Self { readings: Vec::with_capacity(CAPACITY), steps: 0, stride: 1 }
    }

    /// Call it before the first step that follows warm-up, and after each. It never allocates.
    pub fn observe<E>(&mut self, live: impl FnOnce() -> Result<u64, E>) -> Result<(), E> {
        if self.readings.len() == CAPACITY {
            self.stride *= 2;
            self.readings.retain(|reading| reading.step.is_multiple_of(self.stride));
        }
        if self.steps.is_multiple_of(self.stride) {
            self.readings.push(Reading { step: self.steps, bytes: live()? });
        }
        self.steps += 1;
        Ok(())
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    pub fn is_flat(&self) -> bool {
        self.readings.windows(2).all(|pair| pair[0].bytes == pair[1].bytes)
    }

    /// Bytes per step: the median of the slopes between all pairs of readings (Theil and Sen).
    pub fn slope(&self) -> Option<f64> {
        if self.is_flat() {
            return (self.readings.len() > 1).then_some(0.0);
        }
        let slope =
            |a: &Reading, b: &Reading| (b.bytes as f64 - a.bytes as f64) / (b.step - a.step) as f64;
        let pairs = self
            .readings
            .iter()
            .enumerate()
            .flat_map(|(index, b)| self.readings[..index].iter().map(move |a| slope(a, b)));
        Some(Sorted::new(pairs)?.median())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watch(steps: u64, live: impl Fn(u64) -> u64) -> Residency {
        let mut residency = Residency::new();
        (0..=steps).for_each(|step| residency.observe(|| Ok::<_, ()>(live(step))).unwrap());
        residency
    }

    #[test]
    fn a_long_soak_takes_no_more_room_and_still_spans_the_run() {
        let residency = watch(3_000_000, |step| 1000 + 7 * step);
        assert_eq!(residency.readings.capacity(), CAPACITY);
        assert!(residency.readings.last().unwrap().step > 2_970_000);
        assert_eq!(residency.slope(), Some(7.0));
    }

    #[test]
    fn a_late_workspace_or_a_blip_is_no_leak_but_a_staircase_is() {
        assert_eq!(watch(20, |step| if step > 1 { 1 << 24 } else { 0 }).slope(), Some(0.0));
        assert_eq!(watch(20, |step| if step == 19 { 1 << 24 } else { 0 }).slope(), Some(0.0));
        assert!((watch(200, |step| step / 10 * 1000).slope().unwrap() - 100.0).abs() < 5.0);
    }
}
