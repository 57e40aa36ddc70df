//! Low-rank fragments against the crate that they come from, and pipelining against naive streaming.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// The seconds that `haagenti-hct` takes to encode and to decode.
fn theirs() -> Vec<f64> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("haagenti");
    std::fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = "[package]\nname = 'peer'\nedition = '2024'\n[dependencies]\nhaagenti-hct = '=0.1.0'\n[workspace]";
    std::fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    std::fs::write(folder.join("src/main.rs"), include_str!("peers/haagenti.rs")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    output(cargo.args(["run", "--release", "--quiet", "--target-dir=target"]).current_dir(folder))
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

pub fn lrdf() -> Vec<Figure> {
    let theirs = theirs();
    let ours = &run(
        scratch().path(),
        "[[model]]\nkind = 'lrdf'\nparams = { rows = 3584, cols = 3584 }\nmeasure.repeats = 3",
    )[0];
    let figure = |what, ours: f64, theirs: f64, target, least| Figure {
        what,
        result: format!("{:.0} times as fast: {ours:.3} s against {theirs:.1} s", theirs / ours),
        target,
        holds: theirs / ours >= least,
    };
    vec![
        figure(
            "Encoding 3584 x 3584 at rank 128, against haagenti-hct",
            value(ours, "encode_time"),
            theirs[0],
            "50 times",
            50.0,
        ),
        figure("Decoding it", value(ours, "decode_time"), theirs[1], "25 times", 25.0),
    ]
}

pub fn pipeline() -> Vec<Figure> {
    let (folder, layer) = (scratch(), 4.0 * 2048.0 * (2.0 * 2048.0 + 2.0 * 512.0 + 3.0 * 8192.0));
    let stack = |sweep: &str| {
        let params = "hidden = 2048, intermediate = 8192, heads = 16, kv_heads = 4, layers = 8";
        run(
            folder.path(),
            &format!(
                "[measure]\nwarmup = 1\nmax_samples = 10\nmax_time = '20 s'\n[[model]]\nkind = 'streaming'\nparams = {{ {params} }}\nsweep = {{ {sweep} }}"
            ),
        )
    };
    // Where the two take about as long depends on this machine's disk.
    let imbalance = |case: &serde_json::Value| {
        (value(case, "transfer_time") / value(case, "compute_time")).ln().abs()
    };
    let tried = stack("strategy = 'naive', tokens_per_step = [8, 16, 32, 64, 128, 256]");
    let tokens = &tried.iter().min_by(|a, b| imbalance(a).total_cmp(&imbalance(b))).unwrap()["params"]
        ["tokens_per_step"];
    let cases = stack(&format!("strategy = ['naive', 'pipelined'], tokens_per_step = {tokens}"));
    let (ratio, held) = (
        value(&cases[1], "latency") / value(&cases[0], "latency"),
        value(&cases[1], "peak_memory") / layer,
    );
    let balance = value(&cases[0], "transfer_time") / value(&cases[0], "compute_time");
    vec![Figure {
        what: "A pipelined step, against a naive one",
        result: format!(
            "{ratio:.2} times as long, in {held:.2} layers' memory; transfer is {balance:.2} times compute, at {tokens} tokens"
        ),
        target: "Faster, in about 2 layers",
        holds: ratio < 1.0 && held < 2.5,
    }]
}
