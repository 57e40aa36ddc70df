//! What one line of a program's output says, taken by itself.

use super::oom::oom_cause;

/// Lines with one of these are printed around an error, and are none themselves.
const BOILERPLATE: &[&str] = &[
    "continuing without source file",
    "cuda kernel errors might be",
    "exception raised from",
    "jax has removed its internal frames",
    "root error(s) found",
    "search for `cudaerror",
    "terminate called without an active exception",
];
/// The same for lines that start with one of these: a boxed traceback's frames, tools that
/// tidy up, and the commands that a shell echoes under `set -x`.
const BOILERPLATE_STARTS: &[&str] =
    &["│", "frame #", "kill:", "rm:", "wandb:", "+ ", "++ ", "+++ "];
/// What goes wrong while a program tidies up has not ended it.
const CLEAN_UP: &[&str] = &["clean-up", "cleaning up", "cleanup"];
/// The levels at which a logger prints what does not end a program.
const HARMLESS_LEVELS: &[&str] = &["debug", "help", "hint", "info", "note", "tip", "warn"];

/// How a program says that it carries on after an error.
const RECOVERIES: &[&str] = &[
    "carrying on",
    "continuing",
    "falling back",
    "fell back",
    "going on",
    "halving",
    "recovered",
    "retrying",
    "skipping batch",
    "skipping this batch",
    "trying again",
    "will retry",
];
/// These say the same, but only on the error's own line.
const RECOVERIES_IN_AN_ERROR: &[&str] = &["fallback", "ignoring", "skipped", "skipping"];
/// A line that starts with one of these and a number shows that the program is at work.
const PROGRESS_WORDS: &[&str] = &["epoch", "iter", "iteration", "step"];

/// How launchers, shells and llama.cpp pass on a failure whose cause was printed before.
const CONSEQUENCES: &[&str] = &[
    "aborted",
    "any { .. }",
    "childfailederror",
    "command failed",
    "conda run",
    "core dumped",
    "exit code",
    "exit status",
    "exitcode",
    "exited with",
    "failed to allocate",
    "failed to create llama_context",
    "failed to decode",
    "failed to initialize the context",
    "job failed",
    "llama_kv_cache_init() failed",
    "model loading error",
    "run failed",
    "segmentation fault",
    "thread exited unexpectedly",
    "to create context",
    "to load model",
    "training failed",
    ": *** [",
];
/// Words that give a cause, so that their line does more than pass on a failure.
const CAUSES: &[&str] = &[
    "denied",
    "diverged",
    "does not exist",
    "illegal",
    "invalid",
    "missing",
    "nan",
    "no such",
    "not found",
    "timed out",
    "unexpected",
    "unknown",
    "unrecognized",
    "unsupported",
];
/// Other words by which a line shows that something went wrong.
const FAILURES: &[&str] = &[
    "bad",
    "can't",
    "cannot",
    "could not",
    "error",
    "exception",
    "failed",
    "failure",
    "giving up",
    "unable",
];

/// How surely a line is an error, from the least sure to the most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Severity {
    /// Ordinary output.
    Plain,
    /// It has a word such as "failed".
    Suspect,
    /// It calls itself an error, as in "fatal: ...".
    Error,
    /// It starts with an exception's type, as in "KeyError: ...".
    Exception,
    /// It ends a traceback, or is the message of a panic or of C++'s `terminate`.
    Uncaught,
}

pub enum Line {
    /// A warning, a hint or the like.
    Harmless,
    /// The program went on, so no earlier error has ended it.
    Recovery,
    /// It passes on an earlier failure, as in "exited with status 1".
    Consequence,
    Message(Severity),
}

/// `is_uncaught` says that the lines before it have announced an uncaught error.
pub fn classify(text: &str, is_uncaught: bool) -> Line {
    let lowercase = text.to_lowercase();
    let is_oom = oom_cause(text).is_some();
    let is_exception = exception_type(text).is_some_and(is_name_of_an_error);
    if !is_uncaught && (is_oom || !is_exception) && shows_recovery(&lowercase, is_oom) {
        return Line::Recovery;
    }
    let is_clean_up = !is_oom && has_any(&lowercase, CLEAN_UP);
    if !is_uncaught && !is_exception && (is_clean_up || is_harmless(text, &lowercase)) {
        return Line::Harmless;
    }
    if !is_oom && is_consequence(&lowercase) {
        return Line::Consequence;
    }
    let severity = if is_uncaught || is_cpp_terminate(text) {
        Severity::Uncaught
    } else if is_exception {
        Severity::Exception
    } else if calls_itself_an_error(text, &lowercase) || (is_oom && reports_oom(&lowercase)) {
        Severity::Error
    } else if has_any(&lowercase, CAUSES) || has_any(&lowercase, FAILURES) {
        Severity::Suspect
    } else {
        Severity::Plain
    };
    Line::Message(severity)
}

/// The dotted name that a line starts with, if a colon or nothing follows it.
pub fn exception_type(text: &str) -> Option<&str> {
    let name = text.split(':').next()?;
    let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_alphanumeric() || "._".contains(character));
    is_name.then_some(name)
}

fn is_name_of_an_error(name: &str) -> bool {
    name != "Error" && ["Error", "Exception", "Interrupt"].iter().any(|end| name.ends_with(end))
}

fn is_cpp_terminate(text: &str) -> bool {
    text.starts_with("terminate called after throwing") || text.starts_with("what():")
}

