//! One case from its first tensor to its last step.

use std::time::{Duration, Instant};

use super::residency::{ENOUGH_READINGS, Residency};
use super::sampler;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::protocol::{Depth, Job, Message, Phase, SAMPLES_PER_MESSAGE};
use crate::domain::source::{Method, Source};
use crate::kinds::{Registry, Workload};
use crate::meter::{self, Request, heap, preparation};
use crate::model::{Context, Footprint, ProcessLimits};
use crate::recorder::{Channel, Failure, Recorder};
use crate::sys;

/// The card updates its energy counter only some tens of times a second.
const MIN_ENERGY_SECONDS: f64 = 1.0;
/// How many steps are counted to fit a leak, where memory grew and nothing is timed.
const STEPS_OF_A_LEAK: u64 = 20;
/// A soak reports as it goes, since a leak may well end it.
const SOAK_REPORTS: Duration = Duration::from_secs(10);

/// A loaded workload on its device.
struct Bench<'a> {
    workload: Box<dyn Workload>,
    out: Recorder<'a>,
    residency: Residency,
    has_stepped: bool,
    is_external: bool,
}

pub fn measure(job: &Job, kinds: &Registry, channel: &mut Channel) -> Result<(), Failure> {
    if job.count_only {
        sys::map_large_blocks();
    }
    // All of the harness's own memory is taken before the baseline.
    let load = kinds.loader(&job.case.definition)?;
    let (mut samples, residency) =
        (Vec::with_capacity(job.measure.max_samples as usize), Residency::new());
    let is_external = kinds.traits(&job.case.definition)?.is_external;
    let meter = meter::open(&Request {
        ordinal: job.gpu.as_ref().map(|gpu| gpu.ordinal),
        limit: job.memory_limit,
        count_only: job.count_only,
        is_external,
    })?;
    let mut out = Recorder::new(channel, meter);
    let batch_size = job.case.batch_size.unwrap_or(1) as usize;
    let context = Context {
        count_only: job.count_only,
        limits: ProcessLimits {
            threads: job.threads,
            card: job.gpu.as_ref().map(|gpu| gpu.uuid.clone()),
            target_memory: job.target_memory,
        },
        ..Context::new(out.device(), job.case.precision, job.case.mode, batch_size)
    };

    out.send(|| Message::Phase(Phase::Loading));
    out.meter.start()?;
    let start = Instant::now();
    let workload = load(&context, &mut out)?;
    context.device.synchronize()?;
    if !out.is_virtual() && !is_external {
        let load_time = start.elapsed().saturating_sub(preparation::time_spent());
        let source = Source::new(
            Method::Timed,
            "building the model, less drawing and converting its weights and inputs",
        );
        out.metric(Metric::LoadTime, load_time.as_secs_f64(), source);
    }
    heap::uncounted(|| {
        workload.footprint().iter().for_each(|size| report_size(size, &mut out));
        out.meter.loaded();
    });

    let mut bench = Bench { workload, out, residency, has_stepped: false, is_external };
    match job.depth {
        Depth::Timing | Depth::Full if !bench.out.is_virtual() => bench.time(job, &mut samples)?,
        _ if is_external => bench.step().map(drop)?,
        _ => bench.count(job)?,
    }
    bench.finish(job)
}

fn report_size(size: &Footprint, out: &mut Recorder) {
    let source = Source::new(Method::Counted, "the tensors that the model took");
    out.metric(Metric::Parameters, size.parameters as f64, source.clone());
    out.metric(Metric::WeightMemory, size.bytes as f64, source.clone());
    let left = size.unquantized.len();
    if left + size.quantized > 0 {
        out.metric(Metric::UnquantizedLayers, left as f64, source);
    }
    if left > 0 {
        out.note(format_args!(
            "{left} of {} matrices stay in f32, as only a `runner::Linear` whose input width is a multiple of the \
             format's block can be quantized: {:.2000}",
            left + size.quantized,
            size.unquantized_names(),
        ));
    }
}

