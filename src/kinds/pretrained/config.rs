//! A `config.json`, as `transformers` 4 or 5 saves it, in the one form that candle's models take.

use std::path::Path;

use candle_core::DType;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{decoders, encoders};
use crate::domain::case::Precision;
use crate::domain::text;
use crate::domain::units::MIB;
use crate::recorder::Failure;

const MAX_BYTES: u64 = 16 * MIB;
/// No size of a real model comes near this, and products of two stay far from overflowing.
const MAX_SIZE: u64 = 1 << 28;

#[derive(Clone)]
pub struct Config {
    pub model_type: String,
    /// With `transformers`' defaults filled in, and no null.
    fields: Map<String, Value>,
    /// Where candle departs from what the config asks for.
    pub notes: Vec<String>,
}

pub fn read_json(path: &Path) -> Result<Map<String, Value>, Failure> {
    let refuse =
        |problem: String| Failure::refusal(format!("cannot read {}: {problem}", path.display()));
    let text = text::read(path, MAX_BYTES).map_err(refuse)?;
    serde_json::from_str(&text).map_err(|error| match error {
        _ if text.contains(['“', '”']) => {
            refuse("it has smart quotes, and JSON needs straight ones".into())
        }
        _ if text.starts_with("```") => {
            refuse("it starts with a Markdown fence, copied with the example".into())
        }
        _ if text.contains("NaN") || text.contains("Infinity") => {
            refuse(format!("JSON has no NaN or Infinity ({error})"))
        }
        error if error.is_eof() => refuse(format!("it is cut short ({error})")),
        error => refuse(format!("it is not a JSON object ({error})")),
    })
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::new(read_json(path)?).map_err(|failure| match failure.is_refusal {
            true => Failure::refusal(format!("cannot use {}: {}", path.display(), failure.reason)),
            false => failure,
        })
    }

    pub fn new(fields: Map<String, Value>) -> Result<Self, Failure> {
        let mut config = Self { model_type: String::new(), fields, notes: Vec::new() };
        config.model_type = config.find_type()?;
        let defaults = decoders::find(&config.model_type)
            .map(|family| family.defaults)
            .or(encoders::find(&config.model_type).map(|family| family.defaults))
            .ok_or_else(|| unknown_architecture(&config.model_type))?;
        if let Some(quantization) =
            config.fields.get("quantization_config").filter(|it| !it.is_null())
        {
            let method = quantization["quant_method"].as_str().unwrap_or("another library");
            return Err(Failure::unsupported(format!(
                "its weights are quantized with {method}, which candle cannot load; use the original, or a GGUF file"
            )));
        }
        // Here null means no window, while a missing key means the default one.
        let has_no_window = config.fields.get("sliding_window") == Some(&Value::Null);
        config.fields.retain(|_, value| !value.is_null());
        config.tidy();
        config.flatten_rope();
        config.fill(defaults());
        if has_no_window && config.model_type == "mistral" {
            config.fields.remove("sliding_window");
        }
        if decoders::find(&config.model_type).is_some() {
            config.derive_heads()?;
        }
        if let Some(other) = config
            .get("hidden_act")
            .as_str()
            .filter(|name| config.model_type == "llama" && *name != "silu")
        {
            config.notes.push(format!(
                "candle's llama uses SiLU in place of its `{other:.40}`, so its output is off"
            ));
        }
        Ok(config)
    }

    fn find_type(&mut self) -> Result<String, Failure> {
        let text =
            |key| self.fields.get(key).and_then(Value::as_str).map(|it| it.trim().to_lowercase());
        // timm names its models in a key of its own.
        let name =
            text("model_type").filter(|name| name != "timm_wrapper").or(text("architecture"));
        let name = name.ok_or_else(|| {
            Failure::refusal("it has no `model_type`, so it is not a model's config")
        })?;
        Ok(match name.as_str() {
            "gemma3" => {
                if let Some(Value::Object(text)) = self.fields.remove("text_config") {
                    self.fields.extend(text);
                    self.notes
                        .push("only the text model is measured, without its vision tower".into());
                }
                "gemma3_text".into()
            }
            "resnet18" | "resnet34" | "resnet50" | "resnet101" | "resnet152" => "resnet".into(),
            _ => name,
        })
    }

    /// Takes `4096.0` for a size, and a name in any case.
    fn tidy(&mut self) {
        for value in self.fields.values_mut() {
            match (value.as_str(), value.as_f64()) {
                (Some(name), _) => *value = name.trim().to_lowercase().into(),
                (_, Some(number)) if number.fract() == 0.0 && number.abs() < MAX_SIZE as f64 => {
                    *value = (number as i64).into()
                }
                _ => {}
            }
        }
    }

    /// Version 5 moved everything about rotary positions into `rope_parameters`.
    fn flatten_rope(&mut self) {
        let mut rope = self
            .fields
            .remove("rope_parameters")
            .or(self.fields.remove("rope_scaling"))
            .unwrap_or_default();
        self.fields.remove("rope_scaling");
        self.set("rope_local_base_freq", rope["sliding_attention"]["rope_theta"].clone());
        if rope["full_attention"].is_object() {
            rope = rope["full_attention"].clone();
        }
        self.set("rope_theta", rope["rope_theta"].clone());
        self.set("partial_rotary_factor", rope["partial_rotary_factor"].clone());
        match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => {}
            Some("llama3") if self.model_type == "llama" => {
                rope["rope_type"] = json!("llama3");
                self.set("rope_scaling", rope);
            }
            Some(other) => self.notes.push(format!(
                "its `{other}` rope scaling is not applied, which changes its output but not its memory or speed"
            )),
        }
    }

    fn derive_heads(&mut self) -> Result<(), Failure> {
        let (hidden, heads) = (self.size("hidden_size")?, self.size("num_attention_heads")?);
        self.fill(json!({ "num_key_value_heads": heads, "head_dim": hidden / heads }));
        for key in [
            "vocab_size",
            "intermediate_size",
            "num_hidden_layers",
            "max_position_embeddings",
            "head_dim",
        ] {
            self.size(key)?;
        }
        if !heads.is_multiple_of(self.size("num_key_value_heads")?) {
            return Err(Failure::refusal(
                "`num_key_value_heads` does not divide `num_attention_heads`",
            ));
        }
        let layers = self.get("layer_types").as_array();
        let pattern =
            layers.and_then(|layers| layers.iter().position(|layer| layer == "full_attention"));
        self.set(
            "sliding_window_pattern",
            json!(pattern.map(|index| index + 1).or(layers.map(|all| all.len() + 1))),
        );
        // Generation never stops early, and candle's models disagree on the form of these.
        self.fields.retain(|key, _| !key.ends_with("_token_id"));
        Ok(())
    }

    /// Null changes nothing.
    pub fn set(&mut self, key: &str, value: Value) {
        if !value.is_null() {
            self.fields.insert(key.into(), value);
        }
    }

    fn fill(&mut self, defaults: Value) {
        for (key, value) in defaults.as_object().into_iter().flatten() {
            self.fields.entry(key).or_insert_with(|| value.clone());
        }
    }

    pub fn get(&self, key: &str) -> &Value {
        self.fields.get(key).unwrap_or(&Value::Null)
    }

    pub fn is(&self, key: &str) -> bool {
        self.get(key) == true
    }

    pub fn size(&self, key: &str) -> Result<usize, Failure> {
        let size = self.get(key).as_u64().filter(|size| (1..MAX_SIZE).contains(size));
        let problem = || {
            format!(
                "`{key}` is {}, and has to be a whole number from 1 to {MAX_SIZE}",
                self.get(key)
            )
        };
        size.map(|size| size as usize).ok_or_else(|| Failure::refusal(problem()))
    }

    /// As one of candle's config structs.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_path_to_error::deserialize(Value::Object(self.fields.clone())).map_err(|error| {
            Failure::unsupported(format!("candle cannot take its config: {error}"))
        })
    }

    /// The type of dense weights at a precision. `native` is the one that they were saved in.
    pub fn dtype(&self, precision: Precision) -> DType {
        match (precision, self.get("dtype").as_str().or(self.get("torch_dtype").as_str())) {
            (Precision::F16, _) | (Precision::Native, Some("float16")) => DType::F16,
            (Precision::Bf16, _) | (Precision::Native, Some("bfloat16")) => DType::BF16,
            _ => DType::F32,
        }
    }
}

pub fn unknown_architecture(name: &str) -> Failure {
    let known = decoders::FAMILIES.iter().map(|family| family.model_type);
    let known: Vec<_> =
        known.chain(encoders::FAMILIES.iter().map(|family| family.model_type)).collect();
    Failure::unsupported(format!(
        "there is no adapter for the architecture `{name}`, only for {}",
        known.join(", ")
    ))
}

/// candle's Phi-2, DistilBERT and Whisper mix f32 constants into their layers.
pub fn only_f32(what: &str, dtype: DType) -> Result<(), Failure> {
    match dtype {
        DType::F32 => Ok(()),
        _ => Err(Failure::unsupported(format!(
            "candle's {what} does not run in {}; use f32",
            dtype.as_str()
        ))),
    }
}
