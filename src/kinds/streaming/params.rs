//! The params of the `streaming` kind, and their checks.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::layer::LayerShape;
use super::projection::Project;
use crate::domain::named::named_enum;
use crate::domain::param_error::ParamError;
use crate::model::limits::check_layers;
use crate::model::size::{Size, must_divide, size};

/// No real layer is wider than this, and the product of two such widths is far from overflowing.
const MAX_WIDTH: usize = 1 << 24;
/// A pipeline computes from one buffer while it fills the other.
pub const PIPELINE_BUFFERS: usize = 2;

named_enum! {
    Strategy as "strategy" {
        Resident = "resident",
        Naive = "naive",
        Pipelined = "pipelined",
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// The width between layers.
    pub hidden: Size,
    /// The width within a layer's MLP.
    intermediate: Size,
    /// Query heads.
    heads: Size,
    /// Key and value heads.
    kv_heads: Size,
    /// Decoder layers.
    pub layers: Size,
    /// How many of the first layers stay on the device while the others are streamed.
    resident_layers: usize,
    /// The tokens of each item that pass through the stack in one step.
    pub tokens_per_step: Size,
    #[doc = "`resident` holds every layer, `naive` loads each and then computes it, `pipelined` \
             does both at once."]
    pub strategy: Strategy,
    /// Projects the result onto a model and a card, as `{ parameters = 70e9, gpu = "rtx3090" }`.
    pub project: Option<Project>,
    /// The folder for a CPU's file of layers. `prepare` chooses it.
    #[serde(rename = "found")]
    #[schemars(skip)]
    pub store_folder: PathBuf,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            hidden: size(1024),
            intermediate: size(4096),
            heads: size(16),
            kv_heads: size(4),
            layers: size(8),
            resident_layers: 0,
            tokens_per_step: size(1),
            strategy: Strategy::Pipelined,
            project: None,
            store_folder: PathBuf::new(),
        }
    }
}

impl Params {
    pub fn check(&self) -> Result<(), ParamError> {
        must_divide("heads", self.heads, self.hidden.get(), "`hidden`")?;
        must_divide("kv_heads", self.kv_heads, self.heads.get(), "`heads`")?;
        if let Some(project) = &self.project {
            project.check()?;
        }
        check_layers("layers", self.layers.get())?;
        check_width("hidden", self.hidden)?;
        check_width("intermediate", self.intermediate)?;
        if !self.layer_shape().head_width().is_multiple_of(2) {
            let problem = "rotary positions need each head's width to be even";
            return Err(ParamError::new("heads", problem));
        }
        if self.resident_layers > self.layers.get() {
            let problem = format!("there are only {} layers", self.layers);
            return Err(ParamError::new("resident_layers", problem));
        }
        Ok(())
    }

    pub fn layer_shape(&self) -> LayerShape {
        LayerShape {
            hidden: self.hidden.get(),
            intermediate: self.intermediate.get(),
            heads: self.heads.get(),
            kv_heads: self.kv_heads.get(),
        }
    }

    /// How many of the first layers stay on the device.
    pub fn resident_count(&self) -> usize {
        if self.strategy == Strategy::Resident { self.layers.get() } else { self.resident_layers }
    }

    /// How many layers are transferred to the device in each step.
    pub fn streamed_count(&self) -> usize {
        self.layers.get() - self.resident_count()
    }

    /// How many buffers the streamed layers arrive in. Each has room for one layer.
    pub fn buffer_count(&self) -> usize {
        let wanted = if self.strategy == Strategy::Pipelined { PIPELINE_BUFFERS } else { 1 };
        wanted.min(self.streamed_count())
    }
}

fn check_width(key: &str, width: Size) -> Result<(), ParamError> {
    if width.get() > MAX_WIDTH {
        return Err(ParamError::new(key, format!("use at most {MAX_WIDTH}")));
    }
    Ok(())
}
