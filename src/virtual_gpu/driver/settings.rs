//! What `runner` and the driver tell each other. `runner` describes the cards in environment
//! variables, and the driver reports their usage in files.

// Both compile this file, and each uses only half of it.
#![allow(dead_code)]

use std::fmt;

/// The variable that lists the cards, each as [`CardSettings`] prints it, with `;` between them.
pub const CARDS: &str = "RUNNER_VIRTUAL_CARDS";
/// The variable that lists any of the quirks below, with `,` between them.
pub const QUIRKS: &str = "RUNNER_VIRTUAL_QUIRKS";
/// The variable that names a folder, where each process keeps a [`Usage`] file for each card.
pub const USAGE: &str = "RUNNER_VIRTUAL_USAGE";
/// The variable that names the toolkit's folder. A worker needs it to start a program of the user's.
pub const TOOLKIT: &str = "RUNNER_VIRTUAL_TOOLKIT";
/// The variable that names a private folder for one execution of a program, with the files below.
pub const SCRATCH: &str = "RUNNER_SCRATCH";

/// The folder of the Python package within a toolkit.
pub const PYTHON_FOLDER: &str = "python";
/// The folder that [`USAGE`] then names.
pub const USAGE_FOLDER: &str = "usage";
/// Each line is a note, as a JSON object.
pub const NOTES_FILE: &str = "notes";
/// Each line says why the driver has stopped a process.
pub const REFUSALS_FILE: &str = "refusals";
/// It exists once a process has initialized the driver.
pub const STARTED_FILE: &str = "started";
/// Each line has `cpu` or `cuda`, and then the version of a PyTorch that a process has imported.
pub const TORCH_FILE: &str = "torch";

/// The file in which the processes add up what they hold of a card. It starts with two `u64`s: the
/// most bytes that they held at one instant, and how many of them held any then.
pub fn ledger_file(card_index: usize) -> String {
    format!("ledger-{card_index}")
}

/// Allocations succeed past the card's memory, as where a driver spills into system memory.
pub const SPILL: &str = "spill";
/// Spilling ends once [`MAX_SPILLING_ALLOCATIONS`] are live. Each takes some of the host's memory,
/// so a model with countless tensors would otherwise take it all.
pub const BOUNDED_SPILL: &str = "bounded-spill";
pub const MAX_SPILLING_ALLOCATIONS: usize = 1_000_000;
/// The cards have no memory pools.
pub const NO_POOL: &str = "no-pool";
/// The pools refuse to give their counters.
pub const MUTE_POOL: &str = "mute-pool";
/// The cards' UUIDs lack [`UUID_START`], so they pass for real cards that compute nonsense.
pub const DISGUISE: &str = "disguise";
/// The same, but a worker does not check the cards' results, and so goes on to measure on them.
pub const POSE: &str = "pose";
/// The program is one of `runner`'s workers. It may be built for any card, and the driver writes
/// [`OVERFLOW_FILE`] if one of candle's kernels cannot index its tensor.
pub const WORKER: &str = "worker";
/// In the folder that [`USAGE`] names. It describes the first such launch.
pub const OVERFLOW_FILE: &str = "overflow";

pub fn is_posing_as_a_card() -> bool {
    std::env::var(QUIRKS).is_ok_and(|quirks| quirks.split(',').any(|quirk| quirk == POSE))
}

/// A virtual card's UUID is this, then its index.
pub const UUID_START: &[u8; 15] = b"runner-virtual-";

/// A UUID as NVML and `nvidia-smi` write it.
pub fn uuid_text(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

/// The UUID of the virtual card with this index, as text.
pub fn virtual_uuid(index: u8) -> String {
    let mut uuid = [index; 16];
    uuid[..UUID_START.len()].copy_from_slice(UUID_START);
    uuid_text(uuid)
}

pub fn is_virtual_uuid(text: &str) -> bool {
    (0..=u8::MAX).any(|index| virtual_uuid(index) == text)
}

/// The exit code of a process that the driver stops: `EX_UNAVAILABLE` of `sysexits.h`.
pub const REFUSAL_EXIT_CODE: u8 = 69;

/// The description of one virtual card.
#[derive(Clone)]
pub struct CardSettings {
    /// In bytes.
    pub memory: u64,
    /// What a context takes of that memory.
    pub overhead: u64,
    pub multiprocessors: u32,
    /// The major and the minor version.
    pub compute_capability: (u32, u32),
    pub name: String,
}

impl fmt::Display for CardSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { memory, overhead, multiprocessors, compute_capability, name } = self;
        let (major, minor) = compute_capability;
        write!(f, "{memory},{overhead},{multiprocessors},{major},{minor},{name}")
    }
}

impl CardSettings {
    /// Reads what `Display` writes. The name comes last, so it may hold commas.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(6, ',');
        Some(Self {
            memory: fields.next()?.parse().ok()?,
            overhead: fields.next()?.parse().ok()?,
            multiprocessors: fields.next()?.parse().ok()?,
            compute_capability: (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?),
            name: fields.next()?.into(),
        })
    }
}

/// What one process has used of one card. Its file is rewritten at each change, so that the figures
/// survive if the process is killed.
#[derive(Default)]
pub struct Usage {
    /// The card's index among all cards, visible or not.
    pub card: usize,
    /// The most bytes that were allocated at once.
    pub peak: u64,
    /// The most that it would have held, had an allocation not been refused; 0 if none was.
    pub refused: u64,
    /// Whether it was refused an allocation, and has got none as large since. A caching allocator
    /// gets its memory at the second try.
    pub is_short: bool,
    pub process_id: u32,
    pub program: String,
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { card, peak, refused, is_short, process_id, program } = self;
        let is_short = u8::from(*is_short);
        write!(f, "{card},{peak},{refused},{is_short},{process_id},{program}")
    }
}

impl Usage {
    /// Reads what `Display` writes. The program's name comes last, so it may hold commas.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(6, ',');
        Some(Self {
            card: fields.next()?.parse().ok()?,
            peak: fields.next()?.parse().ok()?,
            refused: fields.next()?.parse().ok()?,
            is_short: fields.next()? == "1",
            process_id: fields.next()?.parse().ok()?,
            program: fields.next()?.into(),
        })
    }
}

/// Is called at each allocation from a pool, and when it is freed. It must not call the driver.
pub type AllocationObserver = extern "C" fn(address: u64, bytes: u64, is_allocation: bool);
