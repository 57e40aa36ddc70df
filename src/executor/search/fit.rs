//! Finds the largest batch within a limit, in few probes.
//!
//! Memory is the greatest of a few straight lines in the batch size, so a line through two probes
//! near the limit lands on the answer. Whatever the curve, the result is a batch that was seen to be
//! within the limit, and whose successor was seen not to be.

/// What a probe found: the bytes that a batch needs, unless it ran out of memory first.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub batch: u64,
    pub need: Option<f64>,
}

/// A line is trusted this far beyond the batch that is surely within the limit.
const REACH: f64 = 1.2;
/// After this many probes, every other one halves what is left, so that any curve is soon done with.
const PATIENCE: usize = 6;

/// Gives the answer, which is 0 if even one item is too much, and the probes in their order.
pub fn largest_within<E>(
    limit: f64,
    up_to: u64,
    mut need: impl FnMut(u64) -> Result<Option<f64>, E>,
) -> Result<(u64, Vec<Probe>), E> {
    let (mut within, mut beyond, mut probes) = (0, up_to + 1, Vec::new());
    while beyond - within > 1 {
        let batch = guess(limit, within, beyond, up_to, &probes).clamp(within + 1, beyond - 1);
        let probe = Probe { batch, need: need(batch)? };
        *if probe.need.is_some_and(|need| need <= limit) { &mut within } else { &mut beyond } =
            batch;
        probes.push(probe);
    }
    Ok((within, probes))
}

fn guess(limit: f64, within: u64, beyond: u64, up_to: u64, probes: &[Probe]) -> u64 {
    let mut known: Vec<(f64, f64)> =
        probes.iter().filter_map(|probe| Some((probe.batch as f64, probe.need?))).collect();
    let at = |batch: u64| known.iter().copied().find(|(known, _)| *known == batch as f64);
    let (Some(low), high) = (at(within), at(beyond)) else { return 1 };
    let crossing = |(x0, y0): (f64, f64), (x1, y1): (f64, f64)| {
        Some((y1 - y0) / (x1 - x0))
            .filter(|&slope| slope > 0.0)
            .map_or(f64::INFINITY, |slope| x0 + (limit - y0) / slope)
    };
    // Even if all of the memory grew with the batch, this one would be within the limit.
    let sure = low.0 * limit / low.1.max(1.0);
    known.sort_by(|a, b| (a.1 - limit).abs().total_cmp(&(b.1 - limit).abs()));
    let line = known.get(1).map_or(sure, |&second| crossing(known[0], second));
    let is_out_of_patience = probes.len() >= PATIENCE && probes.len().is_multiple_of(2);

    if beyond > up_to {
        return match probes.len() {
            // The first two may lie on a flatter part, such as an optimizer's peak, and overshoot wildly.
            2 if line > REACH * sure => line.min(sure.max(3.0 * low.0)) as u64,
            _ if is_out_of_patience => (line as u64).max(2 * within),
            _ => line as u64,
        };
    }
    let halfway = if beyond / within > 4 {
        (within as f64 * beyond as f64).sqrt() as u64
    } else {
        within.midpoint(beyond)
    };
    match high {
        _ if is_out_of_patience => halfway,
        _ if known.len() > 1 && (low.0 - 1.0..beyond as f64 + 1.0).contains(&line) => line as u64,
        Some(high) => crossing(low, high) as u64,
        None => halfway,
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
        let need = |batch: u64| Ok::<_, ()>(Some(curve(batch as f64)).filter(|&need| need <= CARD));
        let (answer, probes) = largest_within(LIMIT, up_to, need).unwrap();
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
