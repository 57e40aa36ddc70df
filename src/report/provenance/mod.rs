//! Where a run and its figures came from: the commit, the machines, and each metric's source.

mod facts;
mod machine;
mod names;
mod sources;

pub use self::facts::facts;
pub use self::machine::card_facts;
pub use self::names::{commit, devices};
pub use self::sources::sources;
