//! Hands a model its weights, in the case's precision, and keeps count of them.

mod factory;
mod inventory;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::quantized::GgmlDType;
use candle_core::{DType, Device, Module, Result, Shape, Tensor, Var, bail};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};
use rand::rngs::SmallRng;

use self::factory::{WeightFactory, WeightRequest};
pub use self::inventory::{Inventory, TrainedWeight};
use super::checkpoint::Segment;
use super::context::Context;
use super::linear::{Linear, Weight};
use super::precision::{activation_dtype, quantized_format};
use super::{limits, random};
use crate::domain::case::Mode;
use crate::domain::explanation::Category;
use crate::meter::{heap, owners};

/// The source of a model's layers, which [`Model::build`](crate::Model::build) is given.
///
/// It makes each weight on the case's device and in the case's precision, and counts it. In
/// training, every weight that is taken from it is trained.
///
/// A weight's values are seeded by its name, so every process gets the same ones. Asking twice for
/// one name gives the same weight, which is how two layers are tied.
#[derive(Clone)]
pub struct Weights {
    shared: Arc<Shared>,
    /// What is put before every name, such as `layers.0.`.
    prefix: String,
    is_frozen: bool,
    /// Whether running statistics are in f32, whatever the precision.
    has_f32_statistics: bool,
}

/// What all the scopes of one case's [`Weights`] have in common.
struct Shared {
    factory: WeightFactory,
    state: Mutex<State>,
}

/// What the model has taken so far.
#[derive(Default)]
struct State {
    inventory: Inventory,
    taken: HashMap<WeightKey, Weight>,
    /// In training, the variables behind the frozen weights, by name.
    frozen_copies: HashMap<String, Var>,
}

/// Identifies a weight. A frozen copy has the same name as its original.
#[derive(PartialEq, Eq, Hash)]
struct WeightKey {
    name: String,
    is_frozen: bool,
}

impl Weights {
    /// The values come from `saved` if it is given, and are otherwise drawn from `seed`.
    pub(crate) fn new(cx: &Context, seed: u64, saved: Option<HashMap<String, Tensor>>) -> Self {
        let factory = WeightFactory { cx: cx.clone(), seed, saved };
        let shared = Shared { factory, state: Mutex::default() };
        Self {
            shared: Arc::new(shared),
            prefix: String::new(),
            is_frozen: false,
            has_f32_statistics: false,
        }
    }

    pub(crate) fn with_f32_statistics(self) -> Self {
        Self { has_f32_statistics: true, ..self }
    }

    /// Whether the case trains the model.
    pub fn training(&self) -> bool {
        self.context().mode == Mode::Training
    }

