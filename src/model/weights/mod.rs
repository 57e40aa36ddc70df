//! Hands a model its weights, in the case's precision, and keeps count of them.

mod ledger;
mod stash;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Module, Result, Shape, Tensor, Var, bail};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

pub use self::ledger::{Footprint, Ledger, Trained};
use self::stash::Converted;
pub use self::stash::Stash;
use super::layers::{Dropout, Linear, Matrix, activation_dtype, quantized_format};
use super::{Context, Segment, random};
use crate::domain::case::{Mode, Precision};
use crate::meter::{self, heap, preparation::prepare};

/// The weights of one case. Asking twice for one name gives the same, tied, weights.
#[derive(Clone)]
pub struct Weights {
    shared: Arc<Shared>,
    prefix: String,
    frozen: bool,
}

struct Shared {
    cx: Context,
    seed: u64,
    /// Values to use in place of seeded ones.
    saved: Option<HashMap<String, Tensor>>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    ledger: Ledger,
    /// By name, and whether frozen.
    given: HashMap<(String, bool), Matrix>,
    frozen: HashMap<String, Var>,
}

/// One weight that a model asks for.
struct Wanted<'a> {
    name: &'a str,
    shape: &'a Shape,
    init: Init,
    format: Option<GgmlDType>,
}

impl Weights {
    pub(crate) fn new(cx: &Context, seed: u64, saved: Option<HashMap<String, Tensor>>) -> Self {
        let shared = Shared { cx: cx.clone(), seed, saved, books: Mutex::default() };
        Self { shared: Arc::new(shared), prefix: String::new(), frozen: false }
    }

    /// Whether the case trains the model.
    pub fn training(&self) -> bool {
        self.shared.cx.mode == Mode::Training
    }

