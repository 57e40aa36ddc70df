//! Fake quantization: values are rounded as ggml would store them, and gradients pass straight through.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Result, Tensor};

/// The least and greatest value of each block, as it is now. ggml takes its scales from just these,
/// when converting weights and again for each product's inputs. A moving average would train the
/// model for scales that it never gets.
struct RangeObserver {
    low: Tensor,
    high: Tensor,
}

impl RangeObserver {
    /// `blocks` is `[blocks, block size]`.
    fn observe(blocks: &Tensor) -> Result<Self> {
        Ok(Self { low: blocks.min_keepdim(1)?, high: blocks.max_keepdim(1)? })
    }

    fn magnitude(&self) -> Result<Tensor> {
        self.high.maximum(&self.low.neg()?)
    }

    /// The end that is further from zero, with its sign.
    fn extreme(&self) -> Result<Tensor> {
        self.high.ge(&self.low.neg()?)?.where_cond(&self.high, &self.low)
    }
}

/// Scales and offsets are stored in f16.
fn as_stored(values: &Tensor) -> Result<Tensor> {
    values.to_dtype(DType::F16)?.to_dtype(DType::F32)
}

/// The nearest multiple of each block's `step`, from `lowest` to `highest` of them.
fn snap(blocks: &Tensor, step: &Tensor, lowest: f32, highest: f32) -> Result<Tensor> {
    let inverse = (step + step.eq(0f32)?.to_dtype(DType::F32)?)?.recip()?;
    (blocks.broadcast_mul(&inverse)? + 0.5)?
        .floor()?
        .clamp(lowest, highest)?
        .broadcast_mul(&as_stored(step)?)
}

fn rounded(values: &Tensor, format: GgmlDType) -> Result<Tensor> {
    let blocks = values.reshape(((), format.block_size()))?;
    let range = RangeObserver::observe(&blocks)?;
    let centred =
        |half: f32| snap(&blocks, &(range.extreme()? / f64::from(-half))?, -half, half - 1.0);
    let offset = |top: f32| {
        let step = ((&range.high - &range.low)? / f64::from(top))?;
        snap(&blocks.broadcast_sub(&range.low)?, &step, 0.0, top)?
            .broadcast_add(&as_stored(&range.low)?)
    };
    match format {
        GgmlDType::Q8_0 => snap(&blocks, &(range.magnitude()? / 127.0)?, -127.0, 127.0),
        GgmlDType::Q4_0 => centred(8.0),
        GgmlDType::Q5_0 => centred(16.0),
        GgmlDType::Q4_1 => offset(15.0),
        GgmlDType::Q5_1 => offset(31.0),
        // The K formats search for their scales, which only their own quantizer can do.
        _ => QTensor::quantize(values, format)?.dequantize(values.device()),
    }?
    .reshape(values.shape())
}

/// The last axis must be a multiple of the format's block.
pub fn fake_quantize(values: &Tensor, format: GgmlDType) -> Result<Tensor> {
    let plain = values.detach();
    values + (rounded(&plain, format)? - plain)?
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;
    use crate::kinds::networks::tests::values;
    use crate::model::random;

    #[test]
    fn it_gives_what_the_real_format_stores_and_passes_gradients_through() {
        let shape = (9, 256).into();
        let mut drawn = random::draw(&mut random::generator(0, ""), random::symmetric(1.0), &shape);
        drawn[..32].fill(0.0);
        let weight = Var::from_vec(drawn, shape, &Device::Cpu).unwrap();
        for format in [
            GgmlDType::Q8_0,
            GgmlDType::Q4_0,
            GgmlDType::Q5_0,
            GgmlDType::Q4_1,
            GgmlDType::Q5_1,
            GgmlDType::Q4K,
        ] {
            let fake = fake_quantize(&weight, format).unwrap();
            let real =
                QTensor::quantize(&weight, format).unwrap().dequantize(&Device::Cpu).unwrap();
            let differing = values(&fake)
                .into_iter()
                .zip(values(&real))
                .filter(|(a, b)| (a - b).abs() > 1e-6 || a.is_nan());
            assert_eq!(differing.count(), 0, "{format:?}");
            let gradients = fake.sum_all().unwrap().backward().unwrap();
            assert!(
                values(gradients.get(&weight).unwrap()).iter().all(|&gradient| gradient == 1.0)
            );
        }
    }
}
