//! The steps of a loaded case: warm-up, sampling and the soak, and then its final figures.
//!
//! All of this runs while the heap is counted. Code here may allocate only inside
//! `heap::uncounted`, or inside a closure that it gives to the recorder.

use std::time::{Duration, Instant};

use super::residency::{ENOUGH_READINGS, Residency};
use super::sampler;
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::protocol::{Depth, Job, Message, Phase, SAMPLES_PER_MESSAGE};
use crate::domain::source::{Method, Source};
use crate::kinds::Workload;
use crate::meter::{heap, owners};
use crate::recorder::{Failure, Recorder};

/// The longest time between two updates of a card's energy counter.
const ENERGY_UPDATE_SECONDS: f64 = 0.1;
/// Shorter sampling gives no energy figure, since it would be off by more than a tenth.
const MIN_ENERGY_SECONDS: f64 = 10.0 * ENERGY_UPDATE_SECONDS;
/// How many untimed steps are run to find the rate of a leak, once memory has grown.
const LEAK_STEPS: u64 = 20;
/// A soak reports its leak at least this often, because the leak may end the process.
const SOAK_REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// A workload that has been loaded on its device.
pub struct LoadedCase<'a> {
    job: &'a Job,
    workload: Box<dyn Workload>,
    recorder: Recorder<'a>,
    residency: Residency,
    /// Whether another program does the work.
    is_external: bool,
    has_stepped: bool,
}

impl<'a> LoadedCase<'a> {
    pub fn new(
        job: &'a Job,
        workload: Box<dyn Workload>,
        recorder: Recorder<'a>,
        residency: Residency,
        is_external: bool,
    ) -> Self {
        Self { job, workload, recorder, residency, is_external, has_stepped: false }
    }

    /// Runs as many steps as the job needs. `samples` already has room for `max_samples`.
    pub fn run_steps(&mut self, samples: &mut Vec<f64>) -> Result<(), Failure> {
        let wants_timing = matches!(self.job.depth, Depth::Timing | Depth::Full);
        if wants_timing && !self.recorder.is_virtual() {
            self.run_timed_steps(samples)?;
        } else if self.is_external {
            self.step()?;
        } else {
            self.run_untimed_steps()?;
        }
        Ok(())
    }

    /// Runs one step, and returns the seconds that it took. The first step also gets a timeline.
    fn step(&mut self) -> Result<f64, Failure> {
        let is_first = !self.has_stepped;
        self.has_stepped = true;
        if is_first {
            self.recorder.start_timeline()?;
        }
        owners::begin_step();
        let start = Instant::now();
        self.workload.step(&mut self.recorder)?;
        self.recorder.device().synchronize()?;
        let elapsed = start.elapsed();
        let seconds = self.workload.step_time().unwrap_or(elapsed).as_secs_f64();
        if is_first {
            self.recorder.send_timeline();
        }
        Ok(seconds)
    }

    fn read_memory(&mut self) -> Result<(), Failure> {
        if !self.is_external {
            self.residency.observe(|| self.recorder.live())?;
        }
        Ok(())
    }

    fn step_and_read_memory(&mut self) -> Result<f64, Failure> {
        let seconds = self.step()?;
        self.read_memory()?;
        Ok(seconds)
    }

    /// Two steps are enough for the memory figures: the first may allocate workspaces, and the
    /// second is like every later one. More are run only to measure a leak.
    fn run_untimed_steps(&mut self) -> Result<(), Failure> {
        self.recorder.send(|| Message::Phase(Phase::WarmingUp));
        self.step_and_read_memory()?;
        self.recorder.send(|| Message::Phase(Phase::Sampling));
        self.step_and_read_memory()?;
        if self.job.depth != Depth::Full {
            return Ok(());
        }
        let steps_after_warm_up = if self.job.measure.soak.is_some() {
            // Time means nothing here, so a soak has as many steps as the longest sampling.
            self.job.measure.max_samples
        } else if self.residency.is_flat() {
            1
        } else {
            LEAK_STEPS
        };
        for _ in 1..steps_after_warm_up {
            self.step_and_read_memory()?;
        }
        Ok(())
    }

