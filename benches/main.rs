//! Speed and memory targets, measured on the real binary: `cargo bench`, or `cargo bench -- NAME`.

mod bare;
mod gate;
mod isolation;
mod pretrained;
mod scale;
mod streaming;
mod support;

use std::process::ExitCode;

use support::Figure;

type Benchmark = fn() -> Vec<Figure>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("isolation", isolation::measure),
    ("scale", scale::measure),
    ("gate", gate::measure),
    ("predict", pretrained::predict),
    ("decode", pretrained::decode),
    ("lrdf", streaming::lrdf),
    ("pipeline", streaming::pipeline),
];

fn main() -> ExitCode {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.first().is_some_and(|first| first == "--bare") {
        println!("{}", bare::main(&names[1..]).unwrap());
        return ExitCode::SUCCESS;
    }
    names.retain(|argument| !argument.starts_with('-'));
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
