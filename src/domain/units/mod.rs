//! Units: how quantities are written in specs, stored, and printed.

mod format;
mod parse;
mod unit;

pub use self::format::{bytes, count, seconds};
pub use self::parse::{UnitError, WrittenUnit};
pub use self::unit::{GIB, KIB, MIB, Unit};
