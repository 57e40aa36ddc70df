//! Speed and memory targets, measured on the real binary: `cargo bench`, or `cargo bench -- NAME`.

mod gate;
mod isolation;
mod scale;
mod support;

use std::process::ExitCode;

use support::Figure;

type Benchmark = fn() -> Vec<Figure>;

const BENCHMARKS: &[(&str, Benchmark)] =
    &[("isolation", isolation::measure), ("scale", scale::measure), ("gate", gate::measure)];

fn main() -> ExitCode {
    let names: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut all_hold = true;
    println!("| Benchmark | Measure | Result | Target | Holds |\n|---|---|---|---|---|");
    for (name, measure) in BENCHMARKS
        .iter()
        .filter(|(name, _)| names.is_empty() || names.iter().any(|wanted| wanted == name))
    {
        for Figure { what, result, target, holds } in measure() {
            println!(
                "| {name} | {what} | {result} | {target} | {} |",
                if holds { "yes" } else { "NO" }
            );
            all_hold &= holds;
        }
    }
    if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
