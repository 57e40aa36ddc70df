//! The params of the `progressive` kind, and their checks.

use std::path::PathBuf;

use candle_core::quantized::GgmlDType;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::domain::case::{self, Precision};
use crate::domain::named::Named;
use crate::domain::param_error::ParamError;
use crate::kinds::fragments::shared::FragmentParams;
use crate::kinds::kind::Kind;
use crate::kinds::params;
use crate::kinds::pretrained::{self, Pretrained};
use crate::model::quantized_format;

/// The params that no other kind has.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnParams {
    /// How many fragments arrive with each token.
    pub per_token: usize,
    /// `none`, or a quantized precision whose losses the fragments make up for.
    base: String,
    /// The cached file of every matrix's factors. `prepare` finds or writes it.
    #[serde(rename = "encoding")]
    #[schemars(skip)]
    pub encoding_file: PathBuf,
}

impl Default for OwnParams {
    fn default() -> Self {
        Self { per_token: 1, base: "none".into(), encoding_file: PathBuf::new() }
    }
}

#[derive(Clone)]
pub struct Params {
    pub model: pretrained::Params,
    pub split: FragmentParams,
    pub own: OwnParams,
    /// The format that the `base` param names.
    pub base_format: Option<GgmlDType>,
    /// Whether the spec gives a `text` to score.
    pub has_text: bool,
}

impl Params {
    /// The JSON Schema of each param.
    pub fn properties() -> Map<String, Value> {
        let mut properties = Pretrained::properties();
        // `file` chooses a GGUF file, from which no fragments can be made.
        properties.retain(|key, _| key != "file");
        properties.extend(params::properties::<FragmentParams>());
        properties.extend(params::properties::<OwnParams>());
        properties
    }

    pub fn parse(given: &case::Params) -> Result<Self, ParamError> {
        let model = Pretrained::parse(given)?;
        let split: FragmentParams = params::parse(given)?;
        let own: OwnParams = params::parse(given)?;
        split.check()?;
        let base_format = Precision::parse(&own.base).and_then(quantized_format);
        if base_format.is_none() && !own.base.eq_ignore_ascii_case("none") {
            let problem = "use `none`, or a quantized precision such as `int4`";
            return Err(ParamError::new("base", problem));
        }
        if model.is_gguf() {
            return Err(ParamError::new(
                "source",
                "fragments are made from safetensors, since a GGUF file has lost the originals",
            ));
        }
        Ok(Self { model, split, own, base_format, has_text: given.contains_key("text") })
    }

    /// How many fragments each matrix has in all.
    pub fn fragment_count(&self) -> usize {
        self.split.fragments.get()
    }

    /// How many fragments have arrived when the first token is generated.
    pub fn initially_loaded(&self) -> usize {
        let a_quarter = self.fragment_count().div_ceil(4);
        self.split.loaded.unwrap_or(a_quarter)
    }
}
