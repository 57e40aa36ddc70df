//! A run in other programs' formats, with a file for each. `docs/database.md` describes them.

pub mod bencher;
pub mod csv;
pub mod junit;
