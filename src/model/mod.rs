//! The API for a candle model, which users' crates and the built-in networks share.

mod context;
mod data;
mod interface;
pub mod layers;
pub mod random;
pub mod size;
pub mod training;
pub mod weights;

pub use self::context::{Context, ProcessLimits};
pub use self::data::Data;
pub use self::interface::Model;
pub use self::layers::Linear;
pub use self::training::checkpoint::Segment;
pub use self::weights::{Footprint, Weights};
