//! The virtual GPU: a CUDA driver that counts allocations, and a stand-in for the CUDA toolkit.
//!
//! `driver/` is a crate of its own, which `build.rs` compiles. This crate shares only its settings.

#[cfg(feature = "cli")]
mod library_names;
#[path = "driver/settings.rs"]
pub mod settings;
#[cfg(feature = "cli")]
pub mod toolkit;
