//! One case from its first tensor to its last step.

use std::time::Instant;

use super::{Failure, Recorder, sampler};
use crate::domain::metric::Metric;
use crate::domain::protocol::{Job, Message, Phase, SAMPLES_PER_MESSAGE};
use crate::meter::{self, heap, preparation};
use crate::workloads::{Context, Registry};

/// The card updates its energy counter only some tens of times a second.
const MIN_ENERGY_SECONDS: f64 = 1.0;

pub fn measure(job: &Job, kinds: &Registry, out: &mut Recorder) -> Result<(), Failure> {
    // All of the harness's own memory is taken before the baseline.
    let load = kinds.loader(&job.case.definition)?;
    let mut samples = Vec::with_capacity(job.measure.max_samples as usize);
    let mut meter = meter::open(job)?;
    let device = meter.device().clone();
    let context = Context {
        device: device.clone(),
        precision: job.case.precision,
        mode: job.case.mode,
        batch_size: job.case.batch_size.unwrap_or(1) as usize,
    };

    out.send(&Message::Phase(Phase::Loading));
    meter.start()?;
    let start = Instant::now();
    let mut workload = load(&context, out)?;
    device.synchronize()?;
    let load_time = start.elapsed().saturating_sub(preparation::time_spent());
    let source = "timed: building the model, less drawing and converting its weights and inputs";
    out.metric(Metric::LoadTime, load_time.as_secs_f64(), source);
    heap::uncounted(|| meter.loaded());

    let mut step = |out: &mut Recorder| -> Result<f64, Failure> {
        let start = Instant::now();
        workload.step(out)?;
        device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    };
    out.send(&Message::Phase(Phase::WarmingUp));
    let warmups = sampler::warm_up(&job.measure, || step(out))?;
    let after_warm_up = meter.live()?;

    out.send(&Message::Phase(Phase::Sampling));
    let energy_before = meter.energy();
    let stop = sampler::sample(&job.measure, &mut samples, || step(out))?;
    let energy = meter.energy().zip(energy_before).map(|(after, before)| after - before);
    let resident = if warmups > 0 { after_warm_up } else { meter.live()? };

    heap::uncounted(|| {
        let figures = meter.finish(resident)?;
        out.send(&Message::Phase(Phase::Finishing));
        figures.into_iter().for_each(|figure| out.send(&Message::Measurement(figure)));
        if let Some(joules) = energy
            && joules > 0.0
            && samples.iter().sum::<f64>() >= MIN_ENERGY_SECONDS
        {
            let items = samples.len() as f64 * context.batch_size as f64;
            out.metric(
                Metric::EnergyPerItem,
                joules / items,
                "counted: NVML's energy for the whole card",
            );
        }
        for chunk in samples.chunks(SAMPLES_PER_MESSAGE) {
            out.send(&Message::Samples(chunk.to_vec()));
        }
        out.send(&Message::Sampled { warmups, stop });
        // The process is about to end, and freeing gigabytes tensor by tensor only delays that.
        std::mem::forget(workload);
        Ok(())
    })
}
