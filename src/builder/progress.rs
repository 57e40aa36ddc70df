//! How a build tells its caller what it is doing.

use std::path::Path;

/// What is being built.
#[derive(Clone, Copy, Debug)]
pub enum Product<'a> {
    PredictionWorker,
    /// A user's crate, by its folder.
    Crate(&'a Path),
}

#[derive(Clone, Copy, Debug)]
pub enum BuildEvent<'a> {
    /// Another process is building, and holds the cache's lock.
    Waiting(Product<'a>),
    Started {
        product: Product<'a>,
        /// Whether candle has to be compiled too, which takes minutes.
        is_first_build: bool,
    },
}

pub struct BuildObserver<'a> {
    pub on_event: &'a mut dyn FnMut(BuildEvent),
    /// Whether cargo writes to this process's standard error.
    /// If not, its output shows only in an error.
    pub shows_cargo_output: bool,
}
