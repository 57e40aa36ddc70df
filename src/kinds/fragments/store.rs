//! A whole model's fragments, encoded once and kept in the cache.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};

use super::svd;
use crate::domain::case::{Mode, Precision};
use crate::domain::protocol::Progress;
use crate::kinds::kind::OnProgress;
use crate::kinds::pretrained::config::Config;
use crate::kinds::pretrained::language::LanguageModel;
use crate::kinds::pretrained::{Found, checkpoint};
use crate::model::Context;
use crate::recorder::Failure;
use crate::sys::atomic_file;

/// Changes whenever the encoder would give other factors.
const VERSION: u32 = 4;

pub fn quantize(matrix: &Tensor, format: GgmlDType) -> Result<QTensor, Failure> {
    if !matrix.dim(1)?.is_multiple_of(format.block_size()) {
        return Err(Failure::unsupported(format!(
            "this `base` needs every width to be a multiple of {}",
            format.block_size()
        )));
    }
    Ok(QTensor::quantize(matrix, format)?)
}

/// The file of each projection's factors; with a `base`, those of what that format loses.
pub fn encode(
    found: &Found,
    rank: usize,
    base: Option<GgmlDType>,
    cache: &Path,
    on_progress: OnProgress,
) -> Result<PathBuf, Failure> {
    let mut hasher = DefaultHasher::new();
    (VERSION, rank, base).hash(&mut hasher);
    for path in found.shards.iter().chain([&found.model]) {
        let file = path.metadata()?;
        (path.canonicalize()?, file.len(), file.modified()?).hash(&mut hasher);
    }
    let path = cache.join(format!("fragments-{:016x}.safetensors", hasher.finish()));
    if checkpoint::open_shards(std::slice::from_ref(&path)).is_ok() {
        return Ok(path);
    }
    let cx = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1);
    let (_, projections) =
        LanguageModel::with_projections(found, &Config::read(&found.model)?, 1, &cx)?;
    let (total, mut factors) = (projections.len() as u64, HashMap::new());
    for (done, (name, matrix)) in (0..).zip(projections) {
        on_progress(Progress {
            what: format!("Encoding {total} matrices at rank {rank}"),
            done,
            total,
        });
        let lost = match base {
            Some(format) => (&matrix - quantize(&matrix, format)?.dequantize(&Device::Cpu)?)?,
            None => matrix,
        };
        let (left, right) = svd::factors(&lost, rank)?;
        factors.extend([(format!("{name}.left"), left), (format!("{name}.right"), right)]);
    }
    atomic_file::create(&path, |temporary| candle_core::safetensors::save(&factors, temporary))?;
    Ok(path)
}

pub fn factors(file: &MmapedSafetensors, name: &str) -> candle_core::Result<(Tensor, Tensor)> {
    let load = |side| file.load(&format!("{name}.{side}"), &Device::Cpu);
    Ok((load("left")?, load("right")?))
}
