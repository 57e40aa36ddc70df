//! Turns a worker's output into its transcript, within fixed bounds of memory.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use super::transcript::{Ending, Series, Transcript};
use crate::domain::case::Params;
use crate::domain::excerpt;
use crate::domain::legacy;
use crate::domain::metric::Measurement;
use crate::domain::note::Note;
use crate::domain::protocol::{
    GpuSurvey, MAX_MESSAGE_BYTES, Message, OLDEST_VERSION, ParamRange, Phase, Progress, VERSION,
};
use crate::domain::record::{Curves, Outcome, Repeat};

/// How much of the end of a worker's log is kept.
const LOG_BYTES: usize = 64 << 10;
const MAX_NOTES: usize = 100;
/// Of one metric, from one process.
const MAX_SAMPLES: usize = 1_000_000;

#[derive(Default)]
pub struct Listener {
    /// The start of a message whose end has not come yet.
    partial_message: Vec<u8>,
    has_stated_version: bool,
    /// The step times that no `Message::Sampled` has closed yet.
    open_samples: Vec<f64>,
    /// The latest that the worker has reported.
    pub progress: Option<Progress>,
    /// The process group of the program that the worker is running now.
    pub program_group: Option<u32>,
    program_status: Option<ExitStatus>,
    ending: Option<Ending>,
    phase: Option<Phase>,
    measurements: Vec<Measurement>,
    repeat: Option<Repeat>,
    series: Vec<Series>,
    curves: Curves,
    notes: Vec<Note>,
    ranges: Vec<ParamRange>,
    prepared_params: Params,
    input_files: Vec<PathBuf>,
    gpus: Option<GpuSurvey>,
    log: VecDeque<u8>,
}

/// A log that is at its limit may begin in the middle of a secret.
fn log_text(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    if log.len() < LOG_BYTES { text.into() } else { excerpt::without_cut_word(&text).into() }
}

impl Listener {
    fn has_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn has_protocol_error(&self) -> bool {
        matches!(self.ending, Some(Ending::ProtocolError(_)))
    }

    pub fn append_log(&mut self, bytes: &[u8]) {
        self.log.extend(bytes);
        self.log.drain(..self.log.len().saturating_sub(LOG_BYTES));
    }

    /// Takes bytes from the channel, cut anywhere. Whatever follows an ending is ignored.
    pub fn receive(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.has_ending() {
                return;
            }
            if let Err(problem) = self.receive_piece(piece) {
                self.ending = Some(Ending::ProtocolError(problem));
            }
        }
    }

    /// Takes a line, or a part of one.
    fn receive_piece(&mut self, piece: &[u8]) -> Result<(), String> {
        self.partial_message.extend(piece);
        if self.partial_message.len() > MAX_MESSAGE_BYTES {
            return Err("the worker sent a message over the limit of 1 MiB".into());
        }
        if !piece.ends_with(b"\n") {
            return Ok(());
        }
        let line = std::mem::take(&mut self.partial_message);
        let message = serde_json::from_slice(&line)
            .map_err(|error| format!("the worker sent an unreadable message: {error}"))?;
        self.handle(message)
    }

    fn handle(&mut self, message: Message) -> Result<(), String> {
        if !self.has_stated_version && !matches!(message, Message::Hello { .. }) {
            return Err("the worker did not start with its protocol version".into());
        }
        match message {
            Message::Hello { protocol } => {
                check_version(protocol)?;
                self.has_stated_version = true;
            }
            Message::Gpus(survey) => self.gpus = Some(survey),
            Message::Phase(phase) => self.phase = Some(phase),
            Message::Progress(progress) => self.progress = Some(progress),
            Message::Prepared(params) => self.prepared_params = params,
            Message::InputFiles(files) => self.input_files = files,
            Message::Measurement(new) => {
                self.measurements.retain(|old| old.gauge.metric != new.gauge.metric);
                self.measurements.push(new);
            }
            Message::Sample(sample) => self.add_sample(sample)?,
            Message::Note(note) => self.add_note(note),
            Message::LegacyNote(text) => self.add_note(legacy::note(text)),
            Message::ParamRange(range) => self.ranges.push(range),
            Message::Arrivals(arrivals) => self.curves.arrivals = arrivals,
            Message::Levels(levels) => self.curves.levels = levels,
            Message::Context(readings) => self.curves.context = readings,
            Message::Timeline(stages) => self.curves.timeline = stages,
            Message::Residency(readings) => self.curves.residency = readings,
            Message::Samples(samples) => self.open_samples.extend(samples),
            Message::Sampled { warmups, stop } => {
                self.repeat = Repeat::new(warmups, stop, std::mem::take(&mut self.open_samples));
            }
            Message::ProgramStarted { group } => self.program_group = Some(group),
            Message::ProgramEnded { wait_status } => {
                self.program_group = None;
                self.program_status = Some(ExitStatus::from_raw(wait_status));
            }
            Message::Refused(problem) => self.ending = Some(Ending::Refused(problem)),
            Message::HeapExhausted { needed } => {
                self.ending = Some(Ending::HeapExhausted { needed });
            }
            Message::End { outcome, reason, mut oom_cause } => {
                if outcome == Outcome::Oom && oom_cause.is_none() {
                    oom_cause = reason.as_deref().and_then(legacy::oom_cause);
                }
                self.ending = Some(Ending::Answered { outcome, reason, oom_cause });
            }
        }
        Ok(())
    }

    fn add_sample(&mut self, sample: Measurement) -> Result<(), String> {
        let Measurement { gauge, value, .. } = sample;
        let known = self.series.iter_mut().find(|series| series.gauge.metric == gauge.metric);
        let Some(series) = known else {
            self.series.push(Series { gauge, values: vec![value] });
            return Ok(());
        };
        if series.values.len() == MAX_SAMPLES {
            return Err(format!("`{}` is over the limit of 1,000,000 values", gauge.metric));
        }
        series.values.push(value);
        Ok(())
    }

    fn add_note(&mut self, note: Note) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// `status` and `timed_out` decide the ending only if the worker gave none itself.
    pub fn finish(
        mut self,
        status: ExitStatus,
        timed_out: bool,
        wall_time: Duration,
    ) -> Transcript {
        let silent_ending = if timed_out { Ending::TimedOut } else { Ending::Died(status) };
        Transcript {
            ending: self.ending.unwrap_or(silent_ending),
            program_status: self.program_status,
            phase: self.phase.unwrap_or(Phase::Starting),
            measurements: self.measurements,
            repeat: self.repeat,
            series: self.series,
            curves: self.curves,
            explanation: None,
            notes: self.notes,
            ranges: self.ranges,
            prepared_params: self.prepared_params,
            input_files: self.input_files,
            gpus: self.gpus,
            log: log_text(self.log.make_contiguous()),
            wall_time,
        }
    }
}

