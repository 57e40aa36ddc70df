//! What each precision means in candle's types.

use candle_core::DType;
use candle_core::quantized::GgmlDType;

use super::context::Context;
use crate::domain::case::Precision;

/// The type of the values that flow between layers. Quantized products take and give f32.
pub fn activation_dtype(cx: &Context) -> DType {
    match cx.precision {
        Precision::F16 => DType::F16,
        Precision::Bf16 => DType::BF16,
        _ => DType::F32,
    }
}

/// The ggml format in which matrices are stored, if the precision is a quantized one.
pub fn quantized_format(precision: Precision) -> Option<GgmlDType> {
    match precision {
        Precision::F32 | Precision::F16 | Precision::Bf16 | Precision::Native => None,
        Precision::Int8 | Precision::Int8Cached => Some(GgmlDType::Q8_0),
        Precision::Int4 => Some(GgmlDType::Q4_0),
        Precision::Q4_1 => Some(GgmlDType::Q4_1),
        Precision::Q5_0 => Some(GgmlDType::Q5_0),
        Precision::Q5_1 => Some(GgmlDType::Q5_1),
        Precision::Q2K => Some(GgmlDType::Q2K),
        Precision::Q3K => Some(GgmlDType::Q3K),
        Precision::Q4K => Some(GgmlDType::Q4K),
        Precision::Q5K => Some(GgmlDType::Q5K),
        Precision::Q6K => Some(GgmlDType::Q6K),
    }
}
