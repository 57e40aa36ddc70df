//! Checks for what candle's models cannot do. A case that fails one is `unsupported`.

use candle_core::DType;

use super::config::Config;
use crate::recorder::Failure;

/// Rejects more tokens than there are positions for. `whose_limit` is, say, "the model's".
pub fn check_context_length(tokens: usize, limit: usize, whose_limit: &str) -> Result<(), Failure> {
    if tokens > limit {
        return Err(Failure::unsupported(format!(
            "a context of {tokens} tokens is past {whose_limit} limit of {limit}"
        )));
    }
    Ok(())
}

/// Rejects every type but f32, for a model that mixes f32 constants into its layers.
pub fn require_f32(model_name: &str, dtype: DType) -> Result<(), Failure> {
    if dtype != DType::F32 {
        return Err(Failure::unsupported(format!(
            "candle's {model_name} does not run in {}; use f32",
            dtype.as_str()
        )));
    }
    Ok(())
}

/// Rejects a config that turns on any of `flags`, which candle's model would silently get wrong.
pub fn reject_flags(config: &Config, flags: &[&str]) -> Result<(), Failure> {
    for flag in flags {
        if config.is_true(flag) {
            let model_type = &config.model_type;
            return Err(Failure::unsupported(format!("candle's {model_type} has no `{flag}`")));
        }
    }
    Ok(())
}

/// Rejects a custom `head_dim`, for a model that always divides `hidden_size` among its heads.
pub fn reject_custom_head_dim(config: &Config, model_name: &str) -> Result<(), Failure> {
    let attention_width = config.size("head_dim")? * config.size("num_attention_heads")?;
    if attention_width != config.size("hidden_size")? {
        return Err(Failure::unsupported(format!(
            "{model_name} needs `head_dim` times the heads to equal `hidden_size`"
        )));
    }
    Ok(())
}
