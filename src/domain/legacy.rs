//! Gives types to the notes and reasons of earlier releases, which were only text. They come from
//! old databases, and from users' crates that were built against an old release.
//!
//! This is the only place that reads meaning from one of our sentences. The phrases are those that were
//! released, so they do not follow today's wording, and a new note needs no entry here.
//!
//! A source needs no phrases. It is still stored as "method: detail", which `source.rs` reads.

use super::note::{Note, NoteKind};
use super::record::OomCause;

/// The first phrase that a note contains gives its kind. The note that quotes a model's output may
/// contain any of the other phrases, so it comes first.
const NOTE_PHRASES: [(&str, NoteKind); 16] = [
    ("it continues \"", NoteKind::Remark),
    ("which the model's `metrics` do not declare", NoteKind::UndeclaredMetric),
    ("of its weights got no gradient", NoteKind::LostGradients),
    ("other programs were using the cores", NoteKind::Doubt),
    ("was cut short by the max_time", NoteKind::Doubt),
    ("the card was throttled by", NoteKind::Doubt),
    ("this machine ran out of its own memory", NoteKind::Doubt),
    ("the search stopped at its `up_to`", NoteKind::Doubt),
    ("memory does not grow steadily with the batch", NoteKind::Doubt),
    ("Ollama keeps part of the model off the card", NoteKind::Doubt),
    ("Ollama stopped early", NoteKind::Doubt),
    ("which flatters fragments", NoteKind::Doubt),
    ("so its output is off", NoteKind::Doubt),
    ("rope scaling", NoteKind::Doubt),
    ("only the text model is measured", NoteKind::Doubt),
    ("which can outweigh the weights", NoteKind::Doubt),
];

/// The first phrase that a reason contains gives its cause. A program's reason quotes its output,
/// which may contain any of the other phrases, so it comes first.
const OOM_PHRASES: [(&str, OomCause); 6] = [
    ("the program ran out of memory", OomCause::Program),
    ("of this machine's own memory", OomCause::Host),
    ("over the target's", OomCause::Target),
    ("of the target's", OomCause::Target),
    ("over the card's", OomCause::Card),
    ("the GPU ran out of memory", OomCause::Card),
];

/// A note with no known phrase is a remark.
pub fn note(text: String) -> Note {
    for (phrase, kind) in NOTE_PHRASES {
        if text.contains(phrase) {
            return Note::new(kind, text);
        }
    }
    Note::remark(text)
}

/// The cause that the reason of an `oom` outcome describes.
pub fn oom_cause(reason: &str) -> Option<OomCause> {
    for (phrase, cause) in OOM_PHRASES {
        if reason.contains(phrase) {
            return Some(cause);
        }
    }
    None
}

