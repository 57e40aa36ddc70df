//! Searches and many cases on the virtual GPU, and one large model.

use serde_json::Value;

use crate::support::*;

const UP_TO: u64 = 1 << 24;

fn models(kinds: &[&str]) -> String {
    kinds.iter().map(|kind| format!("[[model]]\nkind = '{kind}'\n")).collect()
}

struct Prediction {
    cases: Vec<Value>,
    /// How long they took once the worker was built.
    seconds: f64,
}

fn predict(spec: &str) -> Prediction {
    let scratch = scratch();
    let folder = scratch.path();
    std::fs::write(folder.join("spec.toml"), format!("[target]\ngpu = 'rtx3050ti'\n{spec}"))
        .unwrap();
    let command = || runner(folder, &["predict", "spec.toml", "--quiet"]);
    // The first one may have to build the worker.
    time(command().args(["--only=model=dqn", "--only=batch_size=1", "--db=first.db"]));
    let seconds = time(&mut command());

    let json = output(&mut runner(folder, &["export", "results/spec.db", "--format=json"]));
    Prediction { cases: cases_in(&json), seconds }
}

/// The probes that doubling from 1 and then bisecting take to arrive at the same answer.
fn doubling_and_bisecting(answer: u64) -> u32 {
    answer.checked_ilog2().map_or(1, |power| 2 * power + 2)
}

pub fn probes() -> Vec<Figure> {
    let defaults =
        format!("[defaults]\nmodes = ['inference', 'training']\nmax_batch.up_to = {UP_TO}\n");
    let Prediction { cases, .. } =
        predict(&(defaults + &models(&["dqn", "ppo", "liquid", "mamba2", "transformer", "tft"])));
    let searches: Vec<_> = cases.iter().filter(|case| case["batch_size"].is_null()).collect();
    assert!(searches.iter().all(|case| value(case, "max_batch_size") < UP_TO as f64));
    let ours: f64 = searches.iter().map(|case| value(case, "probes")).sum();
    let theirs: u32 = searches
        .iter()
        .map(|case| doubling_and_bisecting(value(case, "max_batch_size") as u64))
        .sum();
    vec![Figure {
        what: "Probes to find the largest batch",
        result: format!(
            "{ours} against {theirs} in {} searches: {:.2}",
            searches.len(),
            ours / f64::from(theirs)
        ),
        target: "A third of doubling and bisecting",
        holds: 3.0 * ours <= f64::from(theirs),
    }]
}

pub fn thousand() -> Vec<Figure> {
    let sizes = Vec::from_iter(1..=20);
    let defaults = format!(
        "
        [defaults]
        modes = ['inference', 'training']
        precisions = ['f32', 'f16', 'bf16', 'int8', 'int4']
        batch_sizes = {sizes:?}
        "
    );
    let Prediction { cases, seconds } =
        predict(&(defaults + &models(&["dqn", "ppo", "liquid", "mamba2", "transformer"])));
    assert_eq!(cases.len(), 1000);
    vec![Figure {
        what: "1000 predicted cases",
        result: format!("{seconds:.1} s"),
        target: "20 s",
        holds: seconds <= 20.0,
    }]
}

pub fn large_model() -> Vec<Figure> {
    let folder = scratch();
    let spec = format!("{REPOSITORY}/experiments/llm-fit.toml");
    let predict = |precision: &str| {
        let only = [
            "--only=model=qwen2.5-7b",
            "--only=prompt_tokens=480",
            &format!("--only=precision={precision}"),
        ];
        cost(runner(folder.path(), &["predict", &spec, "--quiet"]).args(only), 0)
    };
    // The first one may have to build the worker.
    predict("bf16");
    let figure = |what, precision| {
        let costs: Vec<_> = (0..9).map(|_| predict(precision)).collect();
        let seconds = median(costs.iter().map(|cost| cost.seconds));
        let mib = median(costs.iter().map(|cost| cost.peak_mib));
        Figure {
            what,
            result: format!("{:.0} ms, {mib:.0} MiB", seconds * 1e3),
            target: "200 ms, 200 MiB",
            holds: seconds <= 0.2 && mib <= 200.0,
        }
    };
    vec![figure("Predicting a 7B model in bf16", "bf16"), figure("Predicting it in q4_k", "q4_k")]
}
