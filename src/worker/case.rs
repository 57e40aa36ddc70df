//! One case from its first tensor to its last step.

use std::time::Instant;

use super::{Failure, Recorder, sampler};
use crate::domain::metric::Metric;
use crate::domain::protocol::{Job, Message, Phase, SAMPLES_PER_MESSAGE};
use crate::meter::{self, Meter, Request, heap, preparation};
use crate::workloads::{Context, Registry, Workload};

/// The card updates its energy counter only some tens of times a second.
const MIN_ENERGY_SECONDS: f64 = 1.0;

/// A loaded workload on its device.
struct Bench<'a> {
    workload: Box<dyn Workload>,
    meter: Box<dyn Meter>,
    out: &'a mut Recorder,
}

pub fn measure(job: &Job, kinds: &Registry, out: &mut Recorder) -> Result<(), Failure> {
    // All of the harness's own memory is taken before the baseline.
    let load = kinds.loader(&job.case.definition)?;
    let mut samples = Vec::with_capacity(job.measure.max_samples as usize);
    let mut meter = meter::open(&Request {
        ordinal: job.ordinal,
        limit: job.memory_limit,
        predicts: job.predicts,
    })?;
    let context = Context {
        device: meter.device().clone(),
        precision: job.case.precision,
        mode: job.case.mode,
        batch_size: job.case.batch_size.unwrap_or(1) as usize,
        blank: job.predicts,
    };

    out.send(&Message::Phase(Phase::Loading));
    meter.start()?;
    let start = Instant::now();
    let workload = load(&context, out)?;
    context.device.synchronize()?;
    if !meter.is_virtual() {
        let load_time = start.elapsed().saturating_sub(preparation::time_spent());
        let source =
            "timed: building the model, less drawing and converting its weights and inputs";
        out.metric(Metric::LoadTime, load_time.as_secs_f64(), source);
    }
    heap::uncounted(|| meter.loaded());

    let mut bench = Bench { workload, meter, out };
    let resident =
        if bench.meter.is_virtual() { bench.count()? } else { bench.time(job, &mut samples)? };
    let Bench { workload, mut meter, out } = bench;
    // The process is about to end, and freeing gigabytes tensor by tensor only delays that.
    std::mem::forget(workload);
    heap::uncounted(|| {
        let figures = meter.finish(resident)?;
        out.send(&Message::Phase(Phase::Finishing));
        figures.into_iter().for_each(|figure| out.send(&Message::Measurement(figure)));
        Ok(())
    })
}

impl Bench<'_> {
    /// Gives the seconds that it took.
    fn step(&mut self) -> Result<f64, Failure> {
        let start = Instant::now();
        self.workload.step(self.out)?;
        self.meter.device().synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Takes a first step, which may leave workspaces behind, and one like all that would follow.
    /// Gives the resident bytes.
    fn count(&mut self) -> Result<u64, Failure> {
        self.out.send(&Message::Phase(Phase::WarmingUp));
        self.step()?;
        let resident = self.meter.live()?;
        self.out.send(&Message::Phase(Phase::Sampling));
        self.step()?;
        Ok(resident)
    }

    /// Warms up, samples, and sends the samples. Gives the resident bytes.
    fn time(&mut self, job: &Job, samples: &mut Vec<f64>) -> Result<u64, Failure> {
        self.out.send(&Message::Phase(Phase::WarmingUp));
        let warmups = sampler::warm_up(&job.measure, || self.step())?;
        let after_warm_up = self.meter.live()?;

        self.out.send(&Message::Phase(Phase::Sampling));
        let energy_before = self.meter.energy();
        let stop = sampler::sample(&job.measure, samples, || self.step())?;
        let energy = self.meter.energy().zip(energy_before).map(|(after, before)| after - before);
        let resident = if warmups > 0 { after_warm_up } else { self.meter.live()? };

        heap::uncounted(|| {
            if let Some(joules) = energy
                && joules > 0.0
                && samples.iter().sum::<f64>() >= MIN_ENERGY_SECONDS
            {
                let items = samples.len() as f64 * job.case.batch_size.unwrap_or(1) as f64;
                self.out.metric(
                    Metric::EnergyPerItem,
                    joules / items,
                    "counted: NVML's energy for the whole card",
                );
            }
            for cause in self.meter.throttling() {
                self.out
                    .note(format_args!("the card was throttled by {cause} when sampling ended"));
            }
            for chunk in samples.chunks(SAMPLES_PER_MESSAGE) {
                self.out.send(&Message::Samples(chunk.to_vec()));
            }
            self.out.send(&Message::Sampled { warmups, stop });
        });
        Ok(resident)
    }
}
