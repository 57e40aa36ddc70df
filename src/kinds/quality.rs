//! What a precision costs in accuracy. All of this runs after a case's memory and time are taken.

use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor, bail};

use super::network::NetworkParams;
use crate::domain::case::{Mode, Precision};
use crate::domain::metric::Metric;
use crate::domain::source::{Method, Source};
use crate::model::training::Trainer;
use crate::model::{Context, Data, Model, Weights, layers};
use crate::recorder::Recorder;

/// Outputs are compared on as many items of the batch as hold about this many input values.
const COMPARED_INPUTS: usize = 1 << 14;
/// The number of items from which a task takes its scale, and on which it is judged.
const TASK_ITEMS: usize = 2048;

fn numbers(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    (a * b)?.sum_all()?.to_scalar()
}

/// The f32 model runs on the CPU, where it cannot crowd out the case's own.
pub fn against_f32<M: Model>(
    params: &NetworkParams<M>,
    cx: &Context,
    model: M,
    batch: Vec<Tensor>,
    out: &mut Recorder,
) -> Result<()> {
    let per_item = batch.iter().map(Tensor::elem_count).sum::<usize>() / cx.batch_size;
    let items = (COMPARED_INPUTS / per_item.max(1)).clamp(1, cx.batch_size);
    let output = |model: M, batch: Vec<Tensor>| {
        model.forward(
            &batch.iter().map(|tensor| tensor.narrow(0, 0, items)).collect::<Result<Vec<_>>>()?,
        )
    };
    let actual = output(model, batch)?;
    let (cx, seed) = (
        Context::new(&Device::Cpu, Precision::F32, Mode::Inference, cx.batch_size),
        params.training.seed,
    );
    let reference = M::build(&params.model, &Weights::new(&cx, seed, None))?;
    let batch = reference.batch(cx.batch_size, &mut Data::new(seed, &cx))?;
    report_error(&actual, &output(reference, batch)?, out)
}

/// How far an output is from what the same weights and inputs give in f32.
pub fn report_error(actual: &Tensor, exact: &Tensor, out: &mut Recorder) -> Result<()> {
    let (actual, exact) = (numbers(actual)?, numbers(exact)?);
    let (difference, source) = (
        (&actual - &exact)?,
        Source::new(
            Method::Computed,
            "against f32 on the CPU, on the same weights and the batch's first items",
        ),
    );
    let error = (dot(&difference, &difference)? / dot(&exact, &exact)?).sqrt();
    if !error.is_finite() {
        bail!("its output is not finite, or is all zeros in f32");
    }
    out.metric(Metric::OutputError, error, source.clone());
    out.metric(
        Metric::OutputCosine,
        dot(&actual, &exact)? / (dot(&actual, &actual)? * dot(&exact, &exact)?).sqrt(),
        source,
    );
    Ok(())
}

/// A task that any model can learn: to imitate a copy of itself with other seeded weights.
struct Task<M> {
    teacher: M,
    data: Data,
    batch_size: usize,
    /// They bring each of the teacher's outputs to a mean of 0, and all to a variance of 1.
    mean: Tensor,
    spread: f64,
}

impl<M: Model> Task<M> {
    fn new(params: &NetworkParams<M>, cx: &Context) -> Result<Self> {
        let (cx, seed) = (
            Context::new(&cx.device, Precision::F32, Mode::Inference, cx.batch_size),
            params.training.seed.wrapping_add(1),
        );
        let teacher = M::build(&params.model, &Weights::new(&cx, seed, None))?;
        let mut data = Data::new(seed, &cx);
        let outputs = (0..TASK_ITEMS.div_ceil(cx.batch_size))
            .map(|_| teacher.forward(&teacher.batch(cx.batch_size, &mut data)?));
        let outputs = Tensor::cat(&outputs.collect::<Result<Vec<_>>>()?, 0)?;
        let mean = outputs.mean_keepdim(0)?;
        let spread =
            outputs.broadcast_sub(&mean)?.sqr()?.mean_all()?.sqrt()?.to_scalar::<f32>()?.into();
        Ok(Self { teacher, data, batch_size: cx.batch_size, mean, spread })
    }

    /// Inputs that have not been drawn before, in the type that the student takes, and then the target.
    fn next(&mut self, dtype: DType) -> Result<Vec<Tensor>> {
        let inputs = self.teacher.batch(self.batch_size, &mut self.data)?;
        let target = (self.teacher.forward(&inputs)?.broadcast_sub(&self.mean)? / self.spread)?;
        let cast = |input: Tensor| {
            if input.dtype().is_float() { input.to_dtype(dtype) } else { Ok(input) }
        };
        inputs.into_iter().map(cast).chain([Ok(target)]).collect()
    }
}

fn task_loss(model: &impl Model, batch: &[Tensor]) -> Result<Tensor> {
    layers::mse(&model.forward(&batch[..batch.len() - 1])?, &batch[batch.len() - 1])
}

/// Trains a fresh model on the task, converts it to the case's real format, and judges that.
pub fn after_training<M: Model>(
    params: &NetworkParams<M>,
    cx: &Context,
    out: &mut Recorder,
) -> Result<()> {
    let (training, dtype) = (&params.training, layers::activation_dtype(cx));
    let mut task = Task::new(params, cx)?;
    let weights = Weights::new(&params.building_context(cx), training.seed, None);
    let student = M::build(&params.model, &weights)?;
    let mut trainer = Trainer::new(training, weights.into_inventory().trained)?;
    let mut seconds = 0.0;
    for step in 0..training.train_steps {
        let batch = task.next(dtype)?;
        trainer.set_learning_rate(
            training.learning_rate * (1.0 - step as f64 / training.train_steps as f64),
        );
        cx.device.synchronize()?;
        let start = Instant::now();
        trainer.step(&|batch| task_loss(&student, batch), &batch, &mut |_| Ok(()))?;
        cx.device.synchronize()?;
        seconds += start.elapsed().as_secs_f64();
    }
    out.metric(
        Metric::TrainingTime,
        seconds,
        Source::new(Method::Timed, "the steps of `train_steps`, less making their data"),
    );

    let learned = trainer
        .weights()
        .iter()
        .map(|weight| (weight.name.clone(), weight.master().as_detached_tensor()))
        .collect();
    let converted = M::build(
        &params.model,
        &Weights::new(&Context { mode: Mode::Inference, ..cx.clone() }, 0, Some(learned)),
    )?;
    let batches = TASK_ITEMS.div_ceil(cx.batch_size);
    let total = (0..batches)
        .map(|_| Ok(f64::from(task_loss(&converted, &task.next(dtype)?)?.to_scalar::<f32>()?)))
        .sum::<Result<f64>>()?;
    if !total.is_finite() {
        bail!("training diverged; lower `learning_rate`");
    }
    let source = Source::new(
        Method::Computed,
        "squared error on unseen data, in the real format, where always guessing the mean gives 1",
    );
    out.metric(Metric::HeldOutLoss, total / batches as f64, source);
    Ok(())
}
