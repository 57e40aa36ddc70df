//! What `predict --explain` adds to a prediction's time, and to its database.

use crate::pytorch::python;
use crate::support::*;

const PAIRS: usize = 9;

pub fn cost() -> Vec<Figure> {
    let kinds = ["dqn", "ppo", "liquid", "mamba2", "transformer", "tft"];
    let networks = kinds.map(|kind| format!("[[model]]\nkind = '{kind}'\n")).concat();
    let defaults = "[defaults]\nmodes = ['inference', 'training']\nbatch_sizes = [32]\n";
    let config = format!("{REPOSITORY}/experiments/configs/qwen2.5-7b.json");
    let python = python();
    let decoder = |kind: &str, params: &str| {
        format!(
            "[[model]]\nkind = '{kind}'\nprecisions = ['bf16']\n\
             params = {{ source = '{config}', context = 512, {params} }}\n"
        )
    };
    let script = format!(
        "[[model]]\nkind = 'pytorch'\n\
         params = {{ script = '{REPOSITORY}/experiments/train.py', python = '{python}' }}\n"
    );
    vec![
        measure("`--explain` on the six networks", &format!("{defaults}{networks}"), PAIRS),
        measure("On a 7B decoder, with candle", &decoder("pretrained", ""), PAIRS),
        measure("With transformers", &decoder("huggingface", &format!("python = '{python}'")), 3),
        measure("On a PyTorch script", &script, 3),
    ]
}

fn measure(what: &'static str, spec: &str, pairs: usize) -> Figure {
    let scratch = scratch();
    let folder = scratch.path();
    std::fs::write(folder.join("spec.toml"), spec).unwrap();
    let predict =
        |flags: &[&str]| time(runner(folder, &["predict", "spec.toml", "--quiet"]).args(flags));
    // The first one may have to build the worker.
    predict(&["--db=first.db"]);
    let ratio = paired_ratio(
        pairs,
        || predict(&["--explain", "--db=explained.db"]),
        || predict(&["--db=plain.db"]),
    );
    let largest_row = |database: &str| -> f64 {
        let connection = rusqlite::Connection::open(folder.join(database)).unwrap();
        connection.query_row("SELECT max(length(curves)) FROM cases", [], |row| row.get(0)).unwrap()
    };
    let added_kib = (largest_row("explained.db") - largest_row("plain.db")) / 1024.0;
    Figure {
        what,
        result: format!("{ratio:.2} times the time, {added_kib:.0} KiB a case"),
        target: "2 times, 50 KiB",
        holds: ratio <= 2.0 && added_kib <= 50.0,
    }
}
