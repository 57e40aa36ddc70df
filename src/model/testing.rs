//! Helpers for the tests of models and tensors.

use candle_core::{DType, Device, Tensor};
use serde_json::Value;

use super::context::Context;
use super::interface::Model;
use super::weights::Weights;
use crate::domain::case::{Mode, Precision};

/// A case on the CPU, with a small batch.
pub fn context(precision: Precision, mode: Mode) -> Context {
    let batch_size = 4;
    Context::new(&Device::Cpu, precision, mode, batch_size)
}

/// Builds a model from its params in JSON.
pub fn build<M: Model>(params: &Value, weights: &Weights) -> M {
    let params = serde_json::from_value(params.clone()).unwrap();
    M::build(&params, weights).unwrap()
}

/// All the values of a tensor, in row-major order.
pub fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

/// The Euclidean distance between two vectors, as a share of the length of `exact`.
pub fn relative_error(actual: &[f32], exact: &[f32]) -> f32 {
    let squared_distance: f32 = actual.iter().zip(exact).map(|(a, b)| (a - b).powi(2)).sum();
    let squared_length: f32 = exact.iter().map(|value| value * value).sum();
    (squared_distance / squared_length).sqrt()
}

/// Asserts that the shapes are equal, and that no two values differ by more than `tolerance`.
#[track_caller]
pub fn assert_close(what: &str, actual: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!(actual.dims(), expected.dims(), "{what}");
    for (actual, expected) in values(actual).into_iter().zip(values(expected)) {
        assert!((actual - expected).abs() <= tolerance, "{what}: {actual} against {expected}");
    }
}
