//! Measures whether a model fits a GPU, and how fast it runs. The README is the manual.

// Without the command line, the parent's half of the shared words goes unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod builder;
#[cfg(feature = "cli")]
mod cli;
mod domain;
#[cfg(feature = "cli")]
mod executor;
#[cfg(feature = "cli")]
mod git;
mod meter;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod spec;
#[cfg(feature = "cli")]
mod store;
mod sys;
mod virtual_gpu;
mod worker;
mod workloads;

pub use candle_core as candle;

pub use crate::domain::catalog::ParamError;
pub use crate::workloads::{Data, Linear, Model, Segment, Weights};

/// For this package's own binaries and macros. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::meter::heap::CountingAllocator;

    /// Built without the command line, the binary is only a worker.
    #[cfg(feature = "built-in")]
    pub fn main() -> std::process::ExitCode {
        #[cfg(feature = "cli")]
        if !crate::worker::is_requested() {
            return crate::cli::main();
        }
        crate::worker::serve(&crate::workloads::Registry::built_in())
    }
}
