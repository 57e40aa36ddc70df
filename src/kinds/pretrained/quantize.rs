//! Quantizes a checkpoint while it loads.
//!
//! candle's quantized decoders read only GGUF files. So this presents the checkpoint as a GGUF
//! file that exists on no disk, and converts each tensor when candle reads it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Seek, SeekFrom};

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value, VersionedMagic};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Shape, Tensor};

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::decoders::Family;
use super::gguf::stored_bytes;
use super::layout::{self, Dim, LAYER_PLACEHOLDER, Mapping};
use crate::meter::preparation::prepare;
use crate::recorder::Failure;

/// The GGUF keys that hold whole numbers, each with the config's key for the same value.
const INTEGER_KEYS: [(&str, &str); 10] = [
    ("block_count", "num_hidden_layers"),
    ("context_length", "max_position_embeddings"),
    ("embedding_length", "hidden_size"),
    ("feed_forward_length", "intermediate_size"),
    ("attention.head_count", "num_attention_heads"),
    ("attention.head_count_kv", "num_key_value_heads"),
    ("attention.key_length", "head_dim"),
    ("attention.value_length", "head_dim"),
    ("attention.sliding_window", "sliding_window"),
    ("attention.sliding_window_type", "sliding_window_pattern"),
];

/// The GGUF keys that hold floats, each with the config's key for the same value.
const FLOAT_KEYS: [(&str, &str); 4] = [
    ("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
    ("attention.layer_norm_epsilon", "layer_norm_eps"),
    ("rope.freq_base", "rope_theta"),
    ("rope.local_freq_base", "rope_local_base_freq"),
];

/// The header of a GGUF file with the checkpoint's weights, and a reader of that file's tensors.
pub fn as_gguf(
    family: &Family,
    config: &Config,
    checkpoint: Checkpoint,
    format: GgmlDType,
) -> Result<(Content, QuantizingReader), Failure> {
    let mut tensor_infos = HashMap::new();
    let mut conversions = BTreeMap::new();
    let mut offset = 0;
    for mappings in mappings_by_tensor(family) {
        let name_pattern = mappings[0].gguf_name;
        // Phi-2's head has a bias, so its loader never ties it to the embedding.
        if name_pattern == layout::HEAD && checkpoint.is_tied && family.architecture != "phi2" {
            continue;
        }
        let is_per_layer = name_pattern.starts_with(LAYER_PLACEHOLDER);
        let layers = if is_per_layer { config.size("num_hidden_layers")? } else { 1 };
        for layer in 0..layers {
            let name = name_pattern.replace(LAYER_PLACEHOLDER, &format!("blk.{layer}."));
            if tensor_infos.contains_key(&name) {
                continue;
            }
            let conversion = Conversion::plan(mappings, layer, family, config, format)?;
            let shape = concatenated_shape(&conversion.parts);
            let info = TensorInfo { ggml_dtype: conversion.format, shape, offset };
            conversions.insert(offset, conversion);
            offset = offset.saturating_add(stored_bytes(&info));
            tensor_infos.insert(name, info);
        }
    }
    let header = Content {
        magic: VersionedMagic::GgufV3,
        metadata: metadata(family.architecture, config),
        tensor_infos,
        tensor_data_offset: 0,
    };
    Ok((header, QuantizingReader { checkpoint, conversions, position: 0 }))
}

/// The family's mappings, grouped by the GGUF tensor that they make up.
fn mappings_by_tensor(family: &Family) -> impl Iterator<Item = &'static [Mapping]> {
    family.layout.iter().flat_map(|group| group.chunk_by(|a, b| a.gguf_name == b.gguf_name))
}

/// The config, as the metadata of a GGUF header.
fn metadata(architecture: &str, config: &Config) -> HashMap<String, Value> {
    let mut metadata = HashMap::new();
    let mut insert = |key: &str, value| metadata.insert(format!("{architecture}.{key}"), value);
    for (gguf_key, config_key) in INTEGER_KEYS {
        if let Some(number) = config.get(config_key).as_f64() {
            insert(gguf_key, Value::U32(number as u32));
        }
    }
    for (gguf_key, config_key) in FLOAT_KEYS {
        if let Some(number) = config.get(config_key).as_f64() {
            insert(gguf_key, Value::F32(number as f32));
        }
    }
    if let Some(head_dim) = config.get("head_dim").as_f64() {
        let rotary_share = config.get("partial_rotary_factor").as_f64().unwrap_or(1.0);
        insert("rope.dimension_count", Value::U32((head_dim * rotary_share) as u32));
    }
    metadata
}

/// One of the checkpoint's tensors.
struct Part {
    name: String,
    shape: Shape,
}

impl Part {
    fn new(mapping: &Mapping, layer: usize, config: &Config) -> Result<Self, Failure> {
        let mut dims = Vec::new();
        for &dim in mapping.shape {
            dims.push(dim_length(dim, config)?);
        }
        let prefix = format!("model.layers.{layer}.");
        let name = mapping.checkpoint_name.replace(LAYER_PLACEHOLDER, &prefix);
        Ok(Self { name, shape: Shape::from(dims) })
    }
}

