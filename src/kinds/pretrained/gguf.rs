//! A GGUF file's header: reading it, checking it, and bringing it into the form that candle takes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};

use super::config::unknown_architecture;
use super::decoders::{FAMILIES, Family};
use crate::domain::units::bytes;
use crate::model::{Footprint, random};
use crate::recorder::Failure;

/// Why a header cannot be read.
pub enum Unreadable {
    /// More of the file might mend that.
    Short(String),
    Other(Failure),
}

pub fn parse(start: &[u8]) -> Result<Content, Unreadable> {
    if !start.starts_with(b"GGUF") {
        let hint = match start {
            _ if start.starts_with(b"version https://git-lfs") => {
                "a Git LFS pointer; run `git lfs pull`"
            }
            [] => "empty",
            _ => "not a GGUF file",
        };
        return Err(Unreadable::Other(Failure::refusal(format!("it is {hint}"))));
    }
    Content::read(&mut Cursor::new(start)).map_err(|error| {
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        match cause.strip_prefix("unknown dtype for tensor ") {
            Some(number) => Unreadable::Other(Failure::unsupported(format!(
                "it holds tensors of ggml type {number}, such as the IQ formats, which candle lacks"
            ))),
            None => Unreadable::Short(cause),
        }
    })
}

/// With `needs_weights`, the file has to hold all that its header promises.
pub fn read(path: &Path, needs_weights: bool) -> Result<Content, Failure> {
    let refuse =
        |problem: &str| Failure::refusal(format!("cannot read {}: {problem}", path.display()));
    // SAFETY: the file is only read, and only until this returns.
    let map = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let map = map.map_err(|error| refuse(&error.to_string()))?;
    let content = parse(&map).map_err(|unreadable| match unreadable {
        Unreadable::Short(cause) => {
            refuse(&format!("its header is cut short or damaged ({cause})"))
        }
        Unreadable::Other(failure) if failure.is_refusal => refuse(&failure.reason),
        Unreadable::Other(failure) => failure,
    })?;
    let ends =
        content.tensor_infos.values().map(|info| info.offset.saturating_add(stored_bytes(info)));
    let promised = ends.max().unwrap_or(0).saturating_add(content.tensor_data_offset);
    if needs_weights && promised > map.len() as u64 {
        let (has, promised) = (bytes(map.len() as u64), bytes(promised));
        return Err(refuse(&format!("it is cut short, at {has} of {promised}; fetch it again")));
    }
    Ok(content)
}

pub fn stored_bytes(info: &TensorInfo) -> u64 {
    let blocks = random::elements(&info.shape) / info.ggml_dtype.block_size() as u64;
    blocks.saturating_mul(info.ggml_dtype.type_size() as u64)
}

pub fn same_tensor(info: &TensorInfo) -> TensorInfo {
    TensorInfo { ggml_dtype: info.ggml_dtype, shape: info.shape.clone(), offset: info.offset }
}

fn whole(value: &Value) -> Option<u32> {
    match *value {
        Value::I8(number) => number.try_into().ok(),
        Value::I16(number) => number.try_into().ok(),
        Value::I32(number) => number.try_into().ok(),
        Value::I64(number) => number.try_into().ok(),
        Value::Bool(_) => None,
        _ => value.to_u64().ok()?.try_into().ok(),
    }
}

/// A size among the architecture's own keys.
pub fn size(content: &Content, family: &Family, key: &str) -> Option<usize> {
    Some(whole(content.metadata.get(&format!("{}.{key}", family.architecture))?)? as usize)
}

