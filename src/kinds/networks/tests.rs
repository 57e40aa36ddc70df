//! Compares each network with a PyTorch reference, which `tests/golden/generate.py` saved.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use serde_json::{Value, json};

use super::dqn::Dqn;
use super::liquid::Liquid;
use super::mamba2::Mamba2;
use super::ppo::Ppo;
use super::tft::Tft;
use super::transformer::Transformer;
use crate::domain::case::{Mode, Precision};
use crate::model::testing::{assert_close, build, context, relative_error, values};
use crate::model::{Data, Model, Weights};

const GOLDEN_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden");
const TOLERANCE: f32 = 1e-4;

/// What PyTorch was given for one network, and what it computed.
struct Golden {
    params: Value,
    /// `weight.NAME`, `batch.INDEX`, `output`, `loss` and `gradient.NAME`.
    tensors: HashMap<String, Tensor>,
}

impl Golden {
    fn load(name: &str) -> Self {
        let json = std::fs::read(format!("{GOLDEN_FOLDER}/params.json")).unwrap();
        let params_by_network: Value = serde_json::from_slice(&json).unwrap();
        let path = format!("{GOLDEN_FOLDER}/{name}.safetensors");
        let tensors = candle_core::safetensors::load(path, &Device::Cpu).unwrap();
        Self { params: params_by_network[name].clone(), tensors }
    }

    fn saved_weights(&self) -> HashMap<String, Tensor> {
        let mut saved = HashMap::new();
        for (key, tensor) in &self.tensors {
            if let Some(name) = key.strip_prefix("weight.") {
                saved.insert(name.to_owned(), tensor.clone());
            }
        }
        saved
    }

    fn weights(&self, mode: Mode) -> Weights {
        Weights::new(&context(Precision::F32, mode), 0, Some(self.saved_weights()))
    }

    fn batch(&self) -> Vec<Tensor> {
        let mut batch = Vec::new();
        while let Some(tensor) = self.tensors.get(&format!("batch.{}", batch.len())) {
            batch.push(tensor.clone());
        }
        batch
    }

    #[track_caller]
    fn assert_matches(&self, key: &str, actual: &Tensor) {
        assert_close(key, actual, &self.tensors[key], TOLERANCE);
    }
}

fn assert_inference_matches_pytorch<M: Model>(name: &str) {
    let golden = Golden::load(name);
    let model: M = build(&golden.params, &golden.weights(Mode::Inference));
    let output = model.forward(&golden.batch()).unwrap();
    golden.assert_matches("output", &output);
    assert!(!output.track_op(), "inference must keep no graph");
}

/// Compares the output, the loss, and the gradient of every weight.
fn assert_training_matches_pytorch<M: Model>(name: &str) {
    let golden = Golden::load(name);
    let weights = golden.weights(Mode::Training);
    let model: M = build(&golden.params, &weights);
    let batch = golden.batch();
    golden.assert_matches("output", &model.forward(&batch).unwrap());
    let loss = model.loss(&batch).unwrap();
    golden.assert_matches("loss", &loss);

    let gradients = loss.backward().unwrap();
    let trained = weights.into_inventory().trained;
    assert_eq!(trained.len(), golden.saved_weights().len());
    for weight in trained {
        let name = weight.name;
        let Some(gradient) = gradients.get(&weight.working) else {
            panic!("`{name}` has no gradient");
        };
        assert!(values(gradient).iter().any(|&value| value != 0.0), "`{name}` has a zero gradient");
        golden.assert_matches(&format!("gradient.{name}"), gradient);
    }
}

/// The output for seeded weights and inputs.
fn infer<M: Model>(params: &Value, precision: Precision) -> Vec<f32> {
    let cx = context(precision, Mode::Inference);
    let model: M = build(params, &Weights::new(&cx, 0, None));
    let batch = model.batch(cx.batch_size, &mut Data::new(0, &cx)).unwrap();
    values(&model.forward(&batch).unwrap())
}

/// Each precision must come as close to f32 as its bits allow. An error of 0 would mean that the
/// precision was not used at all.
fn assert_precisions_agree<M: Model>(params: &Value) {
    let exact = infer::<M>(params, Precision::F32);
    assert_eq!(exact, infer::<M>(params, Precision::F32), "the seed must fix the result");
    let limits = [
        (Precision::F16, 0.01),
        (Precision::Bf16, 0.05),
        (Precision::Int8, 0.05),
        (Precision::Int4, 0.4),
    ];
    for (precision, limit) in limits {
        let error = relative_error(&infer::<M>(params, precision), &exact);
        assert!(error > 0.0 && error < limit, "{precision}: relative error {error}");
    }
}

macro_rules! network_tests {
    ($name:ident, $model:ty) => {
        mod $name {
            use super::*;

            #[test]
            fn inference_matches_pytorch() {
                assert_inference_matches_pytorch::<$model>(stringify!($name));
            }

            #[test]
            fn training_matches_pytorch() {
                assert_training_matches_pytorch::<$model>(stringify!($name));
            }

            #[test]
            fn precisions_agree() {
                assert_precisions_agree::<$model>(&small_params(stringify!($name)));
            }
        }
    };
}

network_tests!(dqn, Dqn);
network_tests!(ppo, Ppo);
network_tests!(liquid, Liquid);
network_tests!(mamba2, Mamba2);
network_tests!(transformer, Transformer);
network_tests!(tft, Tft);

/// Params with which a network is quick to run, yet wide enough to quantize.
pub fn small_params(name: &str) -> Value {
    match name {
        "liquid" => json!({ "hidden": 64, "seq_len": 2 }),
        "mamba2" => json!({
            "d_model": 32, "layers": 2, "d_state": 8, "head_dim": 16,
            "seq_len": 10, "chunk_size": 4,
        }),
        "transformer" => json!({ "d_model": 32, "heads": 4, "layers": 2, "seq_len": 8 }),
        // A layer norm over only two variables would magnify rounding without bound.
        "tft" => json!({
            "static": 4, "known": 4, "unknown": 3,
            "hidden": 32, "heads": 4, "layers": 2, "seq_len": 6, "horizon": 3,
        }),
        _ => json!({ "hidden": [64, 64] }),
    }
}

fn default_parameter_count<M: Model>() -> u64 {
    let weights = Weights::new(&context(Precision::F32, Mode::Training), 0, None);
    build::<M>(&json!({}), &weights);
    weights.into_inventory().footprint.parameters
}

#[test]
fn default_networks_have_their_published_sizes() {
    assert_eq!(default_parameter_count::<Dqn>(), 83_717);
    assert_eq!(default_parameter_count::<Ppo>(), 166_406);
    assert_eq!(default_parameter_count::<Mamba2>(), 1_728_352);
    assert!((91_000_000..=96_000_000).contains(&default_parameter_count::<Tft>()));
}