    /// Gives the same weights, with `name` and a dot put before every name. For example,
    /// `weights.scope("layers").scope(0)` turns the name `up` into `layers.0.up`.
    pub fn scope(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..self.clone() }
    }

    /// Gives copies of the weights that get no gradient, for a target network. Every 100 training
    /// steps, each copy is set to the trained weight of the same name.
    pub fn frozen(&self) -> Self {
        Self { is_frozen: true, ..self.clone() }
    }

    /// Makes a linear layer from `inputs` to `outputs` features, initialized as in PyTorch. Its
    /// weights are called `name.weight` and, if `bias` is true, `name.bias`.
    ///
    /// At a quantized precision, the matrix is quantized if `inputs` is a multiple of the format's
    /// block size. Otherwise it stays in f32, and a note on the case says so.
    pub fn linear(
        &self,
        name: &str,
        (inputs, outputs): (usize, usize),
        bias: bool,
    ) -> Result<Linear> {
        let init = random::symmetric((inputs as f64).sqrt().recip());
        let layer = self.scope(name);
        self.state().inventory.linear_layers += 1;
        let format = self.format_of_matrix(inputs);
        let weight = layer.take("weight", (outputs, inputs).into(), init, format)?;
        let bias = if bias { Some(layer.tensor("bias", outputs, init)?) } else { None };
        Ok(Linear::new(weight, bias))
    }

    /// Gives a `VarBuilder` for candle-nn's own layers. They run in f32, f16 and bf16. At a
    /// quantized precision their weights stay in f32.
    pub fn vars(&self) -> VarBuilder<'static> {
        let cx = self.context();
        VarBuilder::from_backend(Box::new(self.clone()), activation_dtype(cx), cx.device.clone())
    }

    /// Wraps a block so that it can be checkpointed. In training with `checkpoint = true`, its
    /// activations are dropped after the forward pass and computed again in the backward pass.
    pub fn segment(&self, block: impl Module + 'static) -> Segment {
        self.state().inventory.segments += 1;
        Segment::new(block)
    }

    /// Builds `count` layers of one size. If the first shows that the others cannot fit, the case
    /// ends there.
    pub(crate) fn repeat<T>(
        &self,
        count: usize,
        mut build: impl FnMut(usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        let bytes_before = self.bytes_taken();
        let mut layers = Vec::new();
        for index in 0..count {
            layers.push(build(index)?);
            if index == 0 {
                let layer_bytes = self.bytes_taken() - bytes_before;
                let others_bytes = layer_bytes.saturating_mul(count as u64 - 1);
                limits::expect_on_device(others_bytes, self.context());
            }
        }
        Ok(layers)
    }

    /// Ends the case if linear layers of these inputs and outputs cannot all fit.
    pub(crate) fn expect_linear_layers(&self, sizes: impl Iterator<Item = (usize, usize)>) {
        let mut bytes: u64 = 0;
        for (inputs, outputs) in sizes {
            let format = self.format_of_matrix(inputs);
            let matrix_bytes = self.shared.factory.bytes(&(outputs, inputs).into(), format);
            bytes = bytes.saturating_add(matrix_bytes);
        }
        limits::expect_on_device(bytes, self.context());
    }

    /// Takes a weight that is never quantized, such as a bias or a norm's scale.
    pub(crate) fn tensor(&self, name: &str, shape: impl Into<Shape>, init: Init) -> Result<Tensor> {
        match self.take(name, shape.into(), init, None)? {
            Weight::Dense(tensor) => Ok(tensor),
            _ => bail!("`{name}` is already a quantized layer's matrix"),
        }
    }

    /// A random generator for the layer called `name`, seeded as its weights would be.
    pub(crate) fn generator(&self, name: &str) -> SmallRng {
        random::generator(self.shared.factory.seed, &self.full_name(name))
    }

    /// Gives all that the model took. Call it once the model is built.
    pub(crate) fn into_inventory(self) -> Inventory {
        let State { mut inventory, mut frozen_copies, .. } = std::mem::take(&mut *self.state());
        for weight in &mut inventory.trained {
            weight.frozen = frozen_copies.remove(&weight.name);
        }
        inventory
    }

    fn context(&self) -> &Context {
        &self.shared.factory.cx
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bytes_taken(&self) -> u64 {
        self.state().inventory.footprint.bytes
    }

    /// The format that a linear layer's matrix is quantized to, if any.
    fn format_of_matrix(&self, inputs: usize) -> Option<GgmlDType> {
        quantized_format(self.context().precision)
            .filter(|format| inputs.is_multiple_of(format.block_size()))
    }

    fn full_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn key(&self, name: &str) -> WeightKey {
        WeightKey { name: self.full_name(name), is_frozen: self.is_frozen }
    }

    /// Gives the weight called `name`. The first call for a name makes the weight and counts it.
    fn take(
        &self,
        name: &str,
        shape: Shape,
        init: Init,
        format: Option<GgmlDType>,
    ) -> Result<Weight> {
        let key = self.key(name);
        if let Some(tied) = self.state().taken.get(&key) {
            return Ok(tied.clone());
        }
        let request = WeightRequest { name: &key.name, shape: &shape, init, format };
        let bytes = self.shared.factory.bytes(&shape, format);
        // A weight that cannot fit ends the case before any time goes into making it.
        if self.context().count_only {
            random::checked(&shape)?;
        } else {
            heap::expect(bytes);
        }
        let weight = owners::label(Category::Weights, Some(request.name), || {
            if self.training() {
                self.make_for_training(&request)
            } else {
                self.shared.factory.for_inference(&request)
            }
        })?;
        if !self.is_frozen {
            self.add_to_footprint(&request, bytes);
        }
        self.state().taken.insert(key, weight.clone());
        Ok(weight)
    }

    /// Makes a weight, and keeps its variables for the trainer to update.
    fn make_for_training(&self, request: &WeightRequest) -> Result<Weight> {
        let variables = self.shared.factory.for_training(request)?;
        let tensor = if self.is_frozen {
            variables.working.as_detached_tensor()
        } else {
            variables.working.as_tensor().clone()
        };
        let mut state = self.state();
        if self.is_frozen {
            state.frozen_copies.insert(request.name.to_owned(), variables.working);
        } else {
            state.inventory.trained.push(variables.into_trained(request.name));
        }
        match request.format {
            Some(format) => Ok(Weight::FakeQuantized(tensor, format)),
            None => Ok(Weight::Dense(tensor)),
        }
    }

    /// Makes a running statistic in training. The optimizer neither changes it nor has state for it.
    fn take_statistic(
        &self,
        name: &str,
        shape: &Shape,
        init: Init,
        dtype: DType,
    ) -> Result<Tensor> {
        let name = self.full_name(name);
        let dtype = if self.has_f32_statistics { DType::F32 } else { dtype };
        let request = WeightRequest { name: &name, shape, init, format: None };
        let statistic = owners::label(Category::Weights, Some(&name), || {
            self.shared.factory.statistic(&request, dtype)
        })?;
        if !self.is_frozen {
            let inventory = &mut self.state().inventory;
            inventory.footprint.bytes += random::elements(shape) * dtype.size_in_bytes() as u64;
            inventory.statistics.insert(name, statistic.as_detached_tensor());
        }
        Ok(statistic.into_inner())
    }

    fn add_to_footprint(&self, request: &WeightRequest, bytes: u64) {
        let is_matrix = request.shape.rank() > 1;
        let is_quantized_case = quantized_format(self.context().precision).is_some();
        let mut state = self.state();
        let footprint = &mut state.inventory.footprint;
        if !is_running_statistic(request.name) {
            footprint.parameters += random::elements(request.shape);
        }
        footprint.bytes += bytes;
        if request.format.is_some() {
            footprint.quantized += 1;
        } else if is_matrix && is_quantized_case {
            footprint.unquantized.push(request.name.to_owned());
        }
    }
}

/// These are the names that candle's `batch_norm` asks for.
fn is_running_statistic(name: &str) -> bool {
    matches!(name.rsplit('.').next(), Some("running_mean" | "running_var"))
}

/// What the `VarBuilder` from [`Weights::vars`] calls.
impl SimpleBackend for Weights {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        init: Init,
        dtype: DType,
        _: &Device,
    ) -> Result<Tensor> {
        if self.training() && is_running_statistic(name) {
            return self.take_statistic(name, &shape, init, dtype);
        }
        self.tensor(name, shape, init)?.to_dtype(dtype)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        bail!("`{name}` was asked for without a shape, which seeded weights need")
    }

    /// Only the weights that have been taken exist. So a model that ties two weights when one of
    /// them is missing does tie them.
    fn contains_tensor(&self, name: &str) -> bool {
        self.state().taken.contains_key(&self.key(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::case::Precision;
    use crate::model::testing::context;

    #[test]
    fn tied_weights_count_once() {
        let weights = Weights::new(&context(Precision::Int8, Mode::Inference), 0, None);
        weights.linear("shared", (32, 4), false).unwrap();
        weights.linear("shared", (32, 4), false).unwrap();
        candle_nn::linear_no_bias(32, 4, weights.vars().pp("stock")).unwrap();

        let footprint = weights.into_inventory().footprint;
        let shared_bytes = 4 * 34; // Four blocks of Q8_0.
        let stock_bytes = 128 * 4;
        assert_eq!(footprint.parameters, 2 * 128);
        assert_eq!(footprint.bytes, shared_bytes + stock_bytes);
        assert_eq!(footprint.unquantized, ["stock.weight"]);
    }
}
