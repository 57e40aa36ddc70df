//! The `lrdf` kind: one step rebuilds a matrix from its first fragments, or from plain quantization.

use std::hint::black_box;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::Instant;

use candle_core::quantized::{QTensor, ggml_file};
use candle_core::{DType, Device, Tensor};
use rand::Rng;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::codec::{Dealing, Fragments, cosine};
use super::{UNPREDICTABLE, svd};
use crate::domain::case::{self, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::source::{Method, Source};
use crate::domain::traits::{KindTraits, Preparation};
use crate::domain::units::MIB;
use crate::kinds::kind::{Kind, Loaded, OnProgress, Prepared, Workload};
use crate::kinds::params;
use crate::kinds::pretrained::{checkpoint, source};
use crate::meter::{heap, preparation::prepare};
use crate::model::layers::{activation_dtype, quantized_format};
use crate::model::size::Size;
use crate::model::{Context, random};
use crate::recorder::{Failure, Recorder};

/// Which matrix.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Origin {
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
    #[schemars(skip)]
    found: Vec<PathBuf>,
}

impl Default for Origin {
    fn default() -> Self {
        Self {
            rows: None,
            cols: None,
            structure: 0.1,
            seed: 0,
            source: None,
            revision: None,
            tensor: None,
            found: Vec::new(),
        }
    }
}

/// Noise of variance `1 / columns`, plus `structure * sin(row / rows * column / columns)`.
pub fn synthetic(
    rows: usize,
    columns: usize,
    structure: f64,
    seed: u64,
) -> candle_core::Result<Tensor> {
    let (mut rng, spread) = (random::generator(seed, "matrix"), (columns as f32).sqrt().recip());
    let count = random::checked(&(rows, columns).into())?.elem_count();
    let pattern = |index: usize| {
        structure as f32 * ((index / columns * (index % columns)) as f32 / count as f32).sin()
    };
    let values =
        (0..count).map(|index| spread * rng.sample::<f32, _>(StandardNormal) + pattern(index));
    Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu)
}

impl Origin {
    fn matrix(&self) -> Result<Tensor, Failure> {
        Ok(match self.rows.zip(self.cols) {
            Some((rows, columns)) => {
                synthetic(rows.get(), columns.get(), self.structure, self.seed)?
            }
            None => checkpoint::open_shards(&self.found)?
                .load(self.tensor.as_deref().unwrap_or_default(), &Device::Cpu)?
                .to_dtype(DType::F32)?,
        })
    }
}

enum Encoded {
    /// With how many there are.
    Fragments(Fragments, usize),
    Quantized(QTensor),
}

pub struct Lrdf {
    origin: Origin,
    encoded: Encoded,
    device: Device,
    /// The matrix's size in f32, by which speeds are counted.
    mebibytes: f64,
}

impl Kind for Lrdf {
    type Params = (Origin, Dealing);
    const TRAITS: KindTraits = KindTraits {
        unpredictable: Some(UNPREDICTABLE),
        fragments_param: Some("loaded"),
        preparation: Preparation::Per(&["source", "revision", "tensor"]),
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        params::properties::<Origin>().into_iter().chain(params::properties::<Dealing>()).collect()
    }

    fn parse(given: &case::Params) -> Result<Self::Params, ParamError> {
        let (origin, dealing): Self::Params = (params::parse(given)?, params::parse(given)?);
        dealing.check()?;
        match [
            origin.rows.is_some(),
            origin.cols.is_some(),
            origin.source.is_some(),
            origin.tensor.is_some(),
        ] {
            _ if dealing.loaded == Some(0) => {
                Err(ParamError::new("loaded", "a matrix needs at least one fragment"))
            }
            [true, true, false, false] | [false, false, true, true] => Ok((origin, dealing)),
            [_, _, has_source, _] => Err(ParamError::new(
                if has_source { "source" } else { "rows" },
                "give either `rows` and `cols`, or `source` and `tensor`",
            )),
        }
    }

    fn describe(_: &Self::Params) -> Capabilities {
        let own = [
            Metric::WeightCosine,
            Metric::EncodedSize,
            Metric::EncodeTime,
            Metric::EncodeSpeed,
            Metric::DecodeTime,
            Metric::DecodeSpeed,
        ];
        Capabilities::inference(&[&own, &Metric::OF_EVERY_STEP])
    }

    fn prepare(
        (origin, _): &Self::Params,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let Some((name, wanted)) = origin.source.as_ref().zip(origin.tensor.as_ref()) else {
            return Ok(Prepared::default());
        };
        let shards = source::find_weights(name, origin.revision.as_deref(), request, on_progress)?;
        let files = checkpoint::open_shards(&shards)?;
        let matrices: Vec<_> = files
            .tensors()
            .into_iter()
            .filter(|(_, view)| view.shape().len() == 2)
            .map(|(name, _)| name)
            .collect();
        if let Some(view) = files
            .get(wanted)
            .ok()
            .filter(|view| view.shape().len() != 2 || view.shape().contains(&0))
        {
            return Err(Failure::refusal(format!(
                "`{wanted}` has the shape {:?}, so it is no matrix",
                view.shape()
            )));
        } else if !matrices.contains(wanted) {
            let nearest =
                matrices.iter().min_by_key(|name| (strsim::levenshtein(name, wanted), *name));
            let hint = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            return Err(Failure::refusal(format!("{name} has no matrix `{wanted}`{hint}")));
        }
        params::found(&shards, shards.clone())
    }

