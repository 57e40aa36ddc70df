//! Ends a case of an absurd size early, before it has taken the machine's memory or its time.
//!
//! One tensor that is too large fails at once. The trouble is a count, such as `layers`, since a
//! loop takes its memory a little at a time.

use candle_core::Shape;

use super::context::Context;
use super::precision::activation_dtype;
use super::random;
use crate::domain::param_error::ParamError;
use crate::meter::heap;

/// The most layers, or other parts with weights of their own, that a built-in kind builds.
const MAX_LAYERS: usize = 100_000;
/// The most steps that a built-in kind takes, one after another, through one sequence.
const MAX_TIME_STEPS: usize = 1_000_000;

/// Refuses too many layers. `key` is the param that counts them.
pub fn check_layers(key: &str, count: usize) -> Result<(), ParamError> {
    if count > MAX_LAYERS {
        return Err(ParamError::new(key, format!("{count} is over the limit of 100,000")));
    }
    Ok(())
}

/// Refuses a loop over too many time steps. `formula` says how they follow from the params.
pub fn check_time_steps(key: &str, steps: usize, formula: &str) -> Result<(), ParamError> {
    if steps > MAX_TIME_STEPS {
        let problem = format!("{formula} is over the limit of 1,000,000 steps through a sequence");
        return Err(ParamError::new(key, problem));
    }
    Ok(())
}

/// Ends a case on a CPU as out of memory if `bytes` more would not fit. A card needs no such
/// check, since it fills up without harm to the machine.
pub fn expect_on_device(bytes: u64, cx: &Context) {
    if cx.device.is_cpu() {
        heap::expect(bytes);
    }
}

/// Like [`expect_on_device`], for a tensor of this shape that a step will make.
pub fn expect_activation(shape: impl Into<Shape>, cx: &Context) {
    let values = random::elements(&shape.into());
    expect_on_device(values.saturating_mul(activation_dtype(cx).size_in_bytes() as u64), cx);
}
