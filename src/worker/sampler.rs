//! Warm-up and the stopping rule. A step is any closure that returns the seconds it took.

use std::time::Instant;

use crate::domain::measure::Measure;
use crate::domain::record::Stop;

/// Steps until the warm-up count or the time limit, and returns how many steps that was.
pub fn warm_up<E>(measure: &Measure, mut step: impl FnMut() -> Result<f64, E>) -> Result<u64, E> {
    let start = Instant::now();
    let mut steps = 0;
    while steps < measure.warmup {
        step()?;
        steps += 1;
        if start.elapsed().as_secs_f64() >= measure.max_time {
            break;
        }
    }
    Ok(steps)
}

/// Fills `samples`, which already has room for `max_samples`, and says why it stopped.
pub fn sample<E>(
    measure: &Measure,
    samples: &mut Vec<f64>,
    mut step: impl FnMut() -> Result<f64, E>,
) -> Result<Stop, E> {
    let start = Instant::now();
    // Welford's algorithm keeps the mean and the sum of squared deviations up to date.
    let mut mean = 0.0;
    let mut squared_deviations = 0.0;
    loop {
        let seconds = step()?;
        samples.push(seconds);
        let count = samples.len() as u64;
        let deviation = seconds - mean;
        mean += deviation / count as f64;
        squared_deviations += deviation * (seconds - mean);

        let standard_deviation = (squared_deviations / (count - 1) as f64).sqrt();
        if count >= measure.min_samples.max(2) && standard_deviation <= measure.target_cv * mean {
            return Ok(Stop::Steady);
        }
        if count >= measure.max_samples {
            return Ok(Stop::MaxSamples);
        }
        if start.elapsed().as_secs_f64() >= measure.max_time {
            return Ok(Stop::MaxTime);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples steps that take these times in turn. Returns how many ran, and why they stopped.
    fn sample_times(measure: &Measure, times: &[f64]) -> (usize, Stop) {
        let mut samples = Vec::new();
        let mut times = times.iter().cycle();
        let stop = sample(measure, &mut samples, || times.next().copied().ok_or(())).unwrap();
        (samples.len(), stop)
    }

    #[test]
    fn steady_steps_stop_at_the_minimum() {
        assert_eq!(sample_times(&Measure::default(), &[1.0, 1.02]), (10, Stop::Steady));
    }

    #[test]
    fn unsteady_steps_go_on_to_the_maximum() {
        assert_eq!(sample_times(&Measure::default(), &[1.0, 1.2]), (200, Stop::MaxSamples));
    }

    #[test]
    fn the_time_limit_still_allows_one_step() {
        let measure = Measure { max_time: 0.0, ..Measure::default() };
        assert_eq!(sample_times(&measure, &[1.0]), (1, Stop::MaxTime));
        assert_eq!(warm_up(&measure, || Ok::<_, ()>(1.0)), Ok(1));
        assert_eq!(warm_up(&Measure { warmup: 0, ..measure }, || Err(())), Ok(0));
    }
}
