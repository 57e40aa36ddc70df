//! The live bytes over one step, in a bounded number of points.

use crate::domain::explanation::CurvePoint;

const MAX_POINTS: usize = 256;

/// Each point is the highest of `stride` values. When they are too many, neighbours are joined.
#[derive(Clone)]
pub struct Curve {
    pub points: Vec<CurvePoint>,
    stride: u64,
    values: u64,
}

impl Default for Curve {
    fn default() -> Self {
        Self { points: Vec::new(), stride: 1, values: 0 }
    }
}

impl Curve {
    pub fn push(&mut self, value: CurvePoint) {
        if self.values == self.stride * MAX_POINTS as u64 {
            self.points = self.points.chunks(2).map(|pair| higher(pair[0], pair[1])).collect();
            self.stride *= 2;
        }
        if self.values.is_multiple_of(self.stride) {
            self.points.push(value);
        } else if let Some(last) = self.points.last_mut() {
            *last = higher(*last, value);
        }
        self.values += 1;
    }
}

fn higher(earlier: CurvePoint, later: CurvePoint) -> CurvePoint {
    if later.bytes > earlier.bytes { later } else { earlier }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::explanation::Activity;

    #[test]
    fn a_long_step_keeps_its_one_spike_in_its_place() {
        let spike = CurvePoint { activity: Activity::Backward, bytes: 9 };
        let flat = CurvePoint { activity: Activity::Forward, bytes: 1 };
        let mut curve = Curve::default();
        for index in 0..65_536 {
            curve.push(if index == 16_385 { spike } else { flat });
        }
        assert_eq!(curve.points.len(), MAX_POINTS);
        assert_eq!(curve.points[MAX_POINTS / 4], spike);
    }
}
