//! The units in which values are stored.

use serde::{Deserialize, Serialize};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Unit {
    Bytes,
    Seconds,
    Count,
    /// A share of a whole. Stored as 0.8, written and printed as 80%.
    Fraction,
    /// A bare number such as a cosine or a quotient.
    Ratio,
    PerSecond,
    Joules,
    /// A user's own unit, whose values are never converted.
    Other(String),
}

impl Unit {
    pub(super) const BUILT_IN: [Self; 7] = [
        Self::Bytes,
        Self::Seconds,
        Self::Count,
        Self::Fraction,
        Self::Ratio,
        Self::PerSecond,
        Self::Joules,
    ];

    /// Its name in the database and in JSON.
    pub fn name(&self) -> &str {
        match self {
            Self::Bytes => "bytes",
            Self::Seconds => "seconds",
            Self::Count => "count",
            Self::Fraction => "fraction",
            Self::Ratio => "ratio",
            Self::PerSecond => "1/s",
            Self::Joules => "joules",
            Self::Other(name) => name,
        }
    }

    /// Whether its values come from a clock, and so never repeat exactly.
    pub fn is_timed(&self) -> bool {
        *self == Self::Seconds || self.name().ends_with("/s")
    }
}

impl From<String> for Unit {
    fn from(name: String) -> Self {
        Self::BUILT_IN.into_iter().find(|unit| unit.name() == name).unwrap_or(Self::Other(name))
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().into()
    }
}
