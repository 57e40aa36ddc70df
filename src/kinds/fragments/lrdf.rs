//! The `lrdf` kind. One step rebuilds a matrix from its first low-rank fragments.
//!
//! In a quantized precision it dequantizes the matrix instead, as the baseline for the fragments.

use std::hint::black_box;
use std::mem::ManuallyDrop;
use std::time::Instant;

use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{Device, Tensor};
use serde_json::{Map, Value};

use super::codec::Fragments;
use super::cosine::cosine;
use super::matrix::MatrixParams;
use super::shared::{FragmentParams, UNPREDICTABLE};
use super::svd::{self, Factors};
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
use crate::meter::{heap, preparation::prepare};
use crate::model::{Context, activation_dtype, quantized_format};
use crate::recorder::{Failure, Recorder};

const ENCODE_TIME_SOURCE: Source =
    Source::new(Method::Timed, "encoding the whole matrix on the CPU, once in each process");
const ENCODE_SPEED_SOURCE: Source =
    Source::new(Method::Derived, "the matrix's size in f32, over encode_time");
const ENCODED_SIZE_SOURCE: Source =
    Source::new(Method::Counted, "the fragments that are loaded, or the quantized blocks");
const DECODE_TIME_SOURCE: Source =
    Source::new(Method::Timed, "each step, which rebuilds the matrix");
const DECODE_SPEED_SOURCE: Source =
    Source::new(Method::Derived, "the matrix's size in f32, over each step's time");
const COSINE_SOURCE: Source =
    Source::new(Method::Computed, "the rebuilt matrix against the original");

pub struct Params {
    matrix: MatrixParams,
    split: FragmentParams,
}

/// An encoded matrix on its device.
enum Encoded {
    Fragments { fragments: Fragments, loaded: usize },
    Quantized(QTensor),
}

/// An encoded matrix, and what it cost.
struct Encoding {
    encoded: Encoded,
    seconds: f64,
    bytes: usize,
}

pub struct Lrdf {
    /// The original is not kept, so that it stays out of the case's memory. This loads it again.
    original: MatrixParams,
    encoded: Encoded,
    device: Device,
    /// The matrix's size in f32, by which speeds are counted.
    mebibytes: f64,
}

impl Kind for Lrdf {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits {
        unpredictable: Some(UNPREDICTABLE),
        fragments_param: Some("loaded"),
        preparation: Preparation::Per(&["source", "revision", "tensor"]),
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        let mut properties = params::properties::<MatrixParams>();
        properties.extend(params::properties::<FragmentParams>());
        properties
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let matrix: MatrixParams = params::parse(given)?;
        let split: FragmentParams = params::parse(given)?;
        split.check()?;
        if split.loaded == Some(0) {
            return Err(ParamError::new("loaded", "a matrix needs at least one fragment"));
        }
        matrix.check()?;
        Ok(Params { matrix, split })
    }

    fn describe(_: &Params) -> Capabilities {
        let metrics = [
            Metric::WeightCosine,
            Metric::EncodedSize,
            Metric::EncodeTime,
            Metric::EncodeSpeed,
            Metric::DecodeTime,
            Metric::DecodeSpeed,
        ];
        Capabilities::inference(&[&metrics, &Metric::OF_EVERY_STEP])
    }

    fn prepare(
        params: &Params,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        params.matrix.prepare(request, on_progress)
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("a matrix")?;
        if matches!(cx.precision, Precision::Native | Precision::Int8Cached) {
            let problem = format!("a matrix cannot be encoded as {}", cx.precision);
            return Err(Failure::unsupported(problem));
        }
        if cx.batch_size > 1 {
            return Err(Failure::unsupported("a step rebuilds one matrix, so the batch size is 1"));
        }
        let workload = prepare(|| Self::encode(params, cx, out))?;
        Ok(Box::new(workload))
    }
}

