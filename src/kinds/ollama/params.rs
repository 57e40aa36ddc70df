//! The params of an `ollama` model.

use schemars::JsonSchema;
use serde::Deserialize;

use super::server;
use crate::domain::param_error::ParamError;
use crate::model::size::{Size, size};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Params {
    /// The server. Without it, `OLLAMA_HOST`, or else port 11434 of this machine.
    pub endpoint: Option<String>,
    /// The model's name on the server.
    pub tag: String,
    /// The text to start from.
    #[serde(default = "default_prompt")]
    pub prompt: String,
    /// How many tokens to generate.
    #[serde(default = "default_new_tokens")]
    pub new_tokens: Size,
}

fn default_prompt() -> String {
    "The capital of France is".into()
}

fn default_new_tokens() -> Size {
    size(32)
}

impl Params {
    pub fn validate(&self) -> Result<(), ParamError> {
        if let Some(endpoint) = &self.endpoint
            && server::address(endpoint).is_none()
        {
            let problem = "write an address such as \"http://127.0.0.1:11434\"";
            return Err(ParamError::new("endpoint", problem));
        }
        if self.tag.trim().is_empty() {
            return Err(ParamError::new("tag", "it cannot be blank"));
        }
        if self.prompt.trim().is_empty() {
            return Err(ParamError::new("prompt", "it cannot be blank"));
        }
        Ok(())
    }
}
