//! Generating with a real checkpoint.

use crate::support::*;

const MODEL_ID: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// The folder of the model's files, once a run has downloaded them.
fn snapshot_folder() -> String {
    let name = MODEL_ID.replace('/', "--");
    let cached = format!("{}/hub/models--{name}", env!("CARGO_TARGET_TMPDIR"));
    let commit = std::fs::read_to_string(format!("{cached}/refs/main")).unwrap();
    format!("{cached}/snapshots/{commit}")
}

pub fn decode() -> Vec<Figure> {
    let folder = scratch();
    let spec = format!(
        "
        [measure]
        warmup = 1
        max_samples = 2
        max_time = '1 min'
        [[model]]
        kind = 'pretrained'
        params = {{ source = '{MODEL_ID}', prompt = 'The capital of France is', new_tokens = 12 }}
        "
    );
    let ratio = paired_ratio(
        36,
        || value(&run(folder.path(), &spec)[0], "decode_tps"),
        || bare(&["decode", &snapshot_folder()]),
    );
    vec![Figure {
        what: "Decode speed, against a bare candle loop",
        result: format!("{:+.1}%", 100.0 * (ratio - 1.0)),
        target: "Within 3%",
        holds: ratio >= 0.97,
    }]
}
