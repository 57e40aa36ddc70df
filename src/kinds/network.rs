//! Makes a kind of any [`Model`].

use std::hint::black_box;
use std::marker::PhantomData;
use std::rc::Rc;

use candle_core::Tensor;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded, Workload};
use super::{params, quality};
use crate::domain::case::{Mode, Params, Precision};
use crate::domain::catalog::Capabilities;
use crate::domain::declared::{self, Declarations};
use crate::domain::metric::Metric;
use crate::domain::note::NoteKind;
use crate::domain::param_error::ParamError;
use crate::domain::source::{Method, Source};
use crate::domain::traits::KindTraits;
use crate::model::layers::quantized_format;
use crate::model::training::{Quantize, Trainer, TrainingParams};
use crate::model::{Context, Data, Footprint, Model, Weights};
use crate::recorder::{Failure, Recorder};

pub struct Network<M>(PhantomData<M>);

pub struct NetworkParams<M: Model> {
    pub model: M::Params,
    pub training: TrainingParams,
    pub declared: Declarations,
}

impl<M: Model> NetworkParams<M> {
    /// The case's context, but in f32 where the model is quantized only after its training.
    pub fn building_context(&self, cx: &Context) -> Context {
        let waits = cx.mode == Mode::Training
            && self.training.quantize == Quantize::After
            && quantized_format(cx.precision).is_some();
        Context { precision: if waits { Precision::F32 } else { cx.precision }, ..cx.clone() }
    }
}

/// What a network gives: in inference, and in training if it has such params.
pub fn capabilities(training: Option<&TrainingParams>) -> Capabilities {
    let shared = [&Footprint::METRICS[..], &Metric::OF_EVERY_STEP].concat();
    let mut capabilities =
        Capabilities::inference(&[&shared, &[Metric::OutputCosine, Metric::OutputError]]);
    if let Some(training) = training {
        let judged = [Metric::HeldOutLoss, Metric::TrainingTime]
            .into_iter()
            .filter(|_| training.train_steps > 0);
        let own = [Metric::GradientMemory, Metric::OptimizerMemory].into_iter().chain(judged);
        capabilities.metrics.insert(Mode::Training, shared.into_iter().chain(own).collect());
    }
    capabilities
}

impl<M: Model> Kind for Network<M> {
    type Params = Rc<NetworkParams<M>>;
    const TRAITS: KindTraits =
        KindTraits { memory_savers: &TrainingParams::MEMORY_SAVERS, ..KindTraits::PLAIN };

    fn properties() -> Map<String, Value> {
        let mut properties = params::properties::<M::Params>();
        properties.extend(params::properties::<TrainingParams>());
        properties
    }

    fn parse(given: &Params) -> Result<Self::Params, ParamError> {
        let declared =
            given.get(declared::KEY).and_then(|value| Declarations::deserialize(value).ok());
        let parsed = NetworkParams {
            model: params::parse(given)?,
            training: params::parse(given)?,
            declared: declared.unwrap_or_default(),
        };
        M::check(&parsed.model)?;
        parsed.training.check()?;
        Ok(Rc::new(parsed))
    }

    fn describe(params: &Self::Params) -> Capabilities {
        capabilities(M::TRAINABLE.then_some(&params.training))
    }

    fn load(params: &Self::Params, cx: &Context, out: &mut Recorder) -> Loaded {
        if cx.mode == Mode::Training && !M::TRAINABLE {
            return Err(Failure::unsupported("this model has no loss to train on"));
        }
        if cx.precision == Precision::Native {
            return Err(Failure::unsupported("seeded weights have no native precision; name one"));
        }
        let weights = Weights::new(&params.building_context(cx), params.training.seed, None);
        let model = M::build(&params.model, &weights)?;
        let mut ledger = weights.into_inventory();
        let (size, mut trainer) = (std::mem::take(&mut ledger.footprint), None);
        if ledger.linear_layers == 0 && !size.unquantized.is_empty() {
            return Err(Failure::unsupported(format!(
                "nothing can be quantized, as the model has no `runner::Linear`; build these with `weights.linear(...)`: {:.400}",
                size.unquantized_names()
            )));
        }
        if cx.mode == Mode::Training {
            if params.training.checkpoint && ledger.segments == 0 {
                out.note(format_args!(
                    "this model has no blocks to checkpoint, so `checkpoint` changes nothing"
                ));
            }
            let before = out.live()?;
            trainer = Some(Trainer::new(&params.training, ledger.trained)?);
            let state = out.live()?.saturating_sub(before);
            out.metered(Metric::OptimizerMemory, state as f64, "what creating the optimizer takes");
        }
        let batch = model.batch(cx.batch_size, &mut Data::new(params.training.seed, cx))?;
        Ok(Box::new(Stepper {
            params: params.clone(),
            cx: cx.clone(),
            model,
            batch,
            trainer,
            size,
        }))
    }
}

struct Stepper<M: Model> {
    params: Rc<NetworkParams<M>>,
    cx: Context,
    model: M,
    batch: Vec<Tensor>,
    trainer: Option<Trainer>,
    size: Footprint,
}

impl<M: Model> Workload for Stepper<M> {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.size.clone())
    }

    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure> {
        black_box(match &mut self.trainer {
            Some(trainer) => {
                trainer.step(&|batch| self.model.loss(batch), &self.batch, &mut |phase| {
                    out.mark(phase)
                })?
            }
            None => self.model.forward(&self.batch)?,
        });
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        let weights = self.trainer.iter().flat_map(Trainer::weights);
        let idle: Vec<_> =
            weights.filter(|weight| !weight.has_had_gradient).map(|weight| &*weight.name).collect();
        if !idle.is_empty() {
            out.note_of_kind(
                NoteKind::LostGradients,
                format_args!(
                    "{} of its weights got no gradient, so this is less than training them takes; \
                 candle's fused norms, softmax and rope drop gradients: {:.400}",
                    idle.len(),
                    idle.join(", ")
                ),
            );
        }
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let Self { params, cx, model, batch, trainer, .. } = *self;
        let mut own = params.declared.clone();
        for (name, value) in if own.is_empty() { Vec::new() } else { model.metrics(&batch)? } {
            if let Some(declared) = own.remove(name) {
                out.figure(|| {
                    declared.measured(
                        name,
                        value,
                        Source::new(Method::Reported, "by the model, after its steps"),
                    )
                });
            }
        }
        own.keys()
            .for_each(|name| out.note(format_args!("`Model::metrics` did not give `{name}`")));
        if cx.mode == Mode::Inference {
            return Ok(quality::against_f32(&params, &cx, model, batch, out)?);
        }
        drop((model, batch, trainer));
        if params.training.train_steps > 0 {
            quality::after_training(&params, &cx, out)?;
        }
        Ok(())
    }
}
