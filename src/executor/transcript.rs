//! Makes sense of what one worker said and printed, within fixed bounds of memory.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use crate::domain::case::Params;
use crate::domain::legacy;
use crate::domain::metric::{Gauge, Measurement};
use crate::domain::note::Note;
use crate::domain::protocol::{
    GpuSurvey, MAX_MESSAGE_BYTES, Message, OLDEST_VERSION, Phase, Progress, VERSION,
};
use crate::domain::record::{Curves, OomCause, Outcome, Repeat};
use crate::domain::units::seconds;
use crate::sys;

const LOG_BYTES: usize = 64 << 10;
const MAX_NOTES: usize = 100;
/// Of one metric, from one process.
const MAX_SAMPLES: usize = 1_000_000;

/// How a worker's life ended.
#[derive(Debug)]
pub enum Ending {
    Answered {
        outcome: Outcome,
        reason: Option<String>,
        oom_cause: Option<OomCause>,
    },
    HeapExhausted {
        needed: u64,
    },
    /// It says that the spec cannot work.
    Refused(String),
    /// It broke the protocol.
    Garbled(String),
    TimedOut,
    Died(ExitStatus),
}

pub struct Transcript {
    pub ending: Ending,
    pub phase: Phase,
    pub measurements: Vec<Measurement>,
    pub repeat: Option<Repeat>,
    /// The metrics that were sampled beside the steps' times.
    pub series: Vec<(Arc<Gauge>, Vec<f64>)>,
    pub prepared: Option<Params>,
    pub input_files: Vec<PathBuf>,
    pub curves: Curves,
    pub notes: Vec<Note>,
    pub gpus: Option<GpuSurvey>,
    pub log: String,
    pub wall_time: Duration,
}

impl Transcript {
    pub fn went_well(&self) -> bool {
        matches!(self.ending, Ending::Answered { outcome: Outcome::Ok, .. })
            || self.had_no_room_to_compare()
    }

    /// What a comparison needs is no part of the case, so that running out then fails nothing.
    pub fn had_no_room_to_compare(&self) -> bool {
        self.phase == Phase::Comparing
            && matches!(
                self.ending,
                Ending::HeapExhausted { .. } | Ending::Answered { outcome: Outcome::Oom, .. }
            )
    }

    /// What went wrong, and when.
    pub fn fault(&self, timeout: f64) -> String {
        let what = match &self.ending {
            Ending::Answered { reason, .. } => {
                reason.clone().unwrap_or_else(|| "gave no answer".into())
            }
            Ending::HeapExhausted { .. } => "ran out of memory".into(),
            Ending::Garbled(problem) | Ending::Refused(problem) => return problem.clone(),
            Ending::TimedOut => format!("stopped at its `timeout` of {}", seconds(timeout)),
            Ending::Died(status) => match (status.signal(), status.code()) {
                (Some(signal), _) => format!("killed by {}", sys::describe_signal(signal)),
                (None, code) => format!("exited with status {} and no answer", code.unwrap_or(-1)),
            },
        };
        // The loader and the virtual driver can say why they stopped a worker only in its log.
        let last_words = self
            .log
            .lines()
            .next_back()
            .filter(|line| self.phase == Phase::Starting || line.starts_with("error: "));
        let when = if matches!(self.phase, Phase::Starting | Phase::Preparing) {
            String::new()
        } else {
            format!(", while {}", self.phase)
        };
        match last_words {
            Some(line) if matches!(self.ending, Ending::Died(_)) => {
                format!("{what}{when}: {line:.300}")
            }
            _ => format!("{what}{when}"),
        }
    }
}

#[derive(Default)]
pub struct Listener {
    /// The start of a message whose end has not come yet.
    partial: Vec<u8>,
    greeted: bool,
    ending: Option<Ending>,
    phase: Option<Phase>,
    measurements: Vec<Measurement>,
    samples: Vec<f64>,
    series: Vec<(Arc<Gauge>, Vec<f64>)>,
    prepared: Option<Params>,
    pub progress: Option<Progress>,
    curves: Curves,
    repeat: Option<Repeat>,
    notes: Vec<Note>,
    input_files: Vec<PathBuf>,
    gpus: Option<GpuSurvey>,
    log: VecDeque<u8>,
}

impl Listener {
    pub fn has_answer(&self) -> bool {
        self.ending.is_some()
    }

    pub fn is_garbled(&self) -> bool {
        matches!(self.ending, Some(Ending::Garbled(_)))
    }

    pub fn log(&mut self, bytes: &[u8]) {
        self.log.extend(bytes);
        self.log.drain(..self.log.len().saturating_sub(LOG_BYTES));
    }