/// Finds the family, and writes its keys as candle wants them: one `u32` each, and none left out.
pub fn normalize(content: &mut Content) -> Result<&'static Family, Failure> {
    let architecture =
        content.metadata.get("general.architecture").and_then(|name| name.to_string().ok());
    let architecture =
        architecture.ok_or_else(|| Failure::refusal("the GGUF file names no architecture"))?;
    let family = FAMILIES.iter().find(|family| family.architecture == architecture);
    let family = family.ok_or_else(|| unknown_architecture(architecture))?;
    if content.metadata.get("split.count").and_then(whole) > Some(1) {
        return Err(Failure::unsupported(
            "it is one part of a split GGUF file; join them with `llama-gguf-split --merge`",
        ));
    }
    let prefix = format!("{}.", family.architecture);
    for (key, value) in content.metadata.iter_mut().filter(|(key, _)| key.starts_with(&prefix)) {
        let layers = value.to_vec().map_or(std::slice::from_ref(&*value), Vec::as_slice);
        let Some(sizes) = layers.iter().map(whole).collect::<Option<Vec<u32>>>() else { continue };
        if sizes.iter().all(|size| *size == sizes[0]) && !sizes.is_empty() {
            *value = Value::U32(sizes[0]);
        } else if key.contains("head_count") {
            return Err(Failure::unsupported(format!(
                "`{key}` differs from layer to layer, which candle cannot load"
            )));
        } else if let Some(largest) =
            sizes.into_iter().max().filter(|_| key.ends_with("feed_forward_length"))
        {
            *value = Value::U32(largest);
        }
    }
    if size(content, family, "expert_count") > Some(1) {
        return Err(Failure::unsupported(
            "it is a mixture of experts, for which there is no adapter",
        ));
    }
    let required = |key| {
        let size = size(content, family, key).filter(|&size| size > 0);
        size.ok_or_else(|| Failure::refusal(format!("the GGUF file has no usable `{prefix}{key}`")))
    };
    let (heads, hidden, _) = (
        required("attention.head_count")?,
        required("embedding_length")?,
        required("block_count")?,
    );
    let head = size(content, family, "attention.key_length").unwrap_or(hidden / heads);
    if head * heads != hidden && !["qwen3", "gemma3"].contains(&family.architecture) {
        return Err(Failure::unsupported(
            "candle's loader needs the heads' width times their number to equal the model's",
        ));
    }
    let defaults = [
        ("attention.head_count_kv", heads),
        ("attention.key_length", head),
        ("attention.value_length", head),
        ("rope.dimension_count", head),
    ];
    for (key, default) in defaults {
        content.metadata.entry(format!("{prefix}{key}")).or_insert(Value::U32(default as u32));
    }
    Ok(family)
}

pub fn footprint(content: &Content) -> Footprint {
    let mut size = Footprint::default();
    // The factors of rope scaling are saved as tensors, but are no weights.
    for (name, info) in content.tensor_infos.iter().filter(|(name, _)| !name.starts_with("rope_")) {
        size.parameters = size.parameters.saturating_add(random::elements(&info.shape));
        size.bytes = size.bytes.saturating_add(stored_bytes(info));
        match info.ggml_dtype.block_size() {
            1 if info.shape.rank() > 1 => size.unquantized.push(name.clone()),
            1 => {}
            _ => size.quantized += 1,
        }
    }
    if size.quantized == 0 {
        size.unquantized.clear();
    }
    size
}

/// "Q4K (97), Q6K (33)": the formats of the matrices, and how many have each.
pub fn formats(content: &Content) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for info in content.tensor_infos.values().filter(|info| info.shape.rank() > 1) {
        *counts.entry(format!("{:?}", info.ggml_dtype).replace('K', "_K")).or_default() += 1;
    }
    counts
        .iter()
        .map(|(format, count)| format!("{format} ({count})"))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn has_only(content: &Content, format: GgmlDType) -> bool {
    content.tensor_infos.values().all(|info| info.shape.rank() < 2 || info.ggml_dtype == format)
}

/// An endless file that writes to no buffer, so that a prediction touches no page of one.
pub struct Blank;

impl Read for Blank {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.len())
    }
}

impl Seek for Blank {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Ok(u64::MAX)
    }
}
