//! Hands a model its weights, in the case's precision, and keeps count of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::quantized::{GgmlDType, QTensor, ggml_file};
use candle_core::{DType, Device, Result, Shape, Tensor, Var, bail};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};

use super::layers::{Dropout, Linear, Matrix, activation_dtype, quantized_format};
use super::{Context, random};
use crate::domain::case::Mode;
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
    ledger: Mutex<Ledger>,
}

/// What a model has taken. Frozen copies are not among its parameters.
#[derive(Default)]
pub(super) struct Ledger {
    pub parameters: u64,
    pub bytes: u64,
    pub variables: Vec<(String, Var)>,
    pub frozen: Vec<(String, Var)>,
    pub quantized: usize,
    /// The matrices that stay in f32 although the precision is a quantized one.
    pub unquantized: Vec<String>,
    given: HashMap<(String, bool), Matrix>,
}

impl Weights {
    pub(super) fn new(cx: &Context, seed: u64, saved: Option<HashMap<String, Tensor>>) -> Self {
        let shared = Shared { cx: cx.clone(), seed, saved, ledger: Mutex::default() };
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

    pub(super) fn tensor(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor> {
        match self.take(name, shape.into(), init, None)? {
            Matrix::Dense(tensor) => Ok(tensor),
            Matrix::Quantized(_) => bail!("`{name}` is already a quantized layer's matrix"),
        }
    }

    /// Dropout that is active in training only.
    pub(super) fn dropout(&self, name: &str, rate: f64) -> Dropout {
        let rng = random::generator(self.shared.seed, &format!("{}{name}", self.prefix));
        Dropout::new(if self.training() { rate } else { 0.0 }, rng)
    }

    pub(super) fn device(&self) -> &Device {
        &self.shared.cx.device
    }

    /// Ends the building.
    pub(super) fn into_ledger(self) -> Ledger {
        Ledger { given: HashMap::new(), ..std::mem::take(&mut self.ledger()) }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.shared.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(
        &self,
        name: &str,
        shape: Shape,
        init: Init,
        format: Option<GgmlDType>,
    ) -> Result<Matrix> {
        let key = (format!("{}{name}", self.prefix), self.frozen);
        let name = &key.0;
        if let Some(tied) = self.ledger().given.get(&key) {
            return Ok(tied.clone());
        }
        let count = random::elements(&shape);
        let dtype = if self.training() { DType::F32 } else { activation_dtype(&self.shared.cx) };
        let bytes = match format {
            Some(format) => {
                (count / format.block_size() as u64).saturating_mul(format.type_size() as u64)
            }
            None => count.saturating_mul(dtype.size_in_bytes() as u64),
        };
        let matrix = if self.shared.cx.blank {
            self.blank(name, random::checked(&shape)?, dtype, format)?
        } else {
            heap::expect(bytes);
            self.filled(name, &shape, init, dtype, format)?
        };
        let mut ledger = self.ledger();
        if !self.frozen {
            ledger.parameters += count;
            ledger.bytes += bytes;
            ledger.quantized += usize::from(format.is_some());
            if format.is_none()
                && shape.rank() > 1
                && quantized_format(self.shared.cx.precision).is_some()
            {
                ledger.unquantized.push(name.clone());
            }
        }
        ledger.given.insert(key, matrix.clone());
        Ok(matrix)
    }

    fn values(&self, name: &str, shape: &Shape, init: Init) -> Result<Vec<f32>> {
        let Some(saved) = &self.shared.saved else {
            return Ok(random::draw(&mut random::generator(self.shared.seed, name), init, shape));
        };
        match saved.get(name) {
            Some(tensor) if tensor.shape() == shape => tensor.flatten_all()?.to_vec1(),
            _ => bail!("the saved weights have no `{name}` of shape {shape:?}"),
        }
    }

    /// Converts on the host, so that the device never holds the f32 original.
    fn filled(
        &self,
        name: &str,
        shape: &Shape,
        init: Init,
        dtype: DType,
        format: Option<GgmlDType>,
    ) -> Result<Matrix> {
        let values = || self.values(name, shape, init);
        let original = || Tensor::from_vec(values()?, shape, &Device::Cpu);
        Ok(match (format, self.device()) {
            (Some(format), Device::Cpu) => {
                Matrix::quantized(prepare(|| QTensor::quantize(&original()?, format))?)
            }
            (Some(format), device) => {
                let on_host = prepare(|| QTensor::quantize(&original()?, format))?;
                Matrix::quantized(ggml_file::qtensor_from_ggml(
                    format,
                    &on_host.data()?,
                    shape.dims().into(),
                    device,
                )?)
            }
            (None, device) if self.training() => {
                Matrix::Dense(self.register(name, Var::from_vec(prepare(values)?, shape, device)?))
            }
            (None, device) => {
                Matrix::Dense(prepare(|| original()?.to_dtype(dtype))?.to_device(device)?)
            }
        })
    }

    /// Makes the same allocations on the device as [`Self::filled`].
    fn blank(
        &self,
        name: &str,
        shape: &Shape,
        dtype: DType,
        format: Option<GgmlDType>,
    ) -> Result<Matrix> {
        Ok(match format {
            Some(format) => {
                Matrix::quantized(meter::blank_quantized(shape, format, self.device())?)
            }
            None if self.training() => {
                Matrix::Dense(self.register(name, Var::zeros(shape, dtype, self.device())?))
            }
            None => Matrix::Dense(Tensor::zeros(shape, dtype, self.device())?),
        })
    }

    fn register(&self, name: &str, variable: Var) -> Tensor {
        let mut ledger = self.ledger();
        let (list, tensor) = match self.frozen {
            true => (&mut ledger.frozen, variable.as_detached_tensor()),
            false => (&mut ledger.variables, variable.as_tensor().clone()),
        };
        list.push((name.into(), variable));
        tensor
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
        self.ledger().given.contains_key(&(format!("{}{name}", self.prefix), self.frozen))
    }
}
