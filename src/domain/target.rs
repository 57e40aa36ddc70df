//! The card that an experiment's budgets are about.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::named::named_enum;
use super::preset::Preset;
use super::units::{Unit, bytes};

named_enum! {
    /// Where a target's overhead figure came from.
    Basis as "basis" {
        Assumed = "assumed",
        Measured = "measured",
        Spec = "from the spec",
    }
}

named_enum! {
    /// How much room a case that fits has left.
    Fit as "fit" {
        Safe = "safe",
        Tight = "tight",
        Critical = "critical",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The preset's name, if there is one.
    pub gpu: Option<String>,
    pub memory: u64,
    /// The bytes that a process holds beside its tensors.
    pub overhead: u64,
    pub overhead_basis: Basis,
    /// The largest share of the memory that is safe to need.
    pub safe: f64,
    /// The largest share that is tight. A larger one is critical.
    pub tight: f64,
}

impl Target {
    /// A card that is known only by its size. It has no overhead unless the spec gives one.
    pub fn of_memory(memory: u64) -> Self {
        Self { gpu: None, memory, overhead: 0, overhead_basis: Basis::Spec, safe: 0.8, tight: 0.9 }
    }

    pub fn of_preset(preset: &Preset) -> Self {
        Self {
            gpu: Some(preset.name.into()),
            overhead: preset.overhead,
            overhead_basis: if preset.overhead_measured { Basis::Measured } else { Basis::Assumed },
            ..Self::of_memory(preset.memory)
        }
    }

    /// Describes the card, and also the limits for safe and tight.
    pub fn in_full(&self) -> String {
        let safe = Unit::Fraction.format(self.safe);
        let tight = Unit::Fraction.format(self.tight);
        format!("{self}; safe up to {safe}, tight up to {tight}")
    }

    /// How well a case fits that needs this share of the memory.
    pub fn fit(&self, share: f64) -> Fit {
        if share <= self.safe {
            Fit::Safe
        } else if share <= self.tight {
            Fit::Tight
        } else {
            Fit::Critical
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(gpu) = &self.gpu {
            write!(f, "{gpu}, ")?;
        }
        write!(f, "{}", bytes(self.memory))?;
        if self.overhead > 0 {
            write!(f, ", overhead {} ({})", bytes(self.overhead), self.overhead_basis)?;
        }
        Ok(())
    }
}