fn check_version(protocol: u32) -> Result<(), String> {
    if (OLDEST_VERSION..=VERSION).contains(&protocol) {
        return Ok(());
    }
    Err(format!(
        "the worker speaks protocol {protocol} and this runner speaks {VERSION}; \
         build both from one version, as by depending on `.runner`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::note::NoteKind;
    use crate::domain::record::OomCause;

    const HELLO: &str = "{\"hello\":{\"protocol\":2}}\n";
    const WHOLE_ANSWER: &str = concat!(
        "{\"hello\":{\"protocol\":2}}\n",
        "{\"samples\":[0.5,0.25]}\n{\"samples\":[1.0]}\n",
        "{\"sampled\":{\"warmups\":3,\"stop\":\"steady\"}}\n",
        "{\"end\":{\"outcome\":\"ok\",\"reason\":null}}\n",
    );

    fn transcript_of<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Transcript {
        let mut listener = Listener::default();
        for piece in pieces {
            listener.receive(piece);
        }
        listener.finish(ExitStatus::from_raw(0), false, Duration::ZERO)
    }

    #[test]
    fn another_protocol_version_is_named() {
        let transcript = transcript_of([WHOLE_ANSWER.replace(":2}", ":99}").as_bytes()]);
        let failure = transcript.describe_failure(1.0);
        assert!(failure.contains("speaks protocol 99"), "{failure}");
    }

    #[test]
    fn an_endless_message_is_refused() {
        let transcript = transcript_of(std::iter::repeat_n(&[b' '; 4096][..], 300));
        let failure = transcript.describe_failure(1.0);
        assert!(failure.contains("limit of 1 MiB"), "{failure}");
    }

    #[test]
    fn the_sentences_of_an_earlier_releases_worker_get_their_types() {
        let note = "{\"note\":\"2 of its weights got no gradient, so this is less\"}\n";
        let end = "{\"end\":{\"outcome\":\"oom\",\
                   \"reason\":\"the GPU ran out of memory (CUDA_ERROR_OUT_OF_MEMORY)\"}}\n";
        let transcript = transcript_of([HELLO, note, end].map(str::as_bytes));
        assert_eq!(transcript.notes[0].kind, NoteKind::LostGradients);
        assert!(matches!(
            transcript.ending,
            Ending::Answered { oom_cause: Some(OomCause::Card), .. }
        ));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn messages_survive_any_cut(size in 1..WHOLE_ANSWER.len()) {
            let transcript = transcript_of(WHOLE_ANSWER.as_bytes().chunks(size));
            assert!(transcript.succeeded());
            assert_eq!(transcript.repeat.unwrap().samples, [0.5, 0.25, 1.0]);
        }

        #[test]
        fn a_truncated_answer_never_succeeds(length in 0..WHOLE_ANSWER.len()) {
            assert!(!transcript_of([&WHOLE_ANSWER.as_bytes()[..length]]).succeeded());
        }
    }
}
