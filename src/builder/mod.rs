//! Builds the prediction worker and users' crates, and keeps them in a cache.
//! This is the only module that runs cargo.

mod cache;
mod candle_version;
mod cargo;
mod error;
pub mod library;
mod progress;
pub mod source;
mod toolkit;
pub mod tools;
pub mod user_crate;
pub mod worker;

pub use self::cache::{Cache, MAX_IDLE_TIME};
pub use self::cargo::Flavour;
pub use self::error::BuildError;
pub use self::progress::{BuildEvent, BuildObserver, Product};
pub use self::toolkit::{Toolkit, card_of};
pub use self::tools::version;
