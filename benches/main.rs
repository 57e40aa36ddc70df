//! Speed and memory targets, measured on the real binary. `cargo bench` prints the main table;
//! `cargo bench -- NAME` runs one benchmark, and `cargo bench -- all` every one.

mod bare;
mod gate;
mod isolation;
mod meters;
mod predictions;
mod pretrained;
mod scale;
mod streaming;
mod support;

use std::process::ExitCode;

use support::Figure;

type Benchmark = (&'static str, fn() -> Vec<Figure>);

const MAIN: &[Benchmark] = &[
    ("isolation", isolation::isolation),
    ("meters", meters::steps),
    ("spike", meters::spike),
    ("probes", predictions::probes),
    ("thousand", predictions::thousand),
    ("growth", isolation::growth),
];
const FURTHER: &[Benchmark] = &[
    ("predict", predictions::large_model),
    ("decode", pretrained::decode),
    ("lrdf", streaming::lrdf),
    ("pipeline", streaming::pipeline),
    ("scale", scale::measure),
    ("gate", gate::measure),
];

fn main() -> ExitCode {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.first().is_some_and(|first| first == "--bare") {
        println!("{}", bare::main(&names[1..]).unwrap());
        return ExitCode::SUCCESS;
    }
    names.retain(|argument| !argument.starts_with('-'));
    let all = || MAIN.iter().chain(FURTHER);
    if let Some(unknown) =
        names.iter().find(|wanted| *wanted != "all" && all().all(|(name, _)| name != wanted))
    {
        eprintln!(
            "error: there is no benchmark `{unknown}`; use one of {:?}",
            Vec::from_iter(all().map(|(name, _)| name))
        );
        return ExitCode::FAILURE;
    }
    let named =
        all().filter(|(name, _)| names.iter().any(|wanted| wanted == name || wanted == "all"));
    let mut all_hold = true;
    println!("| Benchmark | Measure | Result | Target | Holds |\n|---|---|---|---|---|");
    for (name, measure) in MAIN.iter().filter(|_| names.is_empty()).chain(named) {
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
