//! Checks a card against the CPU before any of its figures are trusted.
//!
//! candle's quantized kernels hold machine code for one architecture, and nothing checks their
//! launch. On another card they would return nonsense, very quickly.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{DType, Device, Module, Result, Tensor, bail};

use crate::domain::protocol::Message;
use crate::meter::{self, Request};
use crate::recorder::{Channel, Failure};

const WIDTH: usize = 256;
/// Up to eight rows go through one family of quantized kernels, and more through another.
const ROWS: [usize; 2] = [1, 32];
/// Far above rounding, and far below what a kernel that did not run gives.
const TOLERANCE: f32 = 0.05;

/// Also reports the process's memory with all these kernels loaded, which gives its overhead.
pub fn check(ordinal: usize, out: &mut Channel) -> std::result::Result<(), Failure> {
    let mut meter = meter::open(&Request {
        ordinal: Some(ordinal),
        limit: None,
        count_only: false,
        is_external: false,
    })?;
    meter.start()?;
    for rows in ROWS {
        for (name, format) in [("dense", None), ("quantized", Some(GgmlDType::Q8_0))] {
            let actual = product(rows, format, meter.device())?;
            if !meter.is_virtual() {
                compare(name, &actual, &product(rows, format, &Device::Cpu)?)?;
            }
        }
    }
    let resident = meter.live()?;
    meter.finish(resident)?.into_iter().for_each(|figure| out.send(&Message::Measurement(figure)));
    Ok(())
}

fn product(rows: usize, format: Option<GgmlDType>, device: &Device) -> Result<Tensor> {
    let waves = |rows: usize, pitch: f64| {
        let steps = Tensor::arange(0, (rows * WIDTH) as u32, &Device::Cpu)?.to_dtype(DType::F32)?;
        (steps * pitch)?.sin()?.reshape((rows, WIDTH))
    };
    // Close pitches keep the products large, so that rounding stays small beside them.
    let (x, weight) = (waves(rows, 0.701)?.to_device(device)?, waves(WIDTH, 0.7)?);
    let product = match format {
        None => x.matmul(&weight.to_device(device)?.t()?)?,
        Some(format) => {
            QMatMul::QTensor(QTensor::quantize_onto(&weight, format, device)?.into()).forward(&x)?
        }
    };
    // cuBLAS does not use candle's kernels, so one of those takes part too.
    (product * 0.5)?.to_device(&Device::Cpu)
}

fn compare(name: &str, actual: &Tensor, expected: &Tensor) -> Result<()> {
    let norm = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
    let error = norm(&(actual - expected)?)? / norm(expected)?;
    if error.is_nan() || error > TOLERANCE {
        bail!("a {name} product differs from the CPU's by {:.0}%", error * 100.0);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_passes_and_nonsense_does_not() {
        for rows in ROWS {
            let exact = product(rows, None, &Device::Cpu).unwrap();
            compare("", &product(rows, Some(GgmlDType::Q8_0), &Device::Cpu).unwrap(), &exact)
                .unwrap();
            compare("", &exact.zeros_like().unwrap(), &exact).unwrap_err();
            compare("", &(&exact * f64::NAN).unwrap(), &exact).unwrap_err();
        }
    }
}
