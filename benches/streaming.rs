//! Low-rank fragments against the crate that they come from, and pipelining against naive streaming.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

const PEER_MANIFEST: &str = "
[package]
name = 'peer'
edition = '2024'

[dependencies]
haagenti-hct = '=0.1.0'

[workspace]
";

struct CodecSeconds {
    encode: f64,
    decode: f64,
}

fn time_haagenti() -> CodecSeconds {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("haagenti");
    std::fs::create_dir_all(folder.join("src")).unwrap();
    std::fs::write(folder.join("Cargo.toml"), PEER_MANIFEST).unwrap();
    std::fs::write(folder.join("src/main.rs"), include_str!("peers/haagenti.rs")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--release", "--quiet", "--target-dir=target"]).current_dir(folder);
    let printed = output(&mut cargo);
    let seconds: Vec<f64> = printed.lines().map(|line| line.parse().unwrap()).collect();
    CodecSeconds { encode: seconds[0], decode: seconds[1] }
}

pub fn lrdf() -> Vec<Figure> {
    let theirs = time_haagenti();
    let spec = "
        [[model]]
        kind = 'lrdf'
        params = { rows = 3584, cols = 3584 }
        measure.repeats = 3
    ";
    let ours = &run(scratch().path(), spec)[0];

    let figure = |what, ours: f64, theirs: f64, target, min_speedup| Figure {
        what,
        result: format!("{:.0} times as fast: {ours:.3} s against {theirs:.1} s", theirs / ours),
        target,
        holds: theirs / ours >= min_speedup,
    };
    vec![
        figure(
            "Encoding 3584 x 3584 at rank 128, against haagenti-hct",
            value(ours, "encode_time"),
            theirs.encode,
            "50 times",
            50.0,
        ),
        figure("Decoding it", value(ours, "decode_time"), theirs.decode, "25 times", 25.0),
    ]
}

/// The f32 weights of one layer of [`run_layers`]: four attention matrices and three of the MLP.
const LAYER_BYTES: f64 = 4.0 * 2048.0 * (2.0 * 2048.0 + 2.0 * 512.0 + 3.0 * 8192.0);

/// Streams eight layers, at each point of a sweep.
fn run_layers(folder: &Path, sweep: &str) -> Vec<Value> {
    let spec = format!(
        "
        [measure]
        warmup = 1
        max_samples = 10
        max_time = '20 s'
        [[model]]
        kind = 'streaming'
        params = {{ hidden = 2048, intermediate = 8192, heads = 16, kv_heads = 4, layers = 8 }}
        sweep = {{ {sweep} }}
        "
    );
    run(folder, &spec)
}

fn transfer_per_compute(case: &Value) -> f64 {
    value(case, "transfer_time") / value(case, "compute_time")
}

/// The tokens per step at which transfer and compute take about as long. It depends on the disk.
fn balanced_tokens_per_step(folder: &Path) -> u64 {
    let cases =
        run_layers(folder, "strategy = 'naive', tokens_per_step = [8, 16, 32, 64, 128, 256]");
    let imbalance = |case| transfer_per_compute(case).ln().abs();
    let balanced = cases.iter().min_by(|a, b| imbalance(a).total_cmp(&imbalance(b))).unwrap();
    balanced["params"]["tokens_per_step"].as_u64().unwrap()
}

pub fn pipeline() -> Vec<Figure> {
    let folder = scratch();
    let tokens = balanced_tokens_per_step(folder.path());
    let sweep = format!("strategy = ['naive', 'pipelined'], tokens_per_step = {tokens}");
    let cases = run_layers(folder.path(), &sweep);
    let naive = &cases[0];
    let pipelined = &cases[1];

    let ratio = value(pipelined, "latency") / value(naive, "latency");
    let layers_held = value(pipelined, "peak_memory") / LAYER_BYTES;
    let balance = transfer_per_compute(naive);
    vec![Figure {
        what: "A pipelined step, against a naive one",
        result: format!(
            "{ratio:.2} times as long, in {layers_held:.2} layers' memory; \
             transfer is {balance:.2} times compute, at {tokens} tokens"
        ),
        target: "Faster, in about 2 layers",
        holds: ratio < 1.0 && layers_held < 2.5,
    }]
}
