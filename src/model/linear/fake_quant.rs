//! Fake quantization, for quantization-aware training. Values are rounded as ggml would store them
//! but stay in f32, and gradients pass straight through the rounding.
//!
//! ggml stores values in blocks. Each block has a scale, and each value is a whole number of
//! scales, which is called its level here.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Result, Tensor};

/// Rounds `values` to what `format` can store. Their last axis must be a multiple of its block.
pub fn fake_quantize(values: &Tensor, format: GgmlDType) -> Result<Tensor> {
    // The rounding error is added as a constant, so the gradient is that of `values` itself.
    let detached = values.detach();
    let rounding_error = (round_to_format(&detached, format)? - detached)?;
    values + rounding_error
}

fn round_to_format(values: &Tensor, format: GgmlDType) -> Result<Tensor> {
    let blocks = values.reshape(((), format.block_size()))?;
    let range = RangeObserver::observe(&blocks)?;
    let rounded = match format {
        GgmlDType::Q8_0 => round_to_eight_bits(&blocks, &range)?,
        GgmlDType::Q4_0 => round_around_zero(&blocks, &range, 4)?,
        GgmlDType::Q5_0 => round_around_zero(&blocks, &range, 5)?,
        GgmlDType::Q4_1 => round_from_minimum(&blocks, &range, 4)?,
        GgmlDType::Q5_1 => round_from_minimum(&blocks, &range, 5)?,
        // The K formats search for their scales, which only their own quantizer can do.
        _ => QTensor::quantize(values, format)?.dequantize(values.device())?,
    };
    rounded.reshape(values.shape())
}

/// The current minimum and maximum of each block, both `[blocks, 1]`.
///
/// ggml takes its scales from just these, when it converts weights and again for the inputs of each
/// product. The usual moving average would train the model for scales that it never gets.
struct RangeObserver {
    minimum: Tensor,
    maximum: Tensor,
}

impl RangeObserver {
    /// `blocks` is `[blocks, block size]`.
    fn observe(blocks: &Tensor) -> Result<Self> {
        Ok(Self { minimum: blocks.min_keepdim(1)?, maximum: blocks.max_keepdim(1)? })
    }

    fn largest_magnitude(&self) -> Result<Tensor> {
        self.maximum.maximum(&self.minimum.neg()?)
    }

    /// The minimum or the maximum, whichever is further from zero.
    fn furthest_from_zero(&self) -> Result<Tensor> {
        self.maximum.ge(&self.minimum.neg()?)?.where_cond(&self.maximum, &self.minimum)
    }
}

/// Q8_0: the levels run from -127 to 127, and the largest magnitude gets one of those two.
fn round_to_eight_bits(blocks: &Tensor, range: &RangeObserver) -> Result<Tensor> {
    let highest = f32::from(i8::MAX);
    let scale = (range.largest_magnitude()? / f64::from(highest))?;
    round_to_levels(blocks, &scale, -highest, highest)
}

/// Q4_0 and Q5_0: the levels are signed integers, and the value furthest from zero gets the lowest.
fn round_around_zero(blocks: &Tensor, range: &RangeObserver, bits: u32) -> Result<Tensor> {
    let half_of_levels = 2u32.pow(bits - 1) as f32;
    let lowest = -half_of_levels;
    let highest = half_of_levels - 1.0;
    let scale = (range.furthest_from_zero()? / f64::from(lowest))?;
    round_to_levels(blocks, &scale, lowest, highest)
}

/// Q4_1 and Q5_1: the levels are unsigned integers, which count up from the block's minimum.
fn round_from_minimum(blocks: &Tensor, range: &RangeObserver, bits: u32) -> Result<Tensor> {
    let highest = (2u32.pow(bits) - 1) as f32;
    let scale = ((&range.maximum - &range.minimum)? / f64::from(highest))?;
    let above_minimum = blocks.broadcast_sub(&range.minimum)?;
    let rounded = round_to_levels(&above_minimum, &scale, 0.0, highest)?;
    rounded.broadcast_add(&round_to_f16(&range.minimum)?)
}

/// Rounds each value to the nearest multiple of its block's scale, within the given levels.
fn round_to_levels(blocks: &Tensor, scale: &Tensor, lowest: f32, highest: f32) -> Result<Tensor> {
    // A block of zeros has a scale of 0, which is replaced by 1 to divide by.
    let inverse_scale = (scale + scale.eq(0f32)?.to_dtype(DType::F32)?)?.recip()?;
    let half_a_level_up = (blocks.broadcast_mul(&inverse_scale)? + 0.5)?;
    let nearest_levels = half_a_level_up.floor()?;
    let levels = nearest_levels.clamp(lowest, highest)?;
    levels.broadcast_mul(&round_to_f16(scale)?)
}

/// ggml stores each block's scale and minimum in f16.
fn round_to_f16(values: &Tensor) -> Result<Tensor> {
    values.to_dtype(DType::F16)?.to_dtype(DType::F32)
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;
    use crate::model::random;
    use crate::model::testing::{assert_close, values};

    const FORMATS: [GgmlDType; 6] = [
        GgmlDType::Q8_0,
        GgmlDType::Q4_0,
        GgmlDType::Q5_0,
        GgmlDType::Q4_1,
        GgmlDType::Q5_1,
        GgmlDType::Q4K,
    ];

    /// A random matrix whose first block is all zeros.
    fn weight() -> Var {
        let shape = (9, 256).into();
        let mut drawn = random::draw(&mut random::generator(0, ""), random::symmetric(1.0), &shape);
        drawn[..32].fill(0.0);
        Var::from_vec(drawn, shape, &Device::Cpu).unwrap()
    }

    #[test]
    fn it_gives_what_the_real_format_stores() {
        let weight = weight();
        for format in FORMATS {
            let fake = fake_quantize(&weight, format).unwrap();
            let stored = QTensor::quantize(&weight, format).unwrap();
            let real = stored.dequantize(&Device::Cpu).unwrap();
            assert_close(&format!("{format:?}"), &fake, &real, 1e-6);
        }
    }

    #[test]
    fn gradients_pass_straight_through() {
        let weight = weight();
        for format in FORMATS {
            let fake = fake_quantize(&weight, format).unwrap();
            let store = fake.sum_all().unwrap().backward().unwrap();
            let gradients = values(store.get(&weight).unwrap());
            assert!(gradients.iter().all(|&gradient| gradient == 1.0), "{format:?}");
        }
    }
}
