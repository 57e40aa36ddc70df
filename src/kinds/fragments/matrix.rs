//! The matrix that `lrdf` encodes: a seeded one, or one from a checkpoint.

use std::path::PathBuf;

use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use rand::Rng;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::kinds::kind::{OnProgress, Prepared};
use crate::kinds::params;
use crate::kinds::pretrained::{checkpoint, source};
use crate::model::random;
use crate::model::size::Size;
use crate::recorder::Failure;

/// The params that say which matrix to encode.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MatrixParams {
    /// The rows of a seeded matrix.
    rows: Option<Size>,
    /// Its columns.
    cols: Option<Size>,
    /// The height of the smooth pattern that is added to its noise. 0 leaves only noise.
    structure: f64,
    /// Seeds the noise.
    seed: u64,
    /// In place of a seeded matrix: a `.safetensors` file, a checkpoint's folder or a hub id.
    source: Option<String>,
    /// The hub's branch, tag or commit.
    revision: Option<String>,
    /// The matrix's name within the source.
    tensor: Option<String>,
    /// The source's safetensors files. `prepare` finds them.
    #[serde(rename = "found")]
    #[schemars(skip)]
    shards: Vec<PathBuf>,
}

impl Default for MatrixParams {
    fn default() -> Self {
        Self {
            rows: None,
            cols: None,
            structure: 0.1,
            seed: 0,
            source: None,
            revision: None,
            tensor: None,
            shards: Vec::new(),
        }
    }
}

impl MatrixParams {
    /// Checks that the params describe a seeded matrix or a checkpoint's, and not parts of both.
    pub fn check(&self) -> Result<(), ParamError> {
        match (self.rows, self.cols, &self.source, &self.tensor) {
            (Some(_), Some(_), None, None) | (None, None, Some(_), Some(_)) => Ok(()),
            _ => {
                let key = if self.source.is_some() { "source" } else { "rows" };
                Err(ParamError::new(key, "give either `rows` and `cols`, or `source` and `tensor`"))
            }
        }
    }

    pub fn has_smooth_pattern(&self) -> bool {
        self.source.is_none() && self.structure != 0.0
    }

    /// Finds or downloads the source's files, and checks that they hold the matrix.
    pub fn prepare(
        &self,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let (Some(source_name), Some(tensor_name)) = (&self.source, &self.tensor) else {
            return Ok(Prepared::default());
        };
        let revision = self.revision.as_deref();
        let shards = source::find_weights(source_name, revision, request, on_progress)?;
        let tensors = checkpoint::open_shards(&shards)?;
        check_has_matrix(&tensors, source_name, tensor_name)?;
        params::found(&shards, shards.clone())
    }

    /// The matrix in f32, on the CPU.
    pub fn load(&self) -> Result<Tensor, Failure> {
        if let (Some(rows), Some(columns)) = (self.rows, self.cols) {
            return Ok(seeded_matrix(rows.get(), columns.get(), self.structure, self.seed)?);
        }
        let tensors = checkpoint::open_shards(&self.shards)?;
        let name = self.tensor.as_deref().unwrap_or_default();
        Ok(tensors.load(name, &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}

fn check_has_matrix(
    tensors: &MmapedSafetensors,
    source_name: &str,
    wanted: &str,
) -> Result<(), Failure> {
    let Ok(tensor) = tensors.get(wanted) else {
        let hint = match nearest_matrix_name(tensors, wanted) {
            Some(name) => format!("; did you mean `{name}`?"),
            None => String::new(),
        };
        return Err(Failure::refusal(format!("{source_name} has no matrix `{wanted}`{hint}")));
    };
    let shape = tensor.shape();
    if shape.len() != 2 || shape.contains(&0) {
        let problem = format!("`{wanted}` has the shape {shape:?}, so it is no matrix");
        return Err(Failure::refusal(problem));
    }
    Ok(())
}

/// The matrix whose name is spelled most like `wanted`. Ties go to the first in the alphabet.
fn nearest_matrix_name(tensors: &MmapedSafetensors, wanted: &str) -> Option<String> {
    let matrices = tensors.tensors().into_iter().filter(|(_, view)| view.shape().len() == 2);
    let (_, name) = matrices.map(|(name, _)| (strsim::levenshtein(&name, wanted), name)).min()?;
    Some(name)
}

/// Noise of variance `1 / columns`, plus `structure * sin(row / rows * column / columns)`.
pub fn seeded_matrix(
    rows: usize,
    columns: usize,
    structure: f64,
    seed: u64,
) -> candle_core::Result<Tensor> {
    let mut rng = random::generator(seed, "matrix");
    let standard_deviation = (columns as f32).sqrt().recip();
    let count = random::checked(&(rows, columns).into())?.elem_count();
    let mut values = Vec::with_capacity(count);
    for row in 0..rows {
        for column in 0..columns {
            let noise = standard_deviation * rng.sample::<f32, _>(StandardNormal);
            let pattern = structure as f32 * ((row * column) as f32 / count as f32).sin();
            values.push(noise + pattern);
        }
    }
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}