impl Bench<'_> {
    /// Gives the seconds that it took. The first step is also traced.
    fn step(&mut self) -> Result<f64, Failure> {
        let is_first = !std::mem::replace(&mut self.has_stepped, true);
        if is_first {
            self.out.start_tracing()?;
        }
        let start = Instant::now();
        self.workload.step(&mut self.out)?;
        self.out.device().synchronize()?;
        let seconds = start.elapsed().as_secs_f64();
        if is_first {
            self.out.stop_tracing();
        }
        Ok(seconds)
    }

    fn observe(&mut self) -> Result<(), Failure> {
        if self.is_external { Ok(()) } else { Ok(self.residency.observe(|| self.out.live())?) }
    }

    fn observed_step(&mut self) -> Result<f64, Failure> {
        let seconds = self.step()?;
        self.observe().map(|()| seconds)
    }

    /// Takes a first step, which may leave workspaces behind, and one like all that would follow.
    fn count(&mut self, job: &Job) -> Result<(), Failure> {
        self.out.send(|| Message::Phase(Phase::WarmingUp));
        self.observed_step()?;
        self.out.send(|| Message::Phase(Phase::Sampling));
        self.observed_step()?;
        let steps = match job.measure.soak {
            _ if job.depth != Depth::Full => 0,
            // Time means nothing here, so a soak is as long as the longest sampling.
            Some(_) => job.measure.max_samples,
            None if self.residency.is_flat() => 0,
            None => STEPS_OF_A_LEAK,
        };
        (1..steps).try_for_each(|_| self.observed_step().map(drop))
    }

    /// Warms up, samples, sends the samples, and soaks.
    fn time(&mut self, job: &Job, samples: &mut Vec<f64>) -> Result<(), Failure> {
        self.out.send(|| Message::Phase(Phase::WarmingUp));
        let warmups = sampler::warm_up(&job.measure, || self.step())?;
        if warmups > 0 {
            self.observe()?;
        }

        self.out.send(|| Message::Phase(Phase::Sampling));
        let (start, energy_before) = (Instant::now(), self.out.meter.energy());
        let stop = sampler::sample(&job.measure, samples, || {
            let seconds = self.observed_step()?;
            self.workload.sample(seconds, &mut self.out).map(|()| seconds)
        })?;
        let energy =
            self.out.meter.energy().zip(energy_before).map(|(after, before)| after - before);
        if let Some(joules) = energy
            .filter(|&joules| joules > 0.0 && samples.iter().sum::<f64>() >= MIN_ENERGY_SECONDS)
        {
            let items = samples.len() as f64 * job.case.batch_size.unwrap_or(1) as f64;
            self.out.metric(
                Metric::EnergyPerItem,
                joules / items,
                Source::new(Method::Counted, "NVML's energy for the whole card"),
            );
        }
        heap::uncounted(|| {
            for cause in self.out.meter.throttling() {
                self.out
                    .doubt(format_args!("the card was throttled by {cause} when sampling ended"));
            }
        });
        samples
            .chunks(SAMPLES_PER_MESSAGE)
            .for_each(|chunk| self.out.send(|| Message::Samples(chunk.to_vec())));
        self.out.send(|| Message::Sampled { warmups, stop });
        job.measure
            .soak
            .filter(|_| job.depth == Depth::Full)
            .map_or(Ok(()), |seconds| self.soak(start, seconds))
    }

    fn soak(&mut self, start: Instant, seconds: f64) -> Result<(), Failure> {
        self.out.send(|| Message::Phase(Phase::Soaking));
        let (mut steps, mut reported) = (0u64, Instant::now());
        while start.elapsed().as_secs_f64() < seconds {
            if steps == 0 || steps.is_power_of_two() || reported.elapsed() >= SOAK_REPORTS {
                self.report_leak(true);
                reported = Instant::now();
            }
            self.observed_step()?;
            steps += 1;
        }
        Ok(())
    }

    fn report_leak(&mut self, is_soak: bool) {
        let Some(slope) = heap::uncounted(|| self.residency.slope()) else { return };
        let (readings, method) = (self.residency.readings(), self.out.meter.method());
        let few_samples = readings.len() < ENOUGH_READINGS && !self.residency.is_flat();
        self.out.figure(|| {
            let source =
                Source::new(method, "live bytes after each step, with a median-of-slopes fit");
            Measurement { few_samples, ..Metric::LeakPer100Steps.measured(100.0 * slope, source) }
        });
        if is_soak || slope > 0.0 {
            self.out.send(|| Message::Residency(readings.to_vec()));
        }
    }

    fn finish(mut self, job: &Job) -> Result<(), Failure> {
        self.report_leak(job.measure.soak.is_some());
        let Self { mut workload, mut out, residency, .. } = self;
        let resident = residency.readings().first().map_or(0, |reading| reading.bytes);
        heap::uncounted(|| {
            out.meter
                .finish(resident)
                .map(|figures| figures.into_iter().for_each(|figure| out.figure(|| figure)))
        })?;
        // The case's figures are taken, so its limit no longer applies.
        heap::start(None);
        workload.finish(&mut out);
        if job.depth != Depth::Full || out.is_virtual() {
            // The process is about to end, and freeing gigabytes tensor by tensor only delays that.
            std::mem::forget(workload);
            return Ok(());
        }
        out.send(|| Message::Phase(Phase::Comparing));
        workload.compare(&mut out)
    }
}
