//! Training a user's crate that is made of candle's stock layers.

use std::fs;

use crate::crates::new_crate;
use crate::gpu::WORKER;
use crate::predict::MANIFEST;
use crate::support::*;

/// Expects the names `candle` and `nn`.
const NETWORK: &str = r#"
use candle::{DType, Module, ModuleT, Result, Tensor};

const WIDTH: usize = 256;

struct Net {
    first: nn::Linear,
    batch_norm: nn::BatchNorm,
    norm: nn::LayerNorm,
    last: nn::Linear,
}

impl Net {
    fn new(vars: nn::VarBuilder) -> Result<Self> {
        Ok(Self {
            first: nn::linear(WIDTH, WIDTH, vars.pp("first"))?,
            batch_norm: nn::batch_norm(WIDTH, 1e-5, vars.pp("batch_norm"))?,
            norm: nn::layer_norm(WIDTH, 1e-5, vars.pp("norm"))?,
            last: nn::linear(WIDTH, WIDTH, vars.pp("last"))?,
        })
    }

    fn run(&self, x: &Tensor, is_training: bool) -> Result<Tensor> {
        let x = self.batch_norm.forward_t(&self.first.forward(x)?, is_training)?;
        let norm = &self.norm;
        let x = nn::ops::layer_norm_slow(&x, norm.weight(), norm.bias().unwrap(), 1e-5)?;
        self.last.forward(&x)
    }

    fn error(&self, x: &Tensor) -> Result<Tensor> {
        self.run(x, true)?.to_dtype(DType::F32)?.sqr()?.mean_all()
    }
}
"#;

const AS_MODEL: &str = r#"
use runner::{Data, Model, Weights, candle, nn};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Params {
    blocks: usize,
}

impl Model for Net {
    type Params = Params;
    const TRAINABLE: bool = true;

    fn build(_: &Params, weights: &Weights) -> Result<Self> {
        Self::new(weights.vars())
    }
    fn batch(&self, size: usize, data: &mut Data) -> Result<Vec<Tensor>> {
        Ok(vec![data.normal((size, WIDTH))?])
    }
    fn forward(&self, batch: &[Tensor]) -> Result<Tensor> {
        self.run(&batch[0], false)
    }
    fn loss(&self, batch: &[Tensor]) -> Result<Tensor> {
        self.error(&batch[0])
    }
}

runner::main!(Net);
"#;

const AS_PLAIN_LOOP: &str = r#"
use candle_core as candle;
use candle_nn::{self as nn, Optimizer};

fn main() -> Result<()> {
    let device = candle::Device::new_cuda(0)?;
    let map = nn::VarMap::new();
    let net = Net::new(nn::VarBuilder::from_varmap(&map, DType::F32, &device))?;
    let mut optimizer = nn::AdamW::new_lr(map.all_vars(), 1e-3)?;
    let x = Tensor::zeros((64, WIDTH), DType::F32, &device)?;
    for _ in 0..2 {
        optimizer.backward_step(&net.error(&x)?)?;
    }
    Ok(())
}
"#;

const SLOW_NORM: &str = "nn::ops::layer_norm_slow(&x, norm.weight(), norm.bias().unwrap(), 1e-5)";

#[test]
fn batch_norm_trains_in_bf16_and_a_fused_norm_fails_the_starters_gate() {
    let project = new_crate();
    let spec = project.read("spec.toml").replace(r#"["f32", "int8"]"#, r#"["f32", "bf16"]"#);
    let spec = spec.replace("[1, 64]", "[64]").replace("exclude =", "# exclude =");
    project.write("spec.toml", spec);
    let source = format!("{NETWORK}{AS_MODEL}");
    project.write("src/main.rs", &source);
    project.commit("Start");
    let run = project.run(&["--format=json"]).exits(0).json();
    assert!(!run["warnings"].to_string().contains("gradient"), "{run:#}");
    assert_eq!(project.values("classifier", "weights_without_gradient"), [0.0, 0.0]);
    let parameters = 2.0 * 257.0 * 256.0 + 4.0 * 256.0;
    assert_eq!(project.values("classifier", "parameters"), [parameters; 4]);

    project.write("src/main.rs", source.replace(SLOW_NORM, "norm.forward(&x.contiguous()?)"));
    let gate = project.predict(&["--against=HEAD"]).exits(1).prints("weights_without_gradient");
    let (summary, diff) = gate.stdout.split_once("Diff of").unwrap();
    assert_has(summary, "first.weight");
    let warning = diff.find("first.weight").unwrap();
    assert!(warning < diff.find("Every weight is trained").unwrap(), "{diff}");

    let history = ["history", DB, "--metric=peak_memory", "--only=mode=training"];
    let history = project.runner(&history).exits(0).prints("first.weight").stdout;
    assert!(history.contains("stepped: worse") && !history.contains("better"), "{history}");
}

#[test]
fn with_keep_graph_the_peak_is_that_of_a_plain_backward_step_loop() {
    let project = new_crate();
    project.write("src/main.rs", format!("{NETWORK}{AS_MODEL}"));
    let training = ["--only=mode=training", "--only=batch_size=64"];
    project.predict(&training).exits(0);
    project.predict(&[&training[..], &["--set=classifier.keep_graph=false"]].concat()).exits(0);
    let [kept, lean] = project.values("classifier", "peak_memory")[..] else { panic!() };

    let plain = Project::empty();
    let dependency = "[dependencies]\ncandle-nn = { version = '0.11.1', features = ['cuda'] }";
    plain.write(
        "Cargo.toml",
        MANIFEST.replace("[dependencies]", dependency).replace("theirs", "plain"),
    );
    plain.write("Cargo.lock", fs::read(format!("{REPOSITORY}/Cargo.lock")).unwrap());
    plain.write("src/main.rs", format!("{NETWORK}{AS_PLAIN_LOOP}"));
    // Sharing the worker's target folder saves building most of candle again.
    let target = format!("--target-dir={}", WORKER.with_file_name("target").display());
    let cargo = ["virtual", "--", "env", "-u", "CARGO_BUILD_BUILD_DIR", "cargo", "run", &target];
    let printed = plain.runner(&cargo).exits(0).stdout;
    let (before_bytes, _) = printed.split_once(" bytes)").unwrap();
    let counted: f64 = before_bytes.rsplit_once('(').unwrap().1.parse().unwrap();

    assert!((kept / counted - 1.0).abs() < 0.01, "{kept} against {counted}");
    assert!(lean < 0.99 * counted, "{lean} against {counted}");
}
