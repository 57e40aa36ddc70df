//! The sizes and formats of the tensors that a GGUF header lists.

use std::collections::BTreeMap;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{Content, TensorInfo};

use crate::model::{Footprint, random};

/// The bytes that a tensor takes in the file.
pub fn stored_bytes(tensor: &TensorInfo) -> u64 {
    let blocks = random::elements(&tensor.shape) / tensor.ggml_dtype.block_size() as u64;
    blocks.saturating_mul(tensor.ggml_dtype.type_size() as u64)
}

fn is_matrix(tensor: &TensorInfo) -> bool {
    tensor.shape.rank() > 1
}

/// The size of the file's weights.
pub fn footprint(header: &Content) -> Footprint {
    let mut footprint = Footprint::default();
    for (name, tensor) in &header.tensor_infos {
        // The factors of rope scaling are saved as tensors, but they are not weights.
        if name.starts_with("rope_") {
            continue;
        }
        footprint.parameters = footprint.parameters.saturating_add(random::elements(&tensor.shape));
        footprint.bytes = footprint.bytes.saturating_add(stored_bytes(tensor));
        let is_quantized = tensor.ggml_dtype.block_size() != 1;
        if is_quantized {
            footprint.quantized += 1;
        } else if is_matrix(tensor) {
            footprint.unquantized.push(name.clone());
        }
    }
    // In a file with no quantization at all, a matrix of floats is not worth reporting.
    if footprint.quantized == 0 {
        footprint.unquantized.clear();
    }
    footprint
}

/// The formats of the matrices and how many have each, as in "Q4_K (97), Q6_K (33)".
pub fn describe_formats(header: &Content) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for matrix in header.tensor_infos.values().filter(|tensor| is_matrix(tensor)) {
        // candle's `Q4K` is llama.cpp's `Q4_K`.
        let format = format!("{:?}", matrix.ggml_dtype).replace('K', "_K");
        *counts.entry(format).or_default() += 1;
    }
    let descriptions: Vec<String> =
        counts.iter().map(|(format, count)| format!("{format} ({count})")).collect();
    descriptions.join(", ")
}

pub fn all_matrices_have_format(header: &Content, format: GgmlDType) -> bool {
    let mut matrices = header.tensor_infos.values().filter(|tensor| is_matrix(tensor));
    matrices.all(|matrix| matrix.ggml_dtype == format)
}
