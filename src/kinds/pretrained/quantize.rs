//! Quantizes a checkpoint while it loads. candle's quantized decoders read only GGUF, so this is a
//! made-up GGUF file, each of whose tensors is converted when it is read.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Seek, SeekFrom};

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value, VersionedMagic};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Shape, Tensor};

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::decoders::Family;
use super::gguf::stored_bytes;
use super::layout::{self, Dim};
use crate::meter::preparation::prepare;
use crate::recorder::Failure;

/// One tensor of the file.
struct Recipe {
    /// The checkpoint's tensors, whose rows are joined.
    parts: Vec<(String, Shape)>,
    format: GgmlDType,
    /// llama.cpp rotates neighbouring pairs of a head, where `transformers` pairs its two halves.
    interleaved_head: Option<usize>,
    /// Gemma saves its norms less one.
    adds_one: bool,
}

pub struct Converter {
    checkpoint: Checkpoint,
    /// By their offsets.
    recipes: BTreeMap<u64, Recipe>,
    position: u64,
}

/// The format that llama.cpp's own quantizer would turn to where rows hold no whole blocks.
fn format_for(wanted: GgmlDType, shape: &[usize]) -> GgmlDType {
    let fallback = match wanted {
        GgmlDType::Q2K | GgmlDType::Q3K => GgmlDType::Q4_0,
        GgmlDType::Q4K => GgmlDType::Q5_0,
        GgmlDType::Q5K => GgmlDType::Q5_1,
        _ => GgmlDType::Q8_0,
    };
    let fits = |format: &GgmlDType| matches!(shape, [_, width] if width.is_multiple_of(format.block_size()));
    [wanted, fallback].into_iter().find(fits).unwrap_or(GgmlDType::F32)
}

fn length(dim: Dim, config: &Config) -> Result<usize, Failure> {
    let heads = |key| Ok::<_, Failure>(config.size(key)? * config.size("head_dim")?);
    Ok(match dim {
        Dim::Vocabulary => config.size("vocab_size")?,
        Dim::Hidden => config.size("hidden_size")?,
        Dim::Inner => config.size("intermediate_size")?,
        Dim::TwoInner => 2 * config.size("intermediate_size")?,
        Dim::Head => config.size("head_dim")?,
        Dim::Queries => heads("num_attention_heads")?,
        Dim::Keys => heads("num_key_value_heads")?,
        Dim::Qkv => heads("num_attention_heads")? + 2 * heads("num_key_value_heads")?,
    })
}

fn metadata(architecture: &str, config: &Config) -> HashMap<String, Value> {
    let sizes = [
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
    let numbers = [
        ("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
        ("attention.layer_norm_epsilon", "layer_norm_eps"),
        ("rope.freq_base", "rope_theta"),
        ("rope.local_freq_base", "rope_local_base_freq"),
    ];
    let number = |key| config.get(key).as_f64();
    let rotated =
        number("head_dim").map(|head| head * number("partial_rotary_factor").unwrap_or(1.0));
    let sizes = sizes
        .into_iter()
        .map(|(name, key)| (name, number(key)))
        .chain([("rope.dimension_count", rotated)]);
    sizes
        .filter_map(|(name, size)| Some((name, Value::U32(size? as u32))))
        .chain(
            numbers
                .into_iter()
                .filter_map(|(name, key)| Some((name, Value::F32(number(key)? as f32)))),
        )
        .map(|(name, value)| (format!("{architecture}.{name}"), value))
        .collect()
}

/// The file's header, and the reader of its tensors.
pub fn as_gguf(
    family: &Family,
    config: &Config,
    checkpoint: Checkpoint,
    wanted: GgmlDType,
) -> Result<(Content, Converter), Failure> {
    let (mut tensor_infos, mut recipes, mut offset) = (HashMap::new(), BTreeMap::new(), 0);
    for rows in family.layout.iter().flat_map(|group| group.chunk_by(|a, b| a.0 == b.0)) {
        let name = rows[0].0;
        // Phi-2's head has a bias, so its loader never ties it.
        if name == layout::HEAD && checkpoint.is_tied && family.architecture != "phi2" {
            continue;
        }
        for layer in 0..if name.starts_with('#') { config.size("num_hidden_layers")? } else { 1 } {
            let name = name.replace('#', &format!("blk.{layer}."));
            if tensor_infos.contains_key(&name) {
                continue;
            }
            let part = |(_, saved, dims): &layout::Row| {
                let dims =
                    dims.iter().map(|&dim| length(dim, config)).collect::<Result<Vec<_>, _>>()?;
                Ok((saved.replace('#', &format!("model.layers.{layer}.")), Shape::from(dims)))
            };
            let parts = rows.iter().map(part).collect::<Result<Vec<_>, Failure>>()?;
            let mut shape = parts[0].1.dims().to_vec();
            shape[0] = parts.iter().map(|(_, part)| part.dims()[0]).sum();
            let is_rotated = name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight");
            let recipe = Recipe {
                parts,
                format: format_for(wanted, &shape),
                interleaved_head: (is_rotated && family.architecture == "llama")
                    .then_some(config.size("head_dim")?),
                adds_one: family.architecture == "gemma3" && name.ends_with("norm.weight"),
            };
            let info = TensorInfo { ggml_dtype: recipe.format, shape: shape.into(), offset };
            recipes.insert(offset, recipe);
            offset = offset.saturating_add(stored_bytes(&info));
            tensor_infos.insert(name, info);
        }
    }
    let metadata = metadata(family.architecture, config);
    let content =
        Content { magic: VersionedMagic::GgufV3, metadata, tensor_infos, tensor_data_offset: 0 };
    Ok((content, Converter { checkpoint, recipes, position: 0 }))
}

impl Converter {
    fn convert(&self, recipe: &Recipe) -> candle_core::Result<QTensor> {
        let parts = recipe
            .parts
            .iter()
            .map(|(name, shape)| self.checkpoint.tensor(name, shape, DType::F32));
        let parts = parts.collect::<candle_core::Result<Vec<_>>>()?;
        prepare(|| {
            let mut tensor = Tensor::cat(&parts, 0)?;
            if let Some(head) = recipe.interleaved_head {
                let (rows, width) = tensor.dims2()?;
                tensor = tensor
                    .reshape((rows / head, 2, head / 2, width))?
                    .transpose(1, 2)?
                    .reshape((rows, width))?;
            }
            QTensor::quantize(
                &if recipe.adds_one { (tensor + 1.0)? } else { tensor },
                recipe.format,
            )
        })
    }
}

impl Read for Converter {
    /// candle reads each tensor whole, in one call.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let recipe = self.recipes.get(&self.position).ok_or(io::ErrorKind::InvalidInput)?;
        let tensor = self.convert(recipe).map_err(io::Error::other)?;
        tensor.data().map_err(io::Error::other)?.as_ref().read(buffer)
    }
}

impl Seek for Converter {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = if let SeekFrom::Start(position) = to { position } else { u64::MAX };
        Ok(self.position)
    }
}