impl Lrdf {
    /// Loads and encodes the matrix, and reports what the encoding cost.
    fn encode(params: &Params, cx: &Context, out: &mut Recorder) -> Result<Self, Failure> {
        let matrix = params.matrix.load()?;
        let Encoding { encoded, seconds, bytes } = match quantized_format(cx.precision) {
            Some(format) => encode_quantized(&matrix, format, cx, out)?,
            None => encode_as_fragments(&matrix, params, cx, out)?,
        };
        let mebibytes = (size_of::<f32>() * matrix.elem_count()) as f64 / MIB as f64;
        out.metric(Metric::EncodeTime, seconds, ENCODE_TIME_SOURCE);
        out.metric(Metric::EncodeSpeed, mebibytes / seconds, ENCODE_SPEED_SOURCE);
        out.metric(Metric::EncodedSize, bytes as f64, ENCODED_SIZE_SOURCE);
        Ok(Self { original: params.matrix.clone(), encoded, device: cx.device.clone(), mebibytes })
    }

    fn decode(&self) -> candle_core::Result<Tensor> {
        match &self.encoded {
            Encoded::Fragments { fragments, loaded } => fragments.decode(0..*loaded),
            Encoded::Quantized(quantized) => quantized.dequantize(&self.device),
        }
    }
}

fn encode_quantized(
    matrix: &Tensor,
    format: GgmlDType,
    cx: &Context,
    out: &mut Recorder,
) -> Result<Encoding, Failure> {
    let (rows, columns) = matrix.dims2()?;
    if !columns.is_multiple_of(format.block_size()) {
        return Err(Failure::unsupported(format!(
            "{} needs the columns to be a multiple of {}",
            cx.precision,
            format.block_size()
        )));
    }
    let start = Instant::now();
    let on_host = QTensor::quantize(matrix, format)?;
    let seconds = start.elapsed().as_secs_f64();

    let on_device =
        ggml_file::qtensor_from_ggml(format, &on_host.data()?, vec![rows, columns], &cx.device)?;
    out.note(format_args!(
        "this is plain quantization, as the baseline, so the params for fragments change nothing"
    ));
    let bytes = on_host.storage_size_in_bytes();
    Ok(Encoding { encoded: Encoded::Quantized(on_device), seconds, bytes })
}

fn encode_as_fragments(
    matrix: &Tensor,
    params: &Params,
    cx: &Context,
    out: &mut Recorder,
) -> Result<Encoding, Failure> {
    let (rows, columns) = matrix.dims2()?;
    let rank = params.split.rank.get();
    let start = Instant::now();
    // faer never frees its scratch space, and decoding has no use for it, so the whole SVD is left
    // out of the counts. That includes the factors, which therefore must never be freed.
    let uncounted_factors =
        heap::set_aside(|| svd::factorize(matrix, rank).map(ManuallyDrop::new))?;
    let seconds = start.elapsed().as_secs_f64();

    let count = params.split.fragments;
    let loaded = params.split.loaded.unwrap_or(count.get());
    let factors = Factors::clone(&uncounted_factors);
    let fragments =
        Fragments::new(factors, count, activation_dtype(cx), &cx.device)?.copy_first(loaded)?;

    let full_rank = rows.min(columns);
    if rank > full_rank {
        out.note(format_args!(
            "the matrix has only {full_rank} components, which is less than `rank`"
        ));
    }
    if params.matrix.has_smooth_pattern() {
        out.doubt(format_args!(
            "the seeded matrix's smooth pattern is nearly of rank 1, which flatters fragments"
        ));
    }
    let bytes = fragments.bytes(loaded);
    Ok(Encoding { encoded: Encoded::Fragments { fragments, loaded }, seconds, bytes })
}

impl Workload for Lrdf {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        black_box(self.decode()?);
        Ok(())
    }

    fn sample(&mut self, seconds: f64, out: &mut Recorder) -> Result<(), Failure> {
        out.sample(|| Metric::DecodeTime.measured(seconds, DECODE_TIME_SOURCE));
        out.sample(|| Metric::DecodeSpeed.measured(self.mebibytes / seconds, DECODE_SPEED_SOURCE));
        Ok(())
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let cosine = cosine(&self.decode()?, &self.original.load()?)?;
        if !cosine.is_finite() {
            return Err(Failure::crashed(
                "the matrix or its encoding is all zeros or not finite, so it has no cosine",
            ));
        }
        out.metric(Metric::WeightCosine, cosine, COSINE_SOURCE);
        Ok(())
    }
}