/// The sentences here are those of the release, with figures filled in. Never reword them.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::source::{Method, Source};

    #[track_caller]
    fn assert_kind(text: &str, kind: NoteKind) {
        assert_eq!(note(text.into()), Note::new(kind, text));
    }

    #[test]
    fn released_notes_that_code_reads_get_their_own_kinds() {
        assert_kind(
            "the program reported `loss`, which the model's `metrics` do not declare",
            NoteKind::UndeclaredMetric,
        );
        assert_kind(
            "2 of its weights got no gradient, so this is less than training them takes; \
             candle's fused norms, softmax and rope drop gradients: norm.weight, norm.bias",
            NoteKind::LostGradients,
        );
    }

    #[test]
    fn released_warnings_cast_doubt() {
        for text in [
            "other programs were using the cores, so its times may be too high",
            "warm-up or sampling was cut short by the max_time of 5 s",
            "the card was throttled by its power cap when sampling ended",
            "this machine ran out of its own memory, so the target may hold a larger batch",
            "the search stopped at its `up_to` of 512, so a larger batch may be safe too",
            "memory does not grow steadily with the batch, so other sizes may fare differently",
            "Ollama keeps part of the model off the card",
            "Ollama stopped early in some steps; their speeds count the tokens that it made, \
             and their latency is short",
            "the seeded matrix's smooth pattern is nearly of rank 1, which flatters fragments",
            "candle's llama uses SiLU in place of its `gelu`, so its output is off",
            "candle's quantized Gemma 3 uses SiLU where the model has GELU, so its output is off",
            "candle's quantized Gemma 3 builds rotary tables of 131,072 positions for every layer, \
             which can outweigh the weights",
            "candle's quantized loader applies no rope scaling, which changes the output but not \
             memory or speed",
            "its `yarn` rope scaling is not applied, which changes its output but not its memory \
             or speed",
            "only the text model is measured, without its vision tower",
        ] {
            assert_kind(text, NoteKind::Doubt);
        }
    }

    #[test]
    fn other_released_notes_are_remarks() {
        for text in [
            "the weights are seeded, so memory and speed are the model's, but its output is noise",
            "this model has no blocks to checkpoint, so `checkpoint` changes nothing",
            "the matrices are rebuilt dense beside their fragments, so this saves no memory",
            "the prompt has 32 tokens; it opens with another word each time, to miss Ollama's \
             cache",
            "the program did not report `loss`",
            "its memory is unknown, as NVML saw nothing of it on the card",
            "only a decoder is scored on a `text`",
            "batches timed: 1 at 7,287/s, 2 at 3,261/s, 4 at 8,537/s",
            "batches probed, with the overhead: 1 needs 201 MiB (safe), 64 ran out",
            "there was too little memory to check its accuracy",
            "candle holds the embedding table in f32, beside the stored weights",
            "`Model::metrics` did not give `loss`",
        ] {
            assert_kind(text, NoteKind::Remark);
        }
    }

    #[test]
    fn what_a_model_wrote_does_not_change_the_kind() {
        assert_kind("it continues \" by explaining rope scaling\"", NoteKind::Remark);
    }

    #[test]
    fn a_released_source_gives_its_method() {
        for (text, method) in [
            ("counted: the heap allocator", Method::Counted),
            ("timed: a monotonic clock around each synchronized step", Method::Timed),
            ("computed: the rebuilt matrix against the original", Method::Computed),
            ("derived: the batch size over latency", Method::Derived),
            (
                "polled: NVML's figure for Ollama's model process, after the last step",
                Method::Polled,
            ),
            ("reported: by the program, through RUNNER_METRICS", Method::Reported),
            (
                "predicted: the allocations that candle's CUDA code makes on the virtual GPU",
                Method::Predicted,
            ),
            (
                "projected: the fewest tokens per step for which that C is at least T",
                Method::Projected,
            ),
        ] {
            let source = Source::from(text.to_owned());
            assert_eq!(source.method(), Some(method));
            assert_eq!(source.to_string(), text);
        }
    }

    #[test]
    fn a_released_reason_gives_the_cause_of_an_oom() {
        for (reason, cause) in [
            (
                "needs 4000 MiB plus 200 MiB of overhead, 104 MiB over the target's 4096 MiB",
                OomCause::Target,
            ),
            (
                "stopped at the limit, so its whole need is unknown: it had reached 65 MiB, \
                 1 MiB over the target's 64 MiB, while loading",
                OomCause::Target,
            ),
            (
                "stopped at the limit, so its whole need is unknown: it had reached 65 MiB of the \
                 target's 64 MiB",
                OomCause::Target,
            ),
            (
                "needs 4200 MiB, 104 MiB over the card's 4096 MiB; the driver spilled into system \
                 memory",
                OomCause::Card,
            ),
            (
                "the GPU ran out of memory (CUDA_ERROR_OUT_OF_MEMORY), while sampling",
                OomCause::Card,
            ),
            (
                "needs at least 40 GiB of this machine's own memory, which is more than it has \
                 free, while loading",
                OomCause::Host,
            ),
            ("the program ran out of memory: MemoryError, while sampling", OomCause::Program),
        ] {
            assert_eq!(oom_cause(reason), Some(cause), "{reason}");
        }
    }

    #[test]
    fn what_a_program_printed_does_not_change_the_cause() {
        let reason =
            "the program ran out of memory: CUDA out of memory, 1 GiB over the card's size";
        assert_eq!(oom_cause(reason), Some(OomCause::Program));
    }

    #[test]
    fn an_unknown_reason_has_no_cause() {
        assert_eq!(oom_cause("killed by signal 9"), None);
    }
}
