//! Speed and memory targets, measured on the real binary. `cargo bench` prints the main table;
//! `cargo bench -- NAME` runs one benchmark, and `cargo bench -- all` every one.

mod bare;
mod explain;
mod fit;
mod gate;
mod isolation;
mod linear;
mod meters;
mod predictions;
mod pretrained;
mod pytorch;
mod scale;
mod streaming;
mod support;

use std::process::ExitCode;

use support::Figure;

struct Benchmark {
    name: &'static str,
    measure: fn() -> Vec<Figure>,
}

/// The benchmarks that run when none is named.
const MAIN: &[Benchmark] = &[
    Benchmark { name: "isolation", measure: isolation::isolation },
    Benchmark { name: "meters", measure: meters::steps },
    Benchmark { name: "spike", measure: meters::spike },
    Benchmark { name: "probes", measure: predictions::probes },
    Benchmark { name: "thousand", measure: predictions::thousand },
    Benchmark { name: "growth", measure: isolation::growth },
];
const FURTHER: &[Benchmark] = &[
    Benchmark { name: "predict", measure: predictions::large_model },
    Benchmark { name: "explain", measure: explain::cost },
    Benchmark { name: "sweep", measure: pytorch::sweep },
    Benchmark { name: "tracker", measure: pytorch::against_mem_tracker },
    Benchmark { name: "host", measure: pytorch::host_memory },
    Benchmark { name: "fit", measure: fit::cost },
    Benchmark { name: "layers", measure: fit::against_fit_params },
    Benchmark { name: "decode", measure: pretrained::decode },
    Benchmark { name: "lrdf", measure: streaming::lrdf },
    Benchmark { name: "pipeline", measure: streaming::pipeline },
    Benchmark { name: "scale", measure: scale::measure },
    Benchmark { name: "linear", measure: linear::measure },
    Benchmark { name: "gate", measure: gate::measure },
];

fn main() -> ExitCode {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == "--bare") {
        println!("{}", bare::main(&arguments[1..]).unwrap());
        return ExitCode::SUCCESS;
    }

    // Cargo adds flags of its own, such as `--bench`.
    arguments.retain(|argument| !argument.starts_with('-'));
    match select(&arguments) {
        Ok(benchmarks) => print_table(&benchmarks),
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn select(names: &[String]) -> Result<Vec<&'static Benchmark>, String> {
    if names.is_empty() {
        return Ok(MAIN.iter().collect());
    }

    let mut benchmarks: Vec<&Benchmark> = MAIN.iter().chain(FURTHER).collect();
    let known: Vec<&str> = benchmarks.iter().map(|benchmark| benchmark.name).collect();
    for name in names {
        if name != "all" && !known.contains(&name.as_str()) {
            return Err(format!("there is no benchmark `{name}`; use one of {known:?}"));
        }
    }
    benchmarks.retain(|benchmark| names.iter().any(|name| name == benchmark.name || name == "all"));
    Ok(benchmarks)
}

/// Runs the benchmarks, and fails if a target does not hold.
fn print_table(benchmarks: &[&Benchmark]) -> ExitCode {
    println!("| Benchmark | Measure | Result | Target | Holds |\n|---|---|---|---|---|");
    let mut all_hold = true;
    for Benchmark { name, measure } in benchmarks {
        for Figure { what, result, target, holds } in measure() {
            let verdict = if holds { "yes" } else { "NO" };
            println!("| {name} | {what} | {result} | {target} | {verdict} |");
            all_hold &= holds;
        }
    }
    if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
