//! Holds each network to a PyTorch reference, which `tests/golden/generate.py` saved.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};
use serde_json::json;

use crate::domain::case::{Mode, Precision};
use crate::kinds::CANDLE_VERSION;
use crate::model::{Context, Data, Model, Weights, weights};

const TOLERANCE: f32 = 1e-4;

pub fn context(precision: Precision, mode: Mode) -> Context {
    Context::new(&Device::Cpu, precision, mode, 4)
}

pub fn build<M: Model>(params: &serde_json::Value, weights: &Weights) -> M {
    M::build(&serde_json::from_value(params.clone()).unwrap(), weights).unwrap()
}

pub fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

#[track_caller]
pub fn assert_close(what: &str, actual: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(actual.dims(), expected.dims(), "{what}");
    for (actual, expected) in values(actual).into_iter().zip(values(expected)) {
        assert!((actual - expected).abs() <= tolerance, "{what}: {actual} against {expected}");
    }
}

/// The output in both modes, the loss, and the gradient of every parameter.
fn matches_pytorch<M: Model>(name: &str) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden");
    let golden =
        candle_core::safetensors::load(format!("{folder}/{name}.safetensors"), &Device::Cpu)
            .unwrap();
    let params: serde_json::Value =
        serde_json::from_slice(&std::fs::read(format!("{folder}/params.json")).unwrap()).unwrap();
    let saved: HashMap<_, _> = golden
        .iter()
        .filter_map(|(key, tensor)| Some((key.strip_prefix("weight.")?.to_owned(), tensor.clone())))
        .collect();
    let batch: Vec<_> =
        (0..).map_while(|index| golden.get(&format!("batch.{index}")).cloned()).collect();

    let weights = Weights::new(&context(Precision::F32, Mode::Inference), 0, Some(saved.clone()));
    let output = build::<M>(&params[name], &weights).forward(&batch).unwrap();
    assert_close("inference output", &output, &golden["output"], TOLERANCE);
    assert!(!output.track_op(), "inference must keep no graph");

    let weights = Weights::new(&context(Precision::F32, Mode::Training), 0, Some(saved.clone()));
    let model: M = build(&params[name], &weights);
    assert_close("training output", &model.forward(&batch).unwrap(), &golden["output"], TOLERANCE);
    let loss = model.loss(&batch).unwrap();
    assert_close("loss", &loss, &golden["loss"], TOLERANCE);
    let gradients = loss.backward().unwrap();
    let variables = weights.into_ledger().trained;
    assert_eq!(variables.len(), saved.len());
    for weights::Trained { name: key, working: variable, .. } in variables {
        let gradient =
            gradients.get(&variable).unwrap_or_else(|| panic!("`{key}` has no gradient"));
        assert!(values(gradient).iter().any(|&value| value != 0.0), "`{key}` has a zero gradient");
        assert_close(&key, gradient, &golden[&format!("gradient.{key}")], TOLERANCE);
    }
}

fn infer<M: Model>(params: &serde_json::Value, precision: Precision) -> Vec<f32> {
    let cx = context(precision, Mode::Inference);
    let model: M = build(params, &Weights::new(&cx, 0, None));
    values(&model.forward(&model.batch(cx.batch_size, &mut Data::new(0, &cx)).unwrap()).unwrap())
}

/// Each precision computes the same function, about as closely as its bits allow, and not exactly.
fn precisions_agree<M: Model>(params: &serde_json::Value) {
    let exact = infer::<M>(params, Precision::F32);
    assert_eq!(exact, infer::<M>(params, Precision::F32), "the seed must fix the result");
    let limits = [
        (Precision::F16, 0.01),
        (Precision::Bf16, 0.05),
        (Precision::Int8, 0.05),
        (Precision::Int4, 0.4),
    ];
    for (precision, limit) in limits {
        let output = infer::<M>(params, precision);
        let distance: f32 = output.iter().zip(&exact).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (distance / exact.iter().map(|value| value * value).sum::<f32>()).sqrt();
        assert!(error > 0.0 && error < limit, "{precision}: relative error {error}");
    }
}

macro_rules! network_tests {
    ($name:ident, $model:ty) => {
        mod $name {
            use super::*;

            #[test]
            fn matches_pytorch() {
                super::matches_pytorch::<$model>(stringify!($name));
            }

            #[test]
            fn precisions_agree() {
                super::precisions_agree::<$model>(&small(stringify!($name)));
            }
        }
    };
}

network_tests!(dqn, crate::kinds::networks::dqn::Dqn);
network_tests!(ppo, crate::kinds::networks::ppo::Ppo);
network_tests!(liquid, crate::kinds::networks::liquid::Liquid);
network_tests!(mamba2, crate::kinds::networks::mamba2::Mamba2);
network_tests!(transformer, crate::kinds::networks::transformer::Transformer);
network_tests!(tft, crate::kinds::networks::tft::Tft);

/// Params that are quick to run, and wide enough to quantize.
pub fn small(name: &str) -> serde_json::Value {
    match name {
        "liquid" => json!({ "hidden": 64, "seq_len": 2 }),
        "mamba2" => {
            json!({ "d_model": 32, "layers": 2, "d_state": 8, "head_dim": 16, "seq_len": 10, "chunk_size": 4 })
        }
        "transformer" => json!({ "d_model": 32, "heads": 4, "layers": 2, "seq_len": 8 }),
        // A layer norm over only two variables would magnify rounding without bound.
        "tft" => json!({
            "static": 4, "known": 4, "unknown": 3, "hidden": 32, "heads": 4, "layers": 2, "seq_len": 6, "horizon": 3,
        }),
        _ => json!({ "hidden": [64, 64] }),
    }
}

#[test]
fn default_networks_have_their_published_sizes() {
    fn parameters<M: Model>() -> u64 {
        let weights = Weights::new(&context(Precision::F32, Mode::Training), 0, None);
        build::<M>(&json!({}), &weights);
        weights.into_ledger().size.parameters
    }
    assert_eq!(parameters::<super::dqn::Dqn>(), 83_717);
    assert_eq!(parameters::<super::ppo::Ppo>(), 166_406);
    assert_eq!(parameters::<super::mamba2::Mamba2>(), 1_728_352);
    assert!((91_000_000..=96_000_000).contains(&parameters::<super::tft::Tft>()));
}

#[test]
fn tied_weights_count_once() {
    let weights = Weights::new(&context(Precision::Int8, Mode::Inference), 0, None);
    weights.linear("shared", (32, 4), false).unwrap();
    weights.linear("shared", (32, 4), false).unwrap();
    candle_nn::linear_no_bias(32, 4, weights.vars().pp("stock")).unwrap();
    let ledger = weights.into_ledger().size;
    assert_eq!((ledger.parameters, ledger.bytes), (256, 4 * 34 + 128 * 4));
    assert_eq!(ledger.unquantized, ["stock.weight"]);
}

#[test]
fn the_recorded_candle_version_is_the_pinned_one() {
    assert!(include_str!("../../../Cargo.toml").contains(&format!("\"={CANDLE_VERSION}\"")));
}
