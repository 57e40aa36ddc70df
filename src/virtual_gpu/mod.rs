//! The virtual GPU: a counting driver, which `rustc` compiles alone. Only its settings are shared.

#[path = "driver/settings.rs"]
pub mod settings;
