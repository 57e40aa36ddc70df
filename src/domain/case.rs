//! A case: one model, in one precision and mode, at one batch size.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::named::named_enum;

pub const MAX_BATCH_SIZE: u64 = 1 << 32;

/// Stands for the value of the param that a `largest` search varies.
const SEARCHED: &str = "(largest)";

/// A model's settings by name, such as `hidden = [64, 64]`. Its kind says which there are.
pub type Params = BTreeMap<String, Value>;

named_enum! {
    Precision as "precision" {
        F32 = "f32" | "fp32" | "float32",
        F16 = "f16" | "fp16" | "float16",
        Bf16 = "bf16" | "bfloat16",
        Int8 = "int8" | "q8_0",
        Int4 = "int4" | "q4_0",
        /// `int8`, with its dequantized weights kept beside it.
        Int8Cached = "int8-cached" | "int8_cached",
        Q4_1 = "q4_1",
        Q5_0 = "q5_0",
        Q5_1 = "q5_1",
        Q2K = "q2_k",
        Q3K = "q3_k",
        Q4K = "q4_k",
        Q5K = "q5_k",
        Q6K = "q6_k",
        /// The format that the model comes in. In an ensemble, each member has its own precision.
        Native = "native",
    }
}

named_enum! {
    Mode as "mode" {
        Inference = "inference" | "infer",
        Training = "training" | "train",
    }
}

named_enum! {
    DeviceKind as "device" {
        Cpu = "cpu",
        Cuda = "cuda",
        /// The virtual GPU, which only counts allocations. Its figures are predictions.
        Virtual = "virtual",
    }
}

impl DeviceKind {
    /// Whether a spec that names this device also means `actual`. `cuda` covers the virtual GPU.
    pub fn covers(self, actual: Self) -> bool {
        self == actual || (self == Self::Cuda && actual == Self::Virtual)
    }
}

/// A model at one point of its sweep: with one value for each param that the spec varies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub model: String,
    pub kind: String,
    /// Every param, with the kind's defaults filled in.
    pub params: Params,
    /// The params that the sweep sets, in alphabetical order.
    pub swept: Vec<String>,
}

impl Definition {
    /// The name and value of each param that the sweep sets.
    pub fn swept_params(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.swept.iter().filter_map(|key| Some((key.as_str(), self.params.get(key)?)))
    }

    /// The same point, for a search over `param`.
    pub fn searching(&self, param: &str) -> Self {
        let mut search = self.clone();
        search.params.insert(param.into(), SEARCHED.into());
        search.swept.push(param.into());
        search.swept.sort();
        search.swept.dedup();
        search
    }

    /// The param that it varies, if it is that of a `largest` search.
    pub fn searched_param(&self) -> Option<&str> {
        self.swept_params().find(|&(_, value)| value == SEARCHED).map(|(param, _)| param)
    }

    /// The swept params as `key=value` words; empty without a sweep.
    pub fn variant(&self) -> String {
        let mut words = Vec::new();
        for (key, value) in self.swept_params() {
            words.push(format!("{key}={}", show(value)));
        }
        words.join(" ")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    #[serde(flatten)]
    pub definition: Arc<Definition>,
    pub precision: Precision,
    pub mode: Mode,
    /// Absent for a search over batch sizes.
    pub batch_size: Option<u64>,
    pub device: DeviceKind,
}

/// A model within an ensemble.
#[derive(Serialize, Deserialize)]
pub struct Member {
    #[serde(flatten)]
    pub definition: Arc<Definition>,
    pub precision: Precision,
    pub batch_size: u64,
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} batch {}", self.definition.model, self.precision, self.batch_size)
    }
}

/// What identifies a case across runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CaseKey<'a> {
    pub model: &'a str,
    pub precision: Precision,
    pub mode: Mode,
    pub batch_size: Option<u64>,
    /// See [`Definition::variant`].
    pub variant: String,
}

impl Case {
    pub fn model(&self) -> &str {
        &self.definition.model
    }

    /// Whether it searches for the largest batch, or the largest value of a param.
    pub fn is_search(&self) -> bool {
        self.batch_size.is_none() || self.definition.searched_param().is_some()
    }

    pub fn with_param(&self, param: &str, value: impl Into<Value>) -> Self {
        let mut definition = Definition::clone(&self.definition);
        definition.params.insert(param.into(), value.into());
        Self { definition: Arc::new(definition), ..self.clone() }
    }

    pub fn key(&self) -> CaseKey<'_> {
        CaseKey {
            model: self.model(),
            precision: self.precision,
            mode: self.mode,
            batch_size: self.batch_size,
            variant: self.definition.variant(),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.model(), self.precision, self.mode)?;
        match self.batch_size {
            Some(size) => write!(f, " batch {size}")?,
            None => write!(f, " batch search")?,
        }
        if !self.definition.swept.is_empty() {
            write!(f, " {}", self.definition.variant())?;
        }
        Ok(())
    }
}

/// A value as people would type it: JSON, but text without quotes.
///
/// For a param that may list an ensemble's members, use `KindTraits::show_param`.
pub fn show(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Equality in which `1` and `1.0` are the same number.
pub fn same_value(left: &Value, right: &Value) -> bool {
    if left == right {
        return true;
    }
    // Two large integers can round to the same float, so only a mixed pair is compared as floats.
    let only_one_is_float = left.is_f64() != right.is_f64();
    only_one_is_float && left.as_f64() == right.as_f64()
}

/// The value with `1.0` written as `1`, so that a hash map finds what [`same_value`] would.
pub fn canonical(value: &Value) -> Value {
    if let Some(number) = value.as_f64() {
        let integer = Value::from(number as i64);
        if same_value(&integer, value) {
            return integer;
        }
    }
    value.clone()
}
