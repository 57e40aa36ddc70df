//! What `lrdf` and `progressive` share: their params for fragments, and why neither is predicted.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::size::{Size, size};

/// Why `predict` cannot count either kind.
pub const UNPREDICTABLE: &str = "it measures what real values do, and a prediction has none";

/// How a matrix is split into fragments.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FragmentParams {
    /// How many components are kept in all.
    pub rank: Size,
    /// How many fragments they are dealt into.
    pub fragments: Size,
    /// How many fragments have arrived. Without it, all for `lrdf` and a quarter for `progressive`.
    pub loaded: Option<usize>,
}

impl Default for FragmentParams {
    fn default() -> Self {
        Self { rank: size(128), fragments: size(32), loaded: None }
    }
}

impl FragmentParams {
    pub fn check(&self) -> Result<(), ParamError> {
        if self.fragments > self.rank {
            let problem = format!("each needs a component, so use at most the rank, {}", self.rank);
            return Err(ParamError::new("fragments", problem));
        }
        if self.loaded.is_some_and(|loaded| loaded > self.fragments.get()) {
            let problem = format!("there are only {} fragments", self.fragments);
            return Err(ParamError::new("loaded", problem));
        }
        Ok(())
    }
}
