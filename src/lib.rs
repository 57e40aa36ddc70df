//! Measures whether a model fits a GPU, and how fast it runs. The README is the manual.
//!
//! As a library, it makes your own candle model measurable: implement [`Model`], and name it in
//! [`main!`]. `runner init --crate` writes this example as a crate, with its spec.
//!
#![doc = concat!("```no_run\n", include_str!("starter/main.rs"), "```")]
// Without the command line, the parent's half of the shared words goes unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod archive;
#[cfg(feature = "cli")]
mod builder;
#[cfg(feature = "cli")]
mod cli;
mod domain;
#[cfg(feature = "cli")]
mod error;
#[cfg(feature = "cli")]
mod executor;
#[cfg(feature = "cli")]
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(feature = "cli")]
mod git;
mod kinds;
mod meter;
mod model;
mod recorder;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod secrets;
#[cfg(feature = "cli")]
mod session;
#[cfg(feature = "cli")]
mod spec;
#[cfg(feature = "cli")]
mod starter;
#[cfg(feature = "cli")]
mod store;
mod sys;
#[cfg(test)]
mod testing;
mod virtual_gpu;
mod worker;

pub use candle_core as candle;
pub use candle_nn as nn;

pub use crate::domain::param_error::ParamError;
pub use crate::model::{Data, Linear, Model, Segment, Weights};

/// Makes a binary the worker for one or more [`Model`]s, as in `runner::main!(Small, Large);`.
/// A spec chooses among several by its param `workload`.
///
/// It defines `main`, and installs the allocator that counts the heap.
#[macro_export]
macro_rules! main {
    ($($model:ty),+ $(,)?) => {
        #[global_allocator]
        static RUNNER_ALLOCATOR: $crate::__private::CountingAllocator = $crate::__private::CountingAllocator;

        fn main() -> ::std::process::ExitCode {
            $crate::__private::serve(&$crate::__private::Registry::default()$(.with_model::<$model>(stringify!($model)))+)
        }
    };
}

/// For this package's own binaries and macros. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::kinds::Registry;
    pub use crate::meter::heap::CountingAllocator;
    pub use crate::worker::serve;

    /// Built without the command line, the binary is only a worker.
    #[cfg(feature = "built-in")]
    pub fn main() -> std::process::ExitCode {
        #[cfg(feature = "cli")]
        if !crate::worker::is_requested() {
            return crate::cli::main();
        }
        serve(&Registry::built_in())
    }
}