    /// The same weights, with `name.` put before every name.
    pub fn scope(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..self.clone() }
    }

    /// Copies that get no gradient, for a target network. Training refreshes them now and then.
    pub fn frozen(&self) -> Self {
        Self { frozen: true, ..self.clone() }
    }

    /// A layer from `inputs` to `outputs` features, in any precision, initialized as PyTorch does.
    pub fn linear(
        &self,
        name: &str,
        (inputs, outputs): (usize, usize),
        bias: bool,
    ) -> Result<Linear> {
        let init = random::symmetric((inputs as f64).sqrt().recip());
        let layer = self.scope(name);
        self.books().ledger.linear_layers += 1;
        let format = quantized_format(self.shared.cx.precision);
        let format = format.filter(|format| inputs.is_multiple_of(format.block_size()));
        let weight = layer.take("weight", (outputs, inputs).into(), init, format)?;
        let bias = bias.then(|| layer.tensor("bias", outputs, init)).transpose()?;
        Ok(Linear::new(weight, bias))
    }

    /// For candle-nn's own layers. What they take stays in f32 at a quantized precision.
    pub fn vars(&self) -> VarBuilder<'static> {
        let cx = &self.shared.cx;
        VarBuilder::from_backend(Box::new(self.clone()), activation_dtype(cx), cx.device.clone())
    }

    /// Marks a block whose activations `checkpoint = true` drops, and computes again when needed.
    pub fn segment(&self, block: impl Module + 'static) -> Segment {
        self.books().ledger.segments += 1;
        Segment::new(block)
    }

    pub(crate) fn tensor(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor> {
        match self.take(name, shape.into(), init, None)? {
            Matrix::Dense(tensor) => Ok(tensor),
            _ => bail!("`{name}` is already a quantized layer's matrix"),
        }
    }

    /// Dropout that is active in training only.
    pub(crate) fn dropout(&self, name: &str, rate: f64) -> Dropout {
        let rng = random::generator(self.shared.seed, &format!("{}{name}", self.prefix));
        Dropout::new(if self.training() { rate } else { 0.0 }, rng)
    }

    /// Ends the building.
    pub(crate) fn into_ledger(self) -> Ledger {
        let Books { mut ledger, mut frozen, .. } = std::mem::take(&mut *self.books());
        ledger.trained.iter_mut().for_each(|weight| weight.frozen = frozen.remove(&weight.name));
        ledger
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.shared.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(
        &self,
        name: &str,
        shape: Shape,
        init: Init,
        format: Option<GgmlDType>,
    ) -> Result<Matrix> {
        let (cx, key) = (&self.shared.cx, (format!("{}{name}", self.prefix), self.frozen));
        if let Some(tied) = self.books().given.get(&key) {
            return Ok(tied.clone());
        }
        let wanted = Wanted { name: &key.0, shape: &shape, init, format };
        let bytes = self.bytes(&wanted);
        if cx.count_only {
            random::checked(&shape)?;
        } else {
            heap::expect(bytes);
        }
        let matrix = if self.training() {
            self.for_training(&wanted)?
        } else {
            self.for_inference(&wanted)?
        };
        let mut books = self.books();
        if !self.frozen {
            let size = &mut books.ledger.size;
            size.parameters += random::elements(&shape);
            size.bytes += bytes;
            size.quantized += usize::from(format.is_some());
            if format.is_none() && shape.rank() > 1 && quantized_format(cx.precision).is_some() {
                size.unquantized.push(key.0.clone());
            }
        }
        books.given.insert(key, matrix.clone());
        Ok(matrix)
    }

    /// What a weight takes in all the forms in which it is held.
    fn bytes(&self, wanted: &Wanted) -> u64 {
        let (count, dtype) = (random::elements(wanted.shape), activation_dtype(&self.shared.cx));
        let dense = |dtype: DType| count.saturating_mul(dtype.size_in_bytes() as u64);
        let blocks = |format: GgmlDType| {
            (count / format.block_size() as u64).saturating_mul(format.type_size() as u64)
        };
        match wanted.format {
            _ if self.training() && dtype != DType::F32 => {
                dense(dtype).saturating_add(dense(DType::F32))
            }
            Some(format) if !self.training() && self.is_cached() => {
                blocks(format).saturating_add(dense(dtype))
            }
            Some(format) if !self.training() => blocks(format),
            _ => dense(dtype),
        }
    }

    fn is_cached(&self) -> bool {
        self.shared.cx.precision == Precision::Int8Cached
    }

    /// The f32 values, on the host.
    fn original(&self, &Wanted { name, shape, init, .. }: &Wanted) -> Result<Tensor> {
        let Some(saved) = &self.shared.saved else {
            return Tensor::from_vec(
                random::draw(&mut random::generator(self.shared.seed, name), init, shape),
                shape,
                &Device::Cpu,
            );
        };
        match saved.get(name) {
            Some(tensor) if tensor.shape() == shape => tensor.to_device(&Device::Cpu),
            _ => bail!("the saved weights have no `{name}` of shape {shape:?}"),
        }
    }

    /// Converts on the host, so that the device never holds the f32 original.
    /// A blank weight makes the same allocations on the device as a real one.
    fn for_inference(&self, wanted: &Wanted) -> Result<Matrix> {
        let cx = &self.shared.cx;
        let convert = || match wanted.format {
            Some(format) => {
                Ok(Converted::Quantized(QTensor::quantize(&self.original(wanted)?, format)?.into()))
            }
            None => self.original(wanted)?.to_dtype(activation_dtype(cx)).map(Converted::Dense),
        };
        let placed = match (wanted.format, &cx.stash) {
            (Some(format), _) if cx.count_only => Converted::Quantized(
                meter::blank_quantized(wanted.shape, format, &cx.device)?.into(),
            ),
            (None, _) if cx.count_only => {
                Converted::Dense(Tensor::zeros(wanted.shape, activation_dtype(cx), &cx.device)?)
            }
            (_, Some(stash)) => stash.get_or_convert(wanted.name, convert)?.copy_to(&cx.device)?,
            (_, None) if cx.device.is_cpu() => prepare(convert)?,
            (_, None) => prepare(convert)?.copy_to(&cx.device)?,
        };
        Ok(match placed {
            Converted::Dense(tensor) => Matrix::Dense(tensor),
            Converted::Quantized(stored) if self.is_cached() => {
                Matrix::Cached { cache: stored.dequantize(&cx.device)?, _stored: stored }
            }
            Converted::Quantized(stored) => Matrix::Quantized(stored),
        })
    }

    fn for_training(&self, wanted: &Wanted) -> Result<Matrix> {
        let (cx, dtype) = (&self.shared.cx, activation_dtype(&self.shared.cx));
        let original = match cx.count_only {
            true => Var::zeros(wanted.shape, DType::F32, &cx.device)?,
            false => Var::from_vec(
                prepare(|| self.original(wanted)?.flatten_all()?.to_vec1::<f32>())?,
                wanted.shape,
                &cx.device,
            )?,
        };
        let (working, wide) = match dtype {
            DType::F32 => (original, None),
            _ => {
                (Var::from_tensor(&original.as_detached_tensor().to_dtype(dtype)?)?, Some(original))
            }
        };
        let mut books = self.books();
        let tensor =
            if self.frozen { working.as_detached_tensor() } else { working.as_tensor().clone() };
        if self.frozen {
            books.frozen.insert(wanted.name.into(), working);
        } else {
            books.ledger.trained.push(Trained {
                name: wanted.name.into(),
                working,
                wide,
                frozen: None,
                has_learned: false,
            });
        }
        Ok(wanted
            .format
            .map_or(Matrix::Dense(tensor.clone()), |format| Matrix::Fake(tensor, format)))
    }
}

impl SimpleBackend for Weights {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: Init,
        dtype: DType,
        _: &Device,
    ) -> Result<Tensor> {
        self.tensor(name, shape, init)?.to_dtype(dtype)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        bail!("`{name}` was asked for without a shape, which seeded weights need")
    }

    /// Only what has been taken exists, so a model that can tie its weights does.
    fn contains_tensor(&self, name: &str) -> bool {
        self.books().given.contains_key(&(format!("{}{name}", self.prefix), self.frozen))
    }
}
