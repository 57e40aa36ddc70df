//! Generating with a real checkpoint.

use crate::support::*;

pub fn decode() -> Vec<Figure> {
    let (folder, id) = (scratch(), "HuggingFaceTB/SmolLM2-135M-Instruct");
    let spec = format!(
        "[measure]\nwarmup = 1\nmax_samples = 2\nmax_time = '1 min'\n\
         [[model]]\nkind = 'pretrained'\nparams = {{ source = '{id}', prompt = 'The capital of France is', new_tokens = 12 }}"
    );
    let cached = format!("{}/hub/models--{}", env!("CARGO_TARGET_TMPDIR"), id.replace('/', "--"));
    let snapshot = || {
        format!(
            "{cached}/snapshots/{}",
            std::fs::read_to_string(format!("{cached}/refs/main")).unwrap()
        )
    };
    let ratio = paired_ratio(
        36,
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
