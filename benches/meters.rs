//! What the meters cost a step, and what they see that polling misses.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::support::*;

const SPIKE_BYTES: usize = 1_000_003;
const SPIKES: usize = 200;

struct Overhead {
    /// How much longer a step takes under `runner`, as a share of the bare step.
    share: f64,
    bare_seconds: f64,
}

/// Times the default DQN's step under `runner` and in a bare loop.
fn overhead(batch: usize, steps: usize) -> Overhead {
    let folder = scratch();
    let spec = format!(
        "
        [measure]
        min_samples = {steps}
        max_samples = {steps}
        [[model]]
        kind = 'dqn'
        batch_sizes = {batch}
        "
    );
    let mut bare_times = Vec::new();
    let time_with_meters = || value(&run(folder.path(), &spec)[0], "latency");
    let time_bare = || {
        let seconds = bare(&["dqn", &batch.to_string(), &steps.to_string()]);
        bare_times.push(seconds);
        seconds
    };
    let ratio = paired_ratio(150, time_with_meters, time_bare);
    Overhead { share: ratio - 1.0, bare_seconds: median(bare_times) }
}

pub fn steps() -> Vec<Figure> {
    let large = overhead(384, 60);
    let small = overhead(1, 2000);
    vec![Figure {
        what: "A step under our meters, against a bare loop",
        result: format!(
            "{:+.1}% at {:.1} ms; {:+.1}% for the smallest, of {:.0} µs",
            large.share * 100.0,
            large.bare_seconds * 1e3,
            small.share * 100.0,
            small.bare_seconds * 1e6
        ),
        target: "Within 2% from 1 ms",
        holds: large.share <= 0.02,
    }]
}

/// The share of spikes that a poller sees. It reads a flag rather than the system's figure, so that
/// only its timing counts against it.
fn share_seen_by_polling() -> f64 {
    let is_held = AtomicBool::new(false);
    let was_seen = AtomicBool::new(false);
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                was_seen.fetch_or(is_held.load(Relaxed), Relaxed);
                std::thread::sleep(Duration::from_millis(10));
            }
        });

        let mut seen = 0;
        for _ in 0..SPIKES {
            std::thread::sleep(Duration::from_micros(rand::random_range(0..20_000)));
            let start = Instant::now();
            let _block = black_box(vec![1u8; SPIKE_BYTES]);
            is_held.store(true, Relaxed);
            std::thread::sleep(Duration::from_millis(1).saturating_sub(start.elapsed()));
            is_held.store(false, Relaxed);
            if was_seen.swap(false, Relaxed) {
                seen += 1;
            }
        }
        is_over.store(true, Relaxed);
        f64::from(seen) / SPIKES as f64
    })
}

pub fn spike() -> Vec<Figure> {
    let sizes = Vec::from_iter(SPIKE_BYTES..SPIKE_BYTES + SPIKES);
    let spec = format!(
        "
        [measure]
        warmup = 0
        max_samples = 1
        [[model]]
        kind = 'synthetic'
        params.step_ms = 1
        sweep.spike_bytes = {sizes:?}
        "
    );
    let cases = run(scratch().path(), &spec);

    let mut exact = 0;
    for (case, size) in cases.iter().zip(sizes) {
        if value(case, "peak_memory") - value(case, "resident_memory") == size as f64 {
            exact += 1;
        }
    }
    vec![Figure {
        what: "A 1 ms memory spike",
        result: format!(
            "To the byte in {exact} of {SPIKES}; a 10 ms poller sees {:.0}%",
            100.0 * share_seen_by_polling()
        ),
        target: "Every time",
        holds: exact == SPIKES,
    }]
}