    fn load((origin, dealing): &Self::Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a matrix")?;
        if matches!(cx.precision, Precision::Native | Precision::Int8Cached) {
            return Err(Failure::unsupported(format!(
                "a matrix cannot be encoded as {}",
                cx.precision
            )));
        }
        if cx.batch_size > 1 {
            return Err(Failure::unsupported("a step rebuilds one matrix, so the batch size is 1"));
        }
        Ok(Box::new(prepare(|| Self::encode(origin, dealing, cx, out))?))
    }
}

impl Lrdf {
    fn encode(
        origin: &Origin,
        dealing: &Dealing,
        cx: &Context,
        out: &mut Recorder,
    ) -> Result<Self, Failure> {
        let matrix = origin.matrix()?;
        let ((rows, columns), start) = (matrix.dims2()?, Instant::now());
        let (seconds, bytes, encoded) = match quantized_format(cx.precision) {
            Some(format) if !columns.is_multiple_of(format.block_size()) => {
                return Err(Failure::unsupported(format!(
                    "{} needs the columns to be a multiple of {}",
                    cx.precision,
                    format.block_size()
                )));
            }
            Some(format) => {
                let (stored, seconds) =
                    (QTensor::quantize(&matrix, format)?, start.elapsed().as_secs_f64());
                let placed = ggml_file::qtensor_from_ggml(
                    format,
                    &stored.data()?,
                    vec![rows, columns],
                    &cx.device,
                )?;
                out.note(format_args!("this is plain quantization, as the baseline, so the params for fragments change nothing"));
                (seconds, stored.storage_size_in_bytes(), Encoded::Quantized(placed))
            }
            None => {
                // faer keeps its scratch space for good, which decoding has no use for.
                let factors = heap::set_aside(|| {
                    svd::factors(&matrix, dealing.rank.get()).map(ManuallyDrop::new)
                })?;
                let (factors, seconds) = (Clone::clone(&*factors), start.elapsed().as_secs_f64());
                let loaded = dealing.loaded.unwrap_or(dealing.fragments.get());
                let fragments =
                    Fragments::new(factors, dealing.fragments, activation_dtype(cx), &cx.device)?
                        .first(loaded)?;
                if dealing.rank.get() > rows.min(columns) {
                    out.note(format_args!(
                        "the matrix has only {} components, which is less than `rank`",
                        rows.min(columns)
                    ));
                }
                if origin.source.is_none() && origin.structure != 0.0 {
                    out.note(format_args!("the seeded matrix's smooth pattern is nearly of rank 1, which flatters fragments"));
                }
                (seconds, fragments.bytes(loaded), Encoded::Fragments(fragments, loaded))
            }
        };
        let mebibytes = (size_of::<f32>() * rows * columns) as f64 / MIB as f64;
        out.metric(
            Metric::EncodeTime,
            seconds,
            Source::new(
                Method::Timed,
                "encoding the whole matrix on the CPU, once in each process",
            ),
        );
        out.metric(
            Metric::EncodeSpeed,
            mebibytes / seconds,
            Source::new(Method::Derived, "the matrix's size in f32, over encode_time"),
        );
        out.metric(
            Metric::EncodedSize,
            bytes as f64,
            Source::new(Method::Counted, "the fragments that are loaded, or the quantized blocks"),
        );
        Ok(Self { origin: origin.clone(), encoded, device: cx.device.clone(), mebibytes })
    }

    fn decode(&self) -> candle_core::Result<Tensor> {
        match &self.encoded {
            Encoded::Fragments(fragments, count) => fragments.decode(0..*count),
            Encoded::Quantized(stored) => stored.dequantize(&self.device),
        }
    }
}

impl Workload for Lrdf {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        black_box(self.decode()?);
        Ok(())
    }

    fn sample(&mut self, seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        out.sample(|| {
            Metric::DecodeTime.measured(
                seconds,
                Source::new(Method::Timed, "each step, which rebuilds the matrix"),
            )
        });
        out.sample(|| {
            Metric::DecodeSpeed.measured(
                self.mebibytes / seconds,
                Source::new(Method::Derived, "the matrix's size in f32, over each step's time"),
            )
        });
        Ok(())
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let cosine = cosine(&self.decode()?, &self.origin.matrix()?)?;
        if !cosine.is_finite() {
            return Err(Failure::crashed(
                "the matrix or its encoding is all zeros or not finite, so it has no cosine",
            ));
        }
        out.metric(
            Metric::WeightCosine,
            cosine,
            Source::new(Method::Computed, "the rebuilt matrix against the original"),
        );
        Ok(())
    }
}
