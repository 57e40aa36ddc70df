//! Predicting a large model, and generating with a small one.

use crate::support::*;

pub fn predict() -> Vec<Figure> {
    let (folder, spec) = (scratch(), format!("{REPOSITORY}/experiments/llm-fit.toml"));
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
    let figure = |(what, precision)| {
        let costs: Vec<_> = (0..9).map(|_| predict(precision)).collect();
        let (seconds, mib) =
            (median(costs.iter().map(|cost| cost.0)), median(costs.iter().map(|cost| cost.1)));
        Figure {
            what,
            result: format!("{:.0} ms, {mib:.0} MiB", seconds * 1e3),
            target: "200 ms, 200 MiB",
            holds: seconds <= 0.2 && mib <= 200.0,
        }
    };
    [("Predicting a 7B model in bf16", "bf16"), ("Predicting it in q4_k", "q4_k")]
        .map(figure)
        .into()
}

pub fn decode() -> Vec<Figure> {
    let (folder, id) = (scratch(), "HuggingFaceTB/SmolLM2-135M-Instruct");
    let spec = format!(
        "[measure]\nwarmup = 1\nmax_samples = 3\nmax_time = '1 min'\n\
         [[model]]\nkind = 'pretrained'\nparams = {{ source = '{id}', prompt = 'The capital of France is' }}"
    );
    let cached = format!("{}/hub/models--{}", env!("CARGO_TARGET_TMPDIR"), id.replace('/', "--"));
    let snapshot = || {
        format!(
            "{cached}/snapshots/{}",
            std::fs::read_to_string(format!("{cached}/refs/main")).unwrap()
        )
    };
    let ratio = paired_ratio(
        10,
        || value(&run(folder.path(), &spec)[0], "decode_tps"),
        || bare(&["decode", &snapshot()]),
    );
    vec![Figure {
        what: "Decode speed, against a bare candle loop",
        result: format!("{:+.1}%", 100.0 * (ratio - 1.0)),
        target: "Within 3%",
        holds: ratio >= 0.97,
    }]
}
