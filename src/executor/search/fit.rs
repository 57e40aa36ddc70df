//! Finds the largest batch within a limit, in few probes.
//!
//! Memory is the greatest of a few straight lines in the batch size, so a line through two probes
//! near the limit lands on the answer. Whatever the curve, the result is a batch that was seen to be
//! within the limit, and whose successor was seen not to be.

/// The bytes that a batch needs.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub peak: f64,
    /// The peak of the phases that grow with the batch, even while an optimizer's fixed one is higher.
    pub growing: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub batch: u64,
    /// Absent if it ran out of memory first.
    pub need: Option<Need>,
}

#[derive(Clone, Copy)]
pub struct Goal {
    pub limit: f64,
    pub up_to: u64,
    /// Memory is expected to rise in steps, at each multiple of this many items.
    pub stride: u64,
}

/// A line is trusted this far beyond the batch that is surely within the limit.
const REACH: f64 = 1.2;
/// Memory that has grown by less than this factor has hardly moved.
const FLAT: f64 = 1.1;
/// After this many probes, every other one halves what is left, so that any curve is soon done with.
const PATIENCE: usize = 8;

/// Gives the answer, which is 0 if even one item is too much, and the probes in their order.
pub fn largest_within<E>(
    goal: Goal,
    mut need: impl FnMut(u64) -> Result<Option<Need>, E>,
) -> Result<(u64, Vec<Probe>), E> {
    let (mut within, mut beyond, mut probes) = (0, goal.up_to + 1, Vec::new());
    while beyond - within > 1 {
        let batch = guess(goal, within, beyond, &probes).clamp(within + 1, beyond - 1);
        let probe = Probe { batch, need: need(batch)? };
        *if probe.need.is_some_and(|need| need.peak <= goal.limit) {
            &mut within
        } else {
            &mut beyond
        } = batch;
        probes.push(probe);
    }
    Ok((within, probes))
}

fn guess(Goal { limit, up_to, stride }: Goal, within: u64, beyond: u64, probes: &[Probe]) -> u64 {
    let point =
        |probe: &Probe| Some((probe.batch.next_multiple_of(stride) as f64, probe.need?.growing));
    let at = |batch: u64| probes.iter().find(|probe| probe.batch == batch).and_then(point);
    let (Some(low), high) = (at(within), at(beyond)) else { return 1 };
    let crossing = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| {
        Some((y1 - y0) / (x1 - x0))
            .filter(|&slope| slope > 0.0)
            .map_or(f64::INFINITY, |slope| x0 + (limit - y0) / slope)
    };
    let in_strides = |batch: f64| batch as u64 / stride * stride;
    // Even if all of the memory grew with the batch, this one would be within the limit.
    let sure = low.0 * limit / low.1.max(1.0);
    // The line through the two probes that came nearest to the limit.
    let mut known: Vec<(f64, f64)> = probes.iter().filter_map(point).collect();
    known.sort_by(|a, b| (a.1 - limit).abs().total_cmp(&(b.1 - limit).abs()));
    let line =
        known.iter().find(|other| other.0 != known[0].0).map(|&second| crossing(known[0], second));
    let is_out_of_patience = probes.len() >= PATIENCE && probes.len().is_multiple_of(2);

    if beyond > up_to {
        return match line {
            None => in_strides(sure),
            // A far leap from the first two tends to overshoot, so take a sure step first: unless memory
            // has hardly moved yet, when that step would tell little more.
            Some(line)
                if probes.len() == 2 && line > REACH * sure && known[0].1 > FLAT * known[1].1 =>
            {
                in_strides(line.min(sure.max(3.0 * low.0)))
            }
            Some(line) if is_out_of_patience => (line as u64).max(2 * within),
            Some(line) => in_strides(line),
        };
    }
    let halfway = if beyond / within > 4 {
        (within as f64 * beyond as f64).sqrt() as u64
    } else {
        within.midpoint(beyond)
    };
    // A line that led to a batch which ran out of memory is wrong by more than one.
    let end = (beyond + if high.is_some() { stride } else { 0 }) as f64;
    match (line, high) {
        _ if is_out_of_patience => halfway,
        (Some(line), _) if ((within - 1) as f64..end).contains(&line) => in_strides(line),
        (_, Some(high)) => in_strides(crossing(low, high)),
        (_, None) => halfway,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LIMIT: f64 = 3e9;
    /// As on a card, a probe that is far over the limit gives no figure.
    const CARD: f64 = 3.9e9;

    /// Checks the promise, and gives the number of probes.
    fn search(up_to: u64, curve: impl Fn(f64) -> f64) -> usize {
        let need = |batch: u64| {
            Ok::<_, ()>(
                Some(curve(batch as f64))
                    .filter(|&peak| peak <= CARD)
                    .map(|peak| Need { peak, growing: peak }),
            )
        };
        let (answer, probes) =
            largest_within(Goal { limit: LIMIT, up_to, stride: 1 }, need).unwrap();
        let saw = |batch| probes.iter().any(|probe| probe.batch == batch);
        assert!(
            answer == 0 || (saw(answer) && curve(answer as f64) <= LIMIT),
            "{answer} {probes:?}"
        );
        assert!(
            answer == up_to || (saw(answer + 1) && curve(answer as f64 + 1.0) > LIMIT),
            "{answer} {probes:?}"
        );
        probes.len()
    }

    #[test]
    fn a_batch_of_one_that_is_too_much_takes_one_probe() {
        assert_eq!(
            [search(65_536, |_| 3.5e9), search(65_536, |_| 9e9), search(1, |_| 1.0)],
            [1, 1, 1]
        );
    }

    fn magnitude(range: std::ops::Range<f64>) -> impl Strategy<Value = f64> {
        range.prop_map(|power| 10f64.powf(power).round())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(5000) })]

        #[test]
        fn linear(fixed in magnitude(3.0..9.6), slope in magnitude(2.0..9.5), up_to in 1..1_000_000u64) {
            prop_assert!(search(up_to, |batch| fixed + slope * batch) <= 5);
        }

        #[test]
        fn quadratic(fixed in magnitude(3.0..9.4), slope in magnitude(0.0..8.0), bend in magnitude(0.0..7.0)) {
            prop_assert!(search(65_536, |batch| fixed + slope * batch + bend * batch * batch) <= 40);
        }

        #[test]
        fn stepped(fixed in magnitude(3.0..9.4), slope in magnitude(3.0..8.0), width in magnitude(0.0..3.5)) {
            prop_assert!(search(65_536, |batch| fixed + slope * width * (batch / width).ceil()) <= 40);
        }

        #[test]
        fn with_a_dip(fixed in magnitude(3.0..9.4), slope in magnitude(4.0..8.0), start in 0.0..1.5, length in 0.0..0.5, depth in 0.1..0.9) {
            let end = (LIMIT - fixed) / slope;
            let curve = |batch: f64| (fixed + slope * batch) * if (start..start + length).contains(&(batch / end)) { depth } else { 1.0 };
            prop_assert!(search(65_536, curve) <= 40);
        }
    }
}
