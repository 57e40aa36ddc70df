//! Presents who holds a case's peak: as a tree, as folded stacks, as JSON and as a flame graph.

mod exports;
mod figure;
mod tree;

pub use self::exports::{folded, to_json};
pub use self::figure::{PeakFigure, figures};
pub use self::tree::{add_to_page, headline};
