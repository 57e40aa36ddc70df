//! Measures one case: opens its device, loads its workload, and runs its steps.

use std::time::{Duration, Instant};

use super::residency::Residency;
use super::steps::LoadedCase;
use crate::domain::metric::Metric;
use crate::domain::protocol::{Job, Message, Phase};
use crate::domain::source::{Method, Source};
use crate::kinds::Registry;
use crate::meter::{self, heap, owners, preparation};
use crate::model::{Context, Footprint, ProcessLimits};
use crate::recorder::{Channel, Failure, Recorder};
use crate::sys;

pub fn measure(job: &Job, kinds: &Registry, channel: &mut Channel) -> Result<(), Failure> {
    if job.count_only {
        sys::map_large_blocks();
    }
    if let Some(bytes) = job.host_share {
        heap::limit_to_host_share(bytes);
    }
    // The worker allocates all that it needs for itself before the meter takes the baseline.
    let load = kinds.loader(&job.case.definition)?;
    let mut samples = Vec::with_capacity(job.measure.max_samples as usize);
    let residency = Residency::new();
    let is_external = kinds.traits(&job.case.definition)?.is_external;
    let mut recorder = Recorder::new(channel, meter::open(job, is_external)?);
    let context = model_context(job, &recorder);

    recorder.send(|| Message::Phase(Phase::Loading));
    recorder.meter.start()?;
    if job.recording_file.is_some() && !is_external {
        owners::start();
    }
    let start = Instant::now();
    let workload = load(&context, &mut recorder)?;
    context.device.synchronize()?;
    if !recorder.is_virtual() && !is_external {
        report_load_time(start.elapsed(), &mut recorder);
    }
    heap::uncounted(|| {
        if let Some(footprint) = workload.footprint() {
            report_footprint(&footprint, &mut recorder);
        }
        recorder.meter.end_loading();
    });

    let mut case = LoadedCase::new(job, workload, recorder, residency, is_external);
    case.run_steps(&mut samples)?;
    case.finish()
}

fn model_context(job: &Job, recorder: &Recorder) -> Context {
    let batch_size = job.case.batch_size.unwrap_or(1) as usize;
    Context {
        count_only: job.count_only,
        limits: ProcessLimits {
            threads: job.threads,
            card: job.gpu.as_ref().map(|gpu| gpu.uuid.clone()),
            target_memory: job.target_memory,
            program: job.program.clone().unwrap_or_default(),
            recording_file: job.recording_file.clone(),
        },
        ..Context::new(recorder.device(), job.case.precision, job.case.mode, batch_size)
    }
}

fn report_load_time(elapsed: Duration, recorder: &mut Recorder) {
    let load_time = elapsed.saturating_sub(preparation::time_spent());
    let detail = "building the model, less drawing and converting its weights and inputs";
    recorder.metric(Metric::LoadTime, load_time.as_secs_f64(), Source::new(Method::Timed, detail));
}

fn report_footprint(footprint: &Footprint, recorder: &mut Recorder) {
    let source = Source::new(Method::Counted, "the tensors that the model took");
    recorder.metric(Metric::Parameters, footprint.parameters as f64, source.clone());
    recorder.metric(Metric::WeightMemory, footprint.bytes as f64, source.clone());
    let unquantized = footprint.unquantized.len();
    let matrices = unquantized + footprint.quantized;
    if matrices > 0 {
        recorder.metric(Metric::UnquantizedLayers, unquantized as f64, source);
    }
    if unquantized > 0 {
        recorder.note(format_args!(
            "{unquantized} of {matrices} matrices stay in f32, as only a `runner::Linear` whose \
             input width is a multiple of the format's block can be quantized: {:.2000}",
            footprint.unquantized_names(),
        ));
    }
}