    /// Warms up, samples, sends the samples, and soaks.
    fn run_timed_steps(&mut self, samples: &mut Vec<f64>) -> Result<(), Failure> {
        let measure = &self.job.measure;
        self.recorder.send(|| Message::Phase(Phase::WarmingUp));
        let warmups = sampler::warm_up(measure, || self.step())?;
        if warmups > 0 {
            self.read_memory()?;
        }

        self.recorder.send(|| Message::Phase(Phase::Sampling));
        let sampling_start = Instant::now();
        let energy_before = self.recorder.meter.energy();
        let stop = sampler::sample(measure, samples, || -> Result<f64, Failure> {
            let seconds = self.step_and_read_memory()?;
            self.workload.sample(seconds, &mut self.recorder)?;
            Ok(seconds)
        })?;
        if let Some(before) = energy_before
            && let Some(after) = self.recorder.meter.energy()
        {
            self.report_energy(after - before, samples);
        }
        self.report_throttling();
        let samples = self.workload.inner_step_times().unwrap_or(samples);
        for chunk in samples.chunks(SAMPLES_PER_MESSAGE) {
            self.recorder.send(|| Message::Samples(chunk.to_vec()));
        }
        self.recorder.send(|| Message::Sampled { warmups, stop });

        if self.job.depth == Depth::Full
            && let Some(seconds) = measure.soak
        {
            self.soak(sampling_start, seconds)?;
        }
        Ok(())
    }

    fn report_energy(&mut self, joules: f64, samples: &[f64]) {
        let sampled_seconds: f64 = samples.iter().sum();
        if joules > 0.0 && sampled_seconds >= MIN_ENERGY_SECONDS {
            let items = samples.len() as f64 * self.job.case.batch_size.unwrap_or(1) as f64;
            let source = Source::new(Method::Counted, "NVML's energy for the whole card");
            let value = joules / items;
            let error = value * ENERGY_UPDATE_SECONDS / sampled_seconds;
            self.recorder.figure(|| Measurement {
                interval: Some(Interval { low: value - error, high: value + error }),
                ..Metric::EnergyPerItem.measured(value, source)
            });
        }
    }

    fn report_throttling(&mut self) {
        heap::uncounted(|| {
            for cause in self.recorder.meter.throttling() {
                self.recorder
                    .doubt(format_args!("the card was throttled by {cause} when sampling ended"));
            }
        });
    }

    /// Keeps stepping until `seconds` have passed since `start`, to reveal a slow leak.
    fn soak(&mut self, start: Instant, seconds: f64) -> Result<(), Failure> {
        self.recorder.send(|| Message::Phase(Phase::Soaking));
        let mut steps: u64 = 0;
        let mut last_report = Instant::now();
        while start.elapsed().as_secs_f64() < seconds {
            let is_report_due = steps == 0
                || steps.is_power_of_two()
                || last_report.elapsed() >= SOAK_REPORT_INTERVAL;
            if is_report_due {
                self.report_leak();
                last_report = Instant::now();
            }
            self.step_and_read_memory()?;
            steps += 1;
        }
        Ok(())
    }

    /// Reports the rate of growth. The readings go with it if memory grew, or the case has a soak.
    fn report_leak(&mut self) {
        let Some(bytes_per_step) = heap::uncounted(|| self.residency.slope()) else { return };
        let readings = self.residency.readings();
        let method = self.recorder.meter.method();
        let few_samples = readings.len() < ENOUGH_READINGS && !self.residency.is_flat();
        self.recorder.figure(|| {
            let source =
                Source::new(method, "live bytes after each step, with a median-of-slopes fit");
            let leak = Metric::LeakPer100Steps.measured(100.0 * bytes_per_step, source);
            Measurement { few_samples, ..leak }
        });
        if self.job.measure.soak.is_some() || bytes_per_step > 0.0 {
            self.recorder.send(|| Message::Residency(readings.to_vec()));
        }
    }

    /// Reports the memory figures, and then lets the workload check its accuracy.
    pub fn finish(mut self) -> Result<(), Failure> {
        self.report_leak();
        let Self { job, mut workload, mut recorder, residency, .. } = self;
        let resident = residency.readings().first().map_or(0, |reading| reading.bytes);
        heap::uncounted(|| -> candle_core::Result<()> {
            for figure in recorder.meter.finish(resident)? {
                recorder.figure(|| figure);
            }
            Ok(())
        })?;
        // The case's figures are taken, so its limit no longer applies.
        heap::start(None);
        if let Some(path) = &job.recording_file
            && let Some(recording) = owners::finish()
        {
            recording.write(path)?;
        }
        workload.finish(&mut recorder);
        if job.depth != Depth::Full || recorder.is_virtual() {
            // The process is about to end, and freeing gigabytes of tensors would only delay that.
            std::mem::forget(workload);
            return Ok(());
        }
        recorder.send(|| Message::Phase(Phase::Comparing));
        workload.compare(&mut recorder)
    }
}
