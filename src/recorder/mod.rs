//! What a workload reports to, and reads its meter through.

mod channel;
mod failure;

use candle_core::{Device, Result};

pub use self::channel::{Channel, connect};
pub use self::failure::Failure;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::note::{Note, NoteKind};
use crate::domain::protocol::Message;
use crate::domain::record::Stage;
use crate::domain::source::Source;
use crate::meter::{Meter, heap};

/// The phases of a training step, in order.
#[derive(Clone, Copy)]
pub enum StepPhase {
    Forward,
    Backward,
    Update,
}

const PHASE_NAMES: [&str; 3] = ["forward", "backward", "update"];

#[derive(Clone, Copy, Default)]
struct Span {
    peak: u64,
    end: u64,
}

/// Sends figures to the parent at once, so that they survive whatever happens next.
pub struct Recorder<'a> {
    channel: &'a mut Channel,
    pub meter: Box<dyn Meter>,
    /// The bytes that were live before the traced step, while that step lasts.
    tracing: Option<u64>,
    spans: [Option<Span>; 3],
}

impl<'a> Recorder<'a> {
    pub fn new(channel: &'a mut Channel, meter: Box<dyn Meter>) -> Self {
        Self { channel, meter, tracing: None, spans: [None; 3] }
    }

    /// Building the message is no part of the case's memory.
    pub fn send(&mut self, message: impl FnOnce() -> Message) {
        heap::uncounted(|| self.channel.send(&message()));
    }

    /// A value that is not a finite number is unknown, and so is left out.
    pub fn figure(&mut self, figure: impl FnOnce() -> Measurement) {
        heap::uncounted(|| {
            let figure = figure();
            if figure.value.is_finite() {
                self.channel.send(&Message::Measurement(figure));
            }
        });
    }

    pub fn metric(&mut self, metric: Metric, value: f64, source: Source) {
        self.figure(|| metric.measured(value, source));
    }

    /// One of many values, of which the parent takes the median.
    pub fn sample(&mut self, figure: impl FnOnce() -> Measurement) {
        heap::uncounted(|| {
            let figure = figure();
            if figure.value.is_finite() {
                self.channel.send(&Message::Sample(figure));
            }
        });
    }

    /// Bytes that the meter gave, for the reason named by `what`.
    pub fn metered(&mut self, metric: Metric, bytes: f64, what: &'static str) {
        self.metric(metric, bytes, Source::new(self.meter.method(), what));
    }

    /// Adds background that casts no doubt on any value.
    pub fn note(&mut self, text: std::fmt::Arguments<'_>) {
        self.note_of_kind(NoteKind::Remark, text);
    }

    /// Gives a reason to doubt one of the case's values.
    pub fn doubt(&mut self, text: std::fmt::Arguments<'_>) {
        self.note_of_kind(NoteKind::Doubt, text);
    }

    pub fn note_of_kind(&mut self, kind: NoteKind, text: std::fmt::Arguments<'_>) {
        self.send(|| Message::Note(Note::new(kind, text.to_string())));
    }

    pub fn device(&self) -> &Device {
        self.meter.device()
    }

    /// Whether the device only counts, so that its times and results mean nothing.
    pub fn is_virtual(&self) -> bool {
        self.meter.is_virtual()
    }

    /// The allocator's live bytes.
    pub fn live(&mut self) -> Result<u64> {
        self.meter.live()
    }

    /// Says that a phase of the step has ended. It costs nothing, but in the one step that is traced.
    pub fn mark(&mut self, phase: StepPhase) -> Result<()> {
        if self.tracing.is_some() {
            let (end, peak) = (self.meter.live()?, self.meter.lap()?);
            // With accumulation, a phase comes several times.
            let span = self.spans[phase as usize].get_or_insert_default();
            *span = Span { peak: span.peak.max(peak), end };
        }
        Ok(())
    }

    pub fn start_tracing(&mut self) -> Result<()> {
        self.tracing = Some(self.meter.live()?);
        self.meter.lap().map(drop)
    }

    /// Sends the timeline, and what the gradients took, if the step had phases.
    pub fn stop_tracing(&mut self) {
        let (Some(start), Some(backward)) =
            (self.tracing.take(), self.spans[StepPhase::Backward as usize])
        else {
            return;
        };
        self.metered(
            Metric::GradientMemory,
            backward.end.saturating_sub(start) as f64,
            "what the backward pass leaves live",
        );
        let spans = self.spans;
        self.send(|| {
            let stage = |name: &str, Span { peak, end }| Stage { name: name.into(), peak, end };
            let phases = PHASE_NAMES
                .into_iter()
                .zip(spans)
                .filter_map(|(name, span)| Some(stage(name, span?)));
            Message::Timeline(
                [stage("start", Span { peak: start, end: start })]
                    .into_iter()
                    .chain(phases)
                    .collect(),
            )
        });
    }
}
