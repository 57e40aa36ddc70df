//! A JSON Schema of the spec, for editors.
//!
//! It describes each key on its own. Only the parser checks how keys relate to each other.

mod kind;
mod tables;
#[cfg(test)]
mod tests;
mod values;

pub use self::tables::schema;
