//! The virtual GPU: a counting driver, and the stand-in toolkit that programs are built against.

#[path = "driver/settings.rs"]
pub mod settings;
#[cfg(feature = "cli")]
mod toolkit;

#[cfg(feature = "cli")]
pub use self::toolkit::{Toolkit, card_of};
