//! What the meters cost a step, and what they see that polling misses.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::support::*;

const SPIKE_BYTES: usize = 1_000_003;
const SPIKES: usize = 200;

/// How much longer the default DQN's step takes under `runner`, and the bare step's seconds.
fn overhead(batch: usize, steps: usize) -> (f64, f64) {
    let (folder, mut bare_steps) = (scratch(), Vec::new());
    let spec = format!(
        "[measure]\nmin_samples = {steps}\nmax_samples = {steps}\n[[model]]\nkind = 'dqn'\nbatch_sizes = {batch}"
    );
    let theirs = || *bare_steps.push_mut(bare(&["dqn", &batch.to_string(), &steps.to_string()]));
    let ratio = paired_ratio(150, || value(&run(folder.path(), &spec)[0], "latency"), theirs);
    (ratio - 1.0, median(bare_steps))
}

pub fn steps() -> Vec<Figure> {
    let ((large, long), (small, short)) = (overhead(384, 60), overhead(1, 2000));
    vec![Figure {
        what: "A step under our meters, against a bare loop",
        result: format!(
            "{:+.1}% at {:.1} ms; {:+.1}% for the smallest, of {:.0} µs",
            large * 100.0,
            long * 1e3,
            small * 100.0,
            short * 1e6
        ),
        target: "Within 2% from 1 ms",
        holds: large <= 0.02,
    }]
}

/// The share of spikes that a poller sees. It reads a flag rather than the system's figure, so that
/// only its timing counts against it.
fn polled() -> f64 {
    let (is_held, was_seen, is_over) =
        (AtomicBool::new(false), AtomicBool::new(false), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                was_seen.fetch_or(is_held.load(Relaxed), Relaxed);
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        let spike = |_: &usize| {
            std::thread::sleep(Duration::from_micros(rand::random_range(0..20_000)));
            let (start, _block) = (Instant::now(), black_box(vec![1u8; SPIKE_BYTES]));
            is_held.store(true, Relaxed);
            std::thread::sleep(Duration::from_millis(1).saturating_sub(start.elapsed()));
            is_held.store(false, Relaxed);
            was_seen.swap(false, Relaxed)
        };
        let seen = (0..SPIKES).filter(spike).count();
        is_over.store(true, Relaxed);
        seen as f64 / SPIKES as f64
    })
}

pub fn spike() -> Vec<Figure> {
    let sizes = Vec::from_iter(SPIKE_BYTES..SPIKE_BYTES + SPIKES);
    let spec = format!(
        "[measure]\nwarmup = 0\nmax_samples = 1\n[[model]]\nkind = 'synthetic'\nparams.step_ms = 1\nsweep.spike_bytes = {sizes:?}"
    );
    let cases = run(scratch().path(), &spec);
    let is_exact = |(case, size): &(&serde_json::Value, usize)| {
        value(case, "peak_memory") - value(case, "resident_memory") == *size as f64
    };
    let exact = cases.iter().zip(sizes).filter(is_exact).count();
    vec![Figure {
        what: "A 1 ms memory spike",
        result: format!(
            "To the byte in {exact} of {SPIKES}; a 10 ms poller sees {:.0}%",
            100.0 * polled()
        ),
        target: "Every time",
        holds: exact == SPIKES,
    }]
}