fn shows_recovery(lowercase: &str, is_oom: bool) -> bool {
    if is_boilerplate(lowercase) {
        return false;
    }
    if has_any(lowercase, RECOVERIES) {
        return true;
    }
    if is_oom {
        return has_any(lowercase, RECOVERIES_IN_AN_ERROR);
    }
    let mut words = lowercase.split([' ', ':', '[', '=']).filter(|word| !word.is_empty());
    let is_progress = words.next().is_some_and(|word| PROGRESS_WORDS.contains(&word))
        && words.next().is_some_and(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    // A progress bar is drawn once more as the program dies.
    let is_bar = lowercase.contains("%|");
    is_progress && !is_bar && !has_any(lowercase, CAUSES) && !has_any(lowercase, FAILURES)
}

/// Whether the line is like "3/200 loss=0.5", or a progress bar.
pub fn shows_work(text: &str) -> bool {
    let lowercase = text.to_lowercase();
    let first_word = text.split(' ').next().unwrap_or_default().trim_matches(['[', ']', ':']);
    let is_count = first_word
        .split_once('/')
        .is_some_and(|(done, all)| done.parse::<u64>().is_ok() && all.parse::<u64>().is_ok());
    let has_loss = ["loss=", "loss: ", "loss "].iter().any(|label| lowercase.contains(label));
    !is_boilerplate(&lowercase) && (is_count || has_loss || text.contains("%|"))
}

/// Whether a program logged it at the level INFO. NCCL does so at length while it shuts down.
pub fn is_information(text: &str) -> bool {
    has_any(text, &["INFO"]) && !text.contains("NCCL")
}

/// Go, gdb and glibc do not indent their stack dumps.
pub fn begins_a_stack_dump(text: &str) -> bool {
    const STARTS: [&str; 5] =
        ["goroutine ", "runtime stack:", "#0 ", "[New LWP", "======= Backtrace"];
    STARTS.iter().any(|start| text.starts_with(start))
}

fn is_boilerplate(lowercase: &str) -> bool {
    BOILERPLATE.iter().any(|phrase| lowercase.contains(phrase))
        || BOILERPLATE_STARTS.iter().any(|start| lowercase.starts_with(start))
}

fn is_harmless(text: &str, lowercase: &str) -> bool {
    if is_boilerplate(lowercase) {
        return true;
    }
    // The first word that looks like a level decides: "error: ... note: ..." is an error.
    for (position, token) in text.split([' ', '=']).enumerate() {
        let word = token.trim_matches(|character: char| !character.is_alphanumeric());
        let name = word.split(':').next().unwrap_or_default();
        let lowercase_name = name.to_lowercase();
        if FAILURES.contains(&lowercase_name.as_str()) || lowercase_name == "fatal" {
            return false;
        }
        let is_level = HARMLESS_LEVELS.contains(&lowercase_name.as_str())
            || lowercase_name.ends_with("warning");
        let is_marked = token.contains([':', ']']) || name == name.to_uppercase();
        if (is_level && is_marked) || (position < 3 && is_short_level(name, position)) {
            return true;
        }
    }
    false
}

/// PyTorch, TensorFlow and llama.cpp mark a warning as "W0131", or as "W" after the time.
fn is_short_level(word: &str, position: usize) -> bool {
    let Some(date) = word.strip_prefix(['W', 'I']) else { return false };
    if date.is_empty() { position > 0 } else { date.chars().all(|digit| digit.is_ascii_digit()) }
}

fn is_consequence(lowercase: &str) -> bool {
    // ggml aborts with one of these after it has printed why.
    let is_ggml_abort = lowercase.ends_with(": cuda error")
        || (lowercase.contains("ggml_assert")
            && (lowercase.contains("cuda error") || lowercase.contains("buf")));
    let passes_on = is_ggml_abort || CONSEQUENCES.iter().any(|phrase| lowercase.contains(phrase));
    passes_on && !has_any(lowercase, CAUSES)
}

fn calls_itself_an_error(text: &str, lowercase: &str) -> bool {
    // Not "test error: 0.12", which is a figure.
    let has_label = ["error:", "panic:", "cuda error"]
        .iter()
        .any(|label| lowercase.starts_with(label) || lowercase.contains(&format!(": {label}")));
    has_label
        || text.starts_with("FAILED:")
        || has_any(text, &["ERROR", "CRITICAL", "GGML_ASSERT"])
        || has_any(lowercase, &["fatal", "assertion", "panicked"])
}

/// Tells "cudaMalloc failed: out of memory" from "3 batches ran out of memory".
fn reports_oom(lowercase: &str) -> bool {
    const WORDS: &[&str] = &["err", "fail", "alloc", "exhausted"];
    const STARTS: &[&str] = &["out of memory", "cuda out of memory", "gpu out of memory"];
    // "batch 512: out of memory" is how a search logs one of its attempts.
    let is_attempt = ["batch", "trial", "trying"].iter().any(|word| lowercase.starts_with(word));
    let is_stated =
        lowercase.split(": ").any(|part| STARTS.iter().any(|start| part.starts_with(start)));
    WORDS.iter().any(|word| lowercase.contains(word)) || (is_stated && !is_attempt)
}

/// Whether the text has one of the phrases as whole words.
fn has_any(text: &str, phrases: &[&str]) -> bool {
    let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
    for phrase in phrases {
        for (start, _) in text.match_indices(phrase) {
            let before = &text[..start];
            let after = &text[start + phrase.len()..];
            if !before.ends_with(is_in_a_word) && !after.starts_with(is_in_a_word) {
                return true;
            }
        }
    }
    false
}
