pub mod devices;
pub mod memory;
mod modules;
pub mod no_ops;
mod runtime;
pub mod unsupported;
