//! The factors of a whole model's matrices, which are computed once and kept in the cache.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};

use crate::domain::case::{Mode, Precision};
use crate::domain::protocol::Progress;
use crate::kinds::fragments::svd::{self, Factors};
use crate::kinds::kind::OnProgress;
use crate::kinds::pretrained::config::Config;
use crate::kinds::pretrained::language::LanguageModel;
use crate::kinds::pretrained::{Found, checkpoint};
use crate::model::Context;
use crate::recorder::Failure;
use crate::sys::atomic_file;

/// Part of the cache key. Raise it whenever the encoder would give other factors.
const ENCODER_VERSION: u32 = 4;

/// Gives the cached file of every projection matrix's factors, and writes it first if need be.
///
/// With a `base` format, the factors are those of the error that quantizing to it makes.
pub fn find_or_encode(
    found: &Found,
    rank: usize,
    base: Option<GgmlDType>,
    cache: &Path,
    on_progress: OnProgress,
) -> Result<PathBuf, Failure> {
    let key = cache_key(found, rank, base)?;
    let path = cache.join(format!("fragments-{key:016x}.safetensors"));
    if open(&path).is_err() {
        let tensors = encode(found, rank, base, on_progress)?;
        atomic_file::create(&path, |temporary| {
            candle_core::safetensors::save(&tensors, temporary)
        })?;
    }
    Ok(path)
}

/// Opens a file that [`find_or_encode`] gave.
pub fn open(path: &PathBuf) -> Result<MmapedSafetensors, Failure> {
    checkpoint::open_shards(std::slice::from_ref(path))
}

/// Reads the factors of the matrix with this name.
pub fn read_factors(file: &MmapedSafetensors, name: &str) -> candle_core::Result<Factors> {
    let left = file.load(&format!("{name}.left"), &Device::Cpu)?;
    let right = file.load(&format!("{name}.right"), &Device::Cpu)?;
    Ok(Factors { left, right })
}

/// Quantizes a matrix to the `base` format.
pub fn quantize_base(matrix: &Tensor, format: GgmlDType) -> Result<QTensor, Failure> {
    if !matrix.dim(1)?.is_multiple_of(format.block_size()) {
        return Err(Failure::unsupported(format!(
            "this `base` needs every width to be a multiple of {}",
            format.block_size()
        )));
    }
    Ok(QTensor::quantize(matrix, format)?)
}

/// A hash of all that the factors depend on. A file is known by its path, size and time.
fn cache_key(found: &Found, rank: usize, base: Option<GgmlDType>) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    (ENCODER_VERSION, rank, base).hash(&mut hasher);
    for shard in &found.shards {
        hash_file_identity(shard, &mut hasher)?;
    }
    hash_file_identity(&found.model, &mut hasher)?;
    Ok(hasher.finish())
}

fn hash_file_identity(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let metadata = path.metadata()?;
    (path.canonicalize()?, metadata.len(), metadata.modified()?).hash(hasher);
    Ok(())
}

/// Factorizes every projection matrix. Gives the factors under their names in the file.
fn encode(
    found: &Found,
    rank: usize,
    base: Option<GgmlDType>,
    on_progress: OnProgress,
) -> Result<HashMap<String, Tensor>, Failure> {
    let cx = Context::new(&Device::Cpu, Precision::F32, Mode::Inference, 1);
    let config = Config::read(&found.model)?;
    let (_, matrices) = LanguageModel::with_projections(found, &config, 1, &cx)?;
    let total = matrices.len() as u64;
    let mut tensors = HashMap::new();
    for (index, (name, matrix)) in matrices.into_iter().enumerate() {
        let what = format!("Encoding {total} matrices at rank {rank}");
        on_progress(Progress { what, done: index as u64, total });
        let target = match base {
            Some(format) => quantization_error(&matrix, format)?,
            None => matrix,
        };
        let Factors { left, right } = svd::factorize(&target, rank)?;
        tensors.insert(format!("{name}.left"), left);
        tensors.insert(format!("{name}.right"), right);
    }
    Ok(tensors)
}

fn quantization_error(matrix: &Tensor, format: GgmlDType) -> Result<Tensor, Failure> {
    let dequantized = quantize_base(matrix, format)?.dequantize(&Device::Cpu)?;
    Ok((matrix - dequantized)?)
}
