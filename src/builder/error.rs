//! Why a build did not give a program.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "cannot run `{program}`: {cause}\n  = help: the prediction worker and your own crates are \
         built with Rust (https://rustup.rs) and a C compiler"
    )]
    ToolMissing { program: String, cause: io::Error },
    #[error("`{program}` failed\n{output}")]
    ToolFailed { program: String, output: String },
    #[error(
        "cannot write to the cache: {0}\n  = help: set RUNNER_CACHE_DIR to a folder that you can \
         write to"
    )]
    Cache(#[from] io::Error),
    /// A problem with a user's crate, other than a compiler error.
    #[error("{0}")]
    Crate(String),
    #[error("interrupted")]
    Interrupted,
}