fn dim_length(dim: Dim, config: &Config) -> Result<usize, Failure> {
    Ok(match dim {
        Dim::Vocabulary => config.size("vocab_size")?,
        Dim::Hidden => config.size("hidden_size")?,
        Dim::Intermediate => config.size("intermediate_size")?,
        Dim::GateAndUp => 2 * config.size("intermediate_size")?,
        Dim::HeadWidth => config.size("head_dim")?,
        Dim::Queries => config.size("num_attention_heads")? * config.size("head_dim")?,
        Dim::Keys => config.size("num_key_value_heads")? * config.size("head_dim")?,
        Dim::Qkv => dim_length(Dim::Queries, config)? + 2 * dim_length(Dim::Keys, config)?,
    })
}

/// The shape of the parts, once they are concatenated along their first dimension.
fn concatenated_shape(parts: &[Part]) -> Shape {
    let mut dims = parts[0].shape.dims().to_vec();
    dims[0] = parts.iter().map(|part| part.shape.dims()[0]).sum();
    Shape::from(dims)
}

/// How to make one tensor of the GGUF file.
struct Conversion {
    /// The checkpoint's tensors to concatenate.
    parts: Vec<Part>,
    format: GgmlDType,
    /// If set, the rows of each attention head of this width are interleaved.
    interleaved_head_dim: Option<usize>,
    /// Gemma's checkpoints store each weight of a norm minus one.
    adds_one: bool,
}

impl Conversion {
    /// `mappings` are those of one GGUF tensor.
    fn plan(
        mappings: &[Mapping],
        layer: usize,
        family: &Family,
        config: &Config,
        wanted_format: GgmlDType,
    ) -> Result<Self, Failure> {
        let mut parts = Vec::new();
        for mapping in mappings {
            parts.push(Part::new(mapping, layer, config)?);
        }
        let format = format_for_shape(wanted_format, &concatenated_shape(&parts));

        let name = mappings[0].gguf_name;
        let is_query_or_key = name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight");
        let interleaved_head_dim = if is_query_or_key && family.architecture == "llama" {
            Some(config.size("head_dim")?)
        } else {
            None
        };
        let adds_one = family.architecture == "gemma3" && name.ends_with("norm.weight");
        Ok(Self { parts, format, interleaved_head_dim, adds_one })
    }

    fn run(&self, checkpoint: &Checkpoint) -> candle_core::Result<QTensor> {
        let mut parts = Vec::new();
        for part in &self.parts {
            parts.push(checkpoint.tensor(&part.name, &part.shape, DType::F32)?);
        }
        prepare(|| {
            let mut tensor = Tensor::cat(&parts, 0)?;
            if let Some(head_dim) = self.interleaved_head_dim {
                tensor = interleave_head_halves(&tensor, head_dim)?;
            }
            if self.adds_one {
                tensor = (tensor + 1.0)?;
            }
            QTensor::quantize(&tensor, self.format)
        })
    }
}

/// The wanted format, if the tensor is a matrix whose rows hold whole blocks of it. Otherwise the
/// format that llama.cpp's own quantizer would fall back on.
fn format_for_shape(wanted: GgmlDType, shape: &Shape) -> GgmlDType {
    let &[_rows, columns] = shape.dims() else { return GgmlDType::F32 };
    let fallback = match wanted {
        GgmlDType::Q2K | GgmlDType::Q3K => GgmlDType::Q4_0,
        GgmlDType::Q4K => GgmlDType::Q5_0,
        GgmlDType::Q5K => GgmlDType::Q5_1,
        _ => GgmlDType::Q8_0,
    };
    if columns.is_multiple_of(wanted.block_size()) {
        wanted
    } else if columns.is_multiple_of(fallback.block_size()) {
        fallback
    } else {
        GgmlDType::F32
    }
}

/// Reorders each head's rows from `a0 a1 b0 b1` to `a0 b0 a1 b1`. The rotary embedding of
/// `transformers` pairs the two halves of a head, while that of llama.cpp pairs neighbours.
fn interleave_head_halves(matrix: &Tensor, head_dim: usize) -> candle_core::Result<Tensor> {
    let (rows, columns) = matrix.dims2()?;
    let heads = rows / head_dim;
    matrix.reshape((heads, 2, head_dim / 2, columns))?.transpose(1, 2)?.reshape((rows, columns))
}

/// Reads like the tensor data of a GGUF file. It relies on how candle loads a tensor: one seek to
/// the tensor's offset, and then one read of all its bytes.
pub struct QuantizingReader {
    checkpoint: Checkpoint,
    /// By each tensor's offset in the file.
    conversions: BTreeMap<u64, Conversion>,
    position: u64,
}

impl Read for QuantizingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(conversion) = self.conversions.get(&self.position) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let tensor = conversion.run(&self.checkpoint).map_err(io::Error::other)?;
        let bytes = tensor.data().map_err(io::Error::other)?;
        bytes.as_ref().read(buffer)
    }
}

impl Seek for QuantizingReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.position = match target {
            SeekFrom::Start(position) => position,
            // candle also seeks to the end, to check that the file is long enough.
            SeekFrom::End(_) | SeekFrom::Current(_) => u64::MAX,
        };
        Ok(self.position)
    }
}
