//! Dense weights for a candle-transformers model: from safetensors files, seeded, or blank.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Result, Shape, Tensor, bail};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

use super::config::Config;
use super::encoders::resnet_in_transformers;
use crate::meter::{heap, preparation::prepare};
use crate::model::{Context, Footprint, random};
use crate::recorder::Failure;

pub const EMBEDDING: &str = "model.embed_tokens.weight";
pub const HEAD: &str = "lm_head.weight";

/// A model's weights on the host, by the names that candle asks for.
pub struct Checkpoint {
    /// Absent for seeded weights.
    files: Option<MmapedSafetensors>,
    model_type: String,
    /// Whether a decoder's head is its embedding.
    pub is_tied: bool,
    /// Gets the layers' matrices as the model takes them. They share its memory.
    pub projections: Option<Sender<(String, Tensor)>>,
}

pub fn open_shards(paths: &[PathBuf]) -> std::result::Result<MmapedSafetensors, Failure> {
    // SAFETY: the files are only read. Like candle itself, this relies on nobody changing them meanwhile.
    unsafe { MmapedSafetensors::multi(paths) }.map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().next().unwrap_or_default();
        Failure::refusal(format!(
            "a safetensors file is cut short or is not one ({cause}); fetch it again"
        ))
    })
}

impl Checkpoint {
    pub fn open(config: &Config, shards: &[PathBuf]) -> std::result::Result<Self, Failure> {
        Ok(Self {
            files: (!shards.is_empty()).then(|| open_shards(shards)).transpose()?,
            model_type: config.model_type.clone(),
            is_tied: config.is("tie_word_embeddings"),
            projections: None,
        })
    }

    /// The names under which the different classes and versions of `transformers` save a tensor.
    fn spellings(&self, name: &str) -> [String; 7] {
        let (model, bare) = (&self.model_type, name.strip_prefix("model.").unwrap_or(name));
        let old = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        [
            format!("{model}.{name}"),
            format!("{model}.{old}"),
            old,
            bare.into(),
            format!("language_model.{name}"),
            format!("model.language_model.{bare}"),
            resnet_in_transformers(name),
        ]
    }

    /// Whether the files hold a decoder layer with this number.
    pub fn has_layer(&self, number: usize) -> bool {
        self.files.as_ref().is_some_and(|files| {
            files.get(&format!("model.layers.{number}.input_layernorm.weight")).is_ok()
        })
    }

    /// Reading it from the file is part of loading; converting or drawing it is not.
    pub fn tensor(&self, name: &str, shape: &Shape, dtype: DType) -> Result<Tensor> {
        let name = if name == HEAD && self.is_tied { EMBEDDING } else { name };
        let Some(files) = &self.files else {
            return prepare(|| seeded(name, shape)?.to_dtype(dtype));
        };
        heap::uncounted(|| {
            let mut spellings = [name.to_owned()].into_iter().chain(self.spellings(name));
            let Some(saved) = spellings.find(|saved| files.get(saved).is_ok()) else {
                bail!(
                    "the checkpoint has no tensor `{name}`, so it is not the model that its config describes"
                );
            };
            let tensor = files.load(&saved, &Device::Cpu)?;
            if tensor.shape() != shape {
                bail!(
                    "the checkpoint's `{saved}` is {:?}, but its config asks for {shape:?}",
                    tensor.shape()
                );
            }
            prepare(|| tensor.to_dtype(dtype))
        })
    }

    /// Has `build` take its weights, on the case's device. Also gives what it took.
    pub fn build<T>(
        self,
        dtype: DType,
        cx: &Context,
        build: impl FnOnce(VarBuilder<'static>) -> std::result::Result<T, Failure>,
    ) -> std::result::Result<(T, Footprint), Failure> {
        let books = Arc::<Mutex<Books>>::default();
        let backend = Backend { checkpoint: self, count_only: cx.count_only, books: books.clone() };
        let model = build(VarBuilder::from_backend(Box::new(backend), dtype, cx.device.clone()))?;
        let size = std::mem::take(&mut books.lock().unwrap_or_else(PoisonError::into_inner).size);
        Ok((model, size))
    }
}

/// Values that keep activations at about unit size, so that no precision overflows.
fn seeded(name: &str, shape: &Shape) -> Result<Tensor> {
    let init = match shape.dims() {
        [_] if name.ends_with("bias") || name.ends_with("mean") => Init::Const(0.0),
        [] | [_] => Init::Const(1.0),
        [_, inputs @ ..] => {
            random::symmetric((inputs.iter().product::<usize>() as f64).sqrt().recip())
        }
    };
    Tensor::from_vec(
        random::draw(&mut random::generator(0, name), init, shape),
        shape,
        &Device::Cpu,
    )
}

#[derive(Default)]
struct Books {
    size: Footprint,
    taken: HashSet<String>,
    embedding: Option<Tensor>,
}

struct Backend {
    checkpoint: Checkpoint,
    count_only: bool,
    books: Arc<Mutex<Books>>,
}

impl SimpleBackend for Backend {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: Init,
        dtype: DType,
        device: &Device,
    ) -> Result<Tensor> {
        let mut books = self.books.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tied) =
            books.embedding.as_ref().filter(|_| name == HEAD && self.checkpoint.is_tied)
        {
            return Ok(tied.clone());
        }
        let count = random::elements(random::checked(&shape)?);
        let bytes = count * dtype.size_in_bytes() as u64;
        let tensor = if self.count_only {
            Tensor::zeros(shape, dtype, device)?
        } else {
            heap::expect(bytes);
            self.checkpoint.tensor(name, &shape, dtype)?.to_device(device)?
        };
        if books.taken.insert(name.into()) {
            // A batch norm's statistics are held, but not trained.
            books.size.parameters += if name.contains(".running_") { 0 } else { count };
            books.size.bytes += bytes;
        }
        if let Some(projections) = self
            .checkpoint
            .projections
            .as_ref()
            .filter(|_| tensor.rank() == 2 && name.contains(".layers."))
        {
            let _ = projections.send((name.into(), tensor.clone()));
        } else if name == EMBEDDING {
            books.embedding = Some(tensor.clone());
        }
        Ok(tensor)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        bail!("`{name}` was asked for without a shape")
    }

    /// The answer rests on the config alone, so that a prediction builds the same model.
    fn contains_tensor(&self, name: &str) -> bool {
        (name.ends_with(".weight") || name.ends_with(".bias"))
            && !(name == HEAD && self.checkpoint.is_tied)
    }
}