    /// Takes bytes from the channel, cut anywhere. Whatever follows an ending is ignored.
    pub fn hear(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.ending.is_some() {
                return;
            }
            self.partial.extend(piece);
            if self.partial.len() > MAX_MESSAGE_BYTES {
                self.ending = Some(Ending::Garbled(
                    "the worker sent a message over the limit of 1 MiB".into(),
                ));
            } else if piece.ends_with(b"\n") {
                let message = serde_json::from_slice(&std::mem::take(&mut self.partial));
                let message = message
                    .map_err(|error| format!("the worker sent an unreadable message: {error}"));
                if let Err(problem) = message.and_then(|message| self.take(message)) {
                    self.ending = Some(Ending::Garbled(problem));
                }
            }
        }
    }

    fn take(&mut self, message: Message) -> Result<(), String> {
        match message {
            Message::Hello { protocol: OLDEST_VERSION..=VERSION } => self.greeted = true,
            Message::Hello { protocol } => {
                return Err(format!(
                    "the worker speaks protocol {protocol} and this runner speaks {VERSION}; build both from one version, as by depending on `.runner`"
                ));
            }
            _ if !self.greeted => {
                return Err("the worker did not start with its protocol version".into());
            }
            Message::Gpus(survey) => self.gpus = Some(survey),
            Message::Phase(phase) => self.phase = Some(phase),
            Message::Measurement(new) => {
                self.measurements.retain(|old| old.gauge.metric != new.gauge.metric);
                self.measurements.push(new);
            }
            Message::Sample(Measurement { gauge, value, .. }) => {
                match self.series.iter_mut().find(|(known, _)| known.metric == gauge.metric) {
                    Some((_, values)) if values.len() == MAX_SAMPLES => {
                        return Err(format!(
                            "`{}` is over the limit of 1,000,000 values",
                            gauge.metric
                        ));
                    }
                    Some((_, values)) => values.push(value),
                    None => self.series.push((gauge, vec![value])),
                }
            }
            Message::Progress(progress) => self.progress = Some(progress),
            Message::Prepared(params) => self.prepared = Some(params),
            Message::Refused(problem) => self.ending = Some(Ending::Refused(problem)),
            Message::Arrivals(arrivals) => self.curves.arrivals = arrivals,
            Message::Levels(levels) => self.curves.levels = levels,
            Message::Context(readings) => self.curves.context = readings,
            Message::Note(note) if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) => {
                self.notes.push(note)
            }
            Message::Note(_) => {}
            Message::LegacyNote(text) => return self.take(Message::Note(legacy::note(text))),
            Message::InputFiles(files) => self.input_files = files,
            Message::Timeline(stages) => self.curves.timeline = stages,
            Message::Residency(readings) => self.curves.residency = readings,
            Message::Samples(samples) => self.samples.extend(samples),
            Message::Sampled { warmups, stop } => {
                self.repeat = Repeat::new(warmups, stop, std::mem::take(&mut self.samples));
            }
            Message::HeapExhausted { needed } => {
                self.ending = Some(Ending::HeapExhausted { needed })
            }
            Message::End { outcome, reason, mut oom_cause } => {
                if outcome == Outcome::Oom && oom_cause.is_none() {
                    oom_cause = reason.as_deref().and_then(legacy::oom_cause);
                }
                self.ending = Some(Ending::Answered { outcome, reason, oom_cause })
            }
        }
        Ok(())
    }

    pub fn finish(
        mut self,
        status: ExitStatus,
        timed_out: bool,
        wall_time: Duration,
    ) -> Transcript {
        Transcript {
            ending: self.ending.unwrap_or(if timed_out {
                Ending::TimedOut
            } else {
                Ending::Died(status)
            }),
            phase: self.phase.unwrap_or(Phase::Starting),
            measurements: self.measurements,
            repeat: self.repeat,
            series: self.series,
            prepared: self.prepared,
            input_files: self.input_files,
            curves: self.curves,
            notes: self.notes,
            gpus: self.gpus,
            log: String::from_utf8_lossy(self.log.make_contiguous()).into_owned(),
            wall_time,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SESSION: &str = concat!(
        "{\"hello\":{\"protocol\":2}}\n",
        "{\"samples\":[0.5,0.25]}\n{\"samples\":[1.0]}\n",
        "{\"sampled\":{\"warmups\":3,\"stop\":\"steady\"}}\n",
        "{\"end\":{\"outcome\":\"ok\",\"reason\":null}}\n",
    );

    fn hear<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Transcript {
        let mut listener = Listener::default();
        pieces.into_iter().for_each(|piece| listener.hear(piece));
        listener.finish(ExitStatus::from_raw(0), false, Duration::ZERO)
    }

    #[test]
    fn another_protocol_version_is_named() {
        let fault = hear([SESSION.replace(":2}", ":99}").as_bytes()]).fault(1.0);
        assert!(fault.contains("speaks protocol 99"), "{fault}");
    }

    #[test]
    fn an_endless_message_is_refused() {
        let fault = hear(std::iter::repeat_n(&[b' '; 4096][..], 300)).fault(1.0);
        assert!(fault.contains("limit of 1 MiB"), "{fault}");
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn messages_survive_any_cut(size in 1..SESSION.len()) {
            let transcript = hear(SESSION.as_bytes().chunks(size));
            assert!(transcript.went_well());
            assert_eq!(transcript.repeat.unwrap().samples, [0.5, 0.25, 1.0]);
        }

        #[test]
        fn a_truncated_session_never_went_well(length in 0..SESSION.len()) {
            assert!(!hear([&SESSION.as_bytes()[..length]]).went_well());
        }
    }
}
