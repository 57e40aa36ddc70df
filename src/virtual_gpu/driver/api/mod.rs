//! The functions that the driver exports, under NVIDIA's names.

pub mod contexts;
pub mod devices;
pub mod errors;
pub mod memory;
pub mod modules;
pub mod no_ops;
pub mod pools;
pub mod runtime;
pub mod unsupported;
