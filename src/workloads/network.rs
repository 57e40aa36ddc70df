//! Makes a kind of any [`Model`].

use std::hint::black_box;
use std::marker::PhantomData;

use candle_core::Tensor;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded, Workload};
use super::trainer::{Trainer, TrainingParams};
use super::weights::Ledger;
use super::{Context, Data, Model, Weights, params};
use crate::domain::case::{Mode, Params, Precision};
use crate::domain::catalog::{Abilities, ParamError};
use crate::domain::metric::Metric;
use crate::meter::heap;
use crate::worker::{Failure, Recorder};

/// How many unquantized matrices a note names before it only counts the rest.
const NAMES_IN_A_NOTE: usize = 4;

pub struct Network<M>(PhantomData<M>);

pub struct NetworkParams<M: Model> {
    model: M::Params,
    training: TrainingParams,
}

impl<M: Model> Kind for Network<M> {
    type Params = NetworkParams<M>;

    fn properties() -> Map<String, Value> {
        let mut properties = params::properties::<M::Params>();
        properties.extend(params::properties::<TrainingParams>());
        properties
    }

    fn parse(given: &Params) -> Result<Self::Params, ParamError> {
        let parsed =
            NetworkParams { model: params::parse(given)?, training: params::parse(given)? };
        M::check(&parsed.model)?;
        parsed.training.check()?;
        Ok(parsed)
    }

    fn describe(_: &Self::Params) -> Abilities {
        let metrics =
            [&[Metric::Parameters, Metric::WeightMemory], &Metric::OF_EVERY_STEP[..]].concat();
        let mut abilities = Abilities { metrics: [(Mode::Inference, metrics.clone())].into() };
        if M::TRAINABLE {
            abilities.metrics.insert(Mode::Training, metrics);
        }
        abilities
    }

    fn load(params: &Self::Params, cx: &Context, out: &mut Recorder) -> Loaded {
        let training = cx.mode == Mode::Training;
        if training && !M::TRAINABLE {
            return Err(Failure::unsupported("this model has no loss to train on"));
        }
        if training && cx.precision != Precision::F32 {
            return Err(Failure::unsupported(format!(
                "training is in f32 only, not {}",
                cx.precision
            )));
        }
        let weights = Weights::new(cx, params.training.seed, None);
        let model = M::build(&params.model, &weights)?;
        let ledger = weights.into_ledger();
        heap::uncounted(|| report(&ledger, cx.precision, out));
        let trainer = training.then(|| Trainer::new(&params.training, ledger)).transpose()?;
        let batch = model.batch(cx.batch_size, &mut Data::new(params.training.seed, cx))?;
        Ok(Box::new(Stepper { model, batch, trainer }))
    }
}

fn report(ledger: &Ledger, precision: Precision, out: &mut Recorder) {
    let source = "counted: the tensors that the model took";
    out.metric(Metric::Parameters, ledger.parameters as f64, source);
    out.metric(Metric::WeightMemory, ledger.bytes as f64, source);
    let left = ledger.unquantized.len();
    if left > 0 {
        let mut names = ledger.unquantized[..left.min(NAMES_IN_A_NOTE)].join(", ");
        if left > NAMES_IN_A_NOTE {
            names += &format!(" and {} more", left - NAMES_IN_A_NOTE);
        }
        out.note(format_args!(
            "{left} of {} matrices stay in f32, since {precision} needs a linear layer whose input \
             width is a multiple of its block: {names}",
            left + ledger.quantized
        ));
    }
}

struct Stepper<M> {
    model: M,
    batch: Vec<Tensor>,
    trainer: Option<Trainer>,
}

impl<M: Model> Workload for Stepper<M> {
    fn step(&mut self, _: &mut Recorder) -> candle_core::Result<()> {
        black_box(match &mut self.trainer {
            Some(trainer) => trainer.step(&self.model, &self.batch)?,
            None => self.model.forward(&self.batch)?,
        });
        Ok(())
    }
}
