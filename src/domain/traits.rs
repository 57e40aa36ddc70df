//! What a kind of model declares about itself. Generic code asks this, never a kind's name or params.

use super::case::Mode;

/// How a kind differs from the others, whatever its params.
#[derive(Clone, Copy)]
pub struct KindTraits {
    /// Its case is made of other models of the spec, as an ensemble's is.
    pub has_members: bool,
    /// The model is the user's own, so it takes params that `runner` does not know, and declares its metrics.
    pub accepts_any_param: bool,
    /// Another program does the work, so there is no allocator to count.
    pub is_external: bool,
    /// Its worker is the user's crate, which has to be built first.
    pub is_user_crate: bool,
    /// It runs a published checkpoint, so a report compares its precisions side by side.
    pub is_pretrained: bool,
    /// Unless the spec says otherwise, it gets no warm-up and one sample.
    pub runs_once: bool,
    /// Why `predict` cannot count it, if it cannot.
    pub unpredictable: Option<&'static str>,
    pub preparation: Preparation,
    /// The params that trade memory for speed, and leave the model itself as it is.
    pub memory_savers: &'static [MemorySaver],
    /// The param that says how many fragments of its weights are loaded, if it has fragments.
    pub fragments_param: Option<&'static str>,
}

impl KindTraits {
    pub const PLAIN: Self = Self {
        has_members: false,
        accepts_any_param: false,
        is_external: false,
        is_user_crate: false,
        is_pretrained: false,
        runs_once: false,
        unpredictable: None,
        preparation: Preparation::Never,
        memory_savers: &[],
        fragments_param: None,
    };

    pub const EXTERNAL: Self = Self {
        is_external: true,
        unpredictable: Some("another program does its work, so there is no allocation to count"),
        ..Self::PLAIN
    };

    pub fn saves_memory_with(&self, param: &str) -> bool {
        self.memory_savers.iter().any(|saver| saver.param == param)
    }
}

/// How often a kind has to be prepared before any case runs.
#[derive(Clone, Copy)]
pub enum Preparation {
    Never,
    /// Once for each combination of these params.
    Per(&'static [&'static str]),
    PerDefinition,
}

/// A param that makes a case need less memory, at some cost in speed.
#[derive(Clone, Copy)]
pub struct MemorySaver {
    pub param: &'static str,
    /// A value that is worth trying, as a spec would write it.
    pub suggestion: &'static str,
    /// The mode in which it has an effect.
    pub mode: Mode,
    /// Whether its value is the number of parts that a batch is split into.
    pub splits_batch: bool,
}
