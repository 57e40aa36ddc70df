//! Finds the tokens and passwords in a spec, and masks them. `docs/secrets.md` has the rules.
//!
//! A run is masked once, before it is stored, and again when it is loaded, in case an earlier
//! release stored it. So nothing that judges, compares or prints a run ever sees a secret.
//!
//! A mask says nothing about its value. It is a number: `***` for the first value that a variable
//! has in the spec, and `***2` for the second. Only the run's digest depends on the values.

mod digest;
mod known;
mod places;
mod replace;
mod run;
mod search;
#[cfg(test)]
mod tests;
mod toml_text;

pub use self::known::Secrets;
pub use self::toml_text::MaskedMistake;
