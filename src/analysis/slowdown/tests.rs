use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

use super::{Finding, TimingTest, is_look};

/// A normal value with a standard deviation of 0.1.
fn noise(rng: &mut SmallRng) -> f64 {
    0.1 * rng.sample::<f64, _>(StandardNormal)
}

/// The median of a process on a machine whose processes vary by 10%, and now and then stall.
fn simulate_process(rng: &mut SmallRng, true_time: f64, log_drift: f64) -> f64 {
    let stall = if rng.random_bool(0.03) { 2.0 } else { 1.0 };
    true_time * stall * (log_drift + noise(rng)).exp()
}

/// Takes up to 60 pairs as `--against` does, for one of four cases, while the machine drifts.
fn simulate_pairs(rng: &mut SmallRng, slowdown: f64) -> Finding {
    let test = TimingTest::new(0.05, 4);
    let mut log_drift = 0.0;
    let mut base = Vec::new();
    let mut new = Vec::new();
    for pairs in 1..=60 {
        log_drift += noise(rng);
        base.push(simulate_process(rng, 1.0, log_drift));
        new.push(simulate_process(rng, slowdown, log_drift));
        if is_look(pairs) {
            let finding = test.paired(&base, &new).unwrap().finding;
            if finding != Finding::Inconclusive {
                return finding;
            }
        }
    }
    Finding::Inconclusive
}

fn count_found_slower(rng: &mut SmallRng, slowdown: f64, tries: usize) -> usize {
    (0..tries).filter(|_| simulate_pairs(rng, slowdown) == Finding::Slower).count()
}

#[test]
fn pairs_catch_a_slowdown_and_raise_few_false_alarms() {
    let mut rng = SmallRng::seed_from_u64(1);
    let false_alarms = count_found_slower(&mut rng, 1.0, 4000);
    assert!(false_alarms <= 10, "{false_alarms} false alarms in 1000 diffs of four cases");
    let caught = count_found_slower(&mut rng, 1.15, 1000);
    assert!(caught >= 950, "caught {caught} in 1000");
}

#[test]
fn steady_pairs_decide_at_the_first_look_and_not_before() {
    let test = TimingTest::new(0.05, 1);
    for (pairs, ratio, expected) in [
        (6, 1.06, Finding::Slower),
        (6, 1.04, Finding::Unchanged),
        (6, 0.9, Finding::Faster),
        (5, 3.0, Finding::Inconclusive),
    ] {
        let result = test.paired(&vec![1.0; pairs], &vec![ratio; pairs]).unwrap();
        assert_eq!(result.finding, expected, "{pairs} pairs at {ratio}");
    }
}

#[test]
fn separate_runs_need_a_large_change_and_a_larger_one_among_many() {
    for (processes, ratio, comparisons, expected) in [
        (1, 1.6, 1, Finding::Inconclusive),
        (9, 1.6, 1, Finding::Slower),
        (9, 1.6, 200, Finding::Inconclusive),
        (1, 3.0, 200, Finding::Slower),
        (99, 1.3, 1, Finding::Inconclusive),
    ] {
        let test = TimingTest::new(0.05, comparisons);
        let result = test.unpaired(&vec![1.0; processes], &vec![ratio; processes], 0.0).unwrap();
        assert_eq!(result.finding, expected, "{processes} at {ratio}, among {comparisons}");
    }
}
