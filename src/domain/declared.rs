//! The metrics that a user's own model declares.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metric::{Better, Gauge, Measurement, Metric};
use super::named::{Named, named_enum};
use super::param_error::ParamError;
use super::source::Source;
use super::units::Unit;

/// The param that holds them, which a spec writes beside `params`.
pub const KEY: &str = "metrics";

named_enum! {
    /// Which of the values that one execution reports count.
    Take as "choice of values" {
        All = "all",
        Last = "last",
    }
}

pub type Declarations = BTreeMap<String, Declared>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    /// The unit that the model reports in, such as "ms", "MiB", "/s" or "%"; empty for a bare number.
    unit: String,
    better: Better,
    pub take: Take,
}

impl Default for Declared {
    fn default() -> Self {
        Self { unit: String::new(), better: Better::Lower, take: Take::All }
    }
}

impl Declared {
    /// The unit that it is stored in.
    pub fn unit(&self) -> Unit {
        Unit::of_suffix(&self.unit).0
    }

    pub fn measured(&self, name: &str, reported: f64, source: Source) -> Measurement {
        let (unit, scale) = Unit::of_suffix(&self.unit);
        let gauge = Gauge { metric: name.into(), unit, better: self.better, source };
        Measurement::exact(gauge, Unit::scaled(reported, scale))
    }
}

pub fn check(declarations: &Declarations) -> Result<(), ParamError> {
    for name in declarations.keys() {
        if Metric::parse(name).is_some() {
            let message = format!("`{name}` is a built-in metric; give yours another name");
            return Err(ParamError::new(KEY, message));
        } else if name.is_empty()
            || !name.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
        {
            return Err(ParamError::new(
                KEY,
                format!("`{name}` is not one word, such as `step_time`"),
            ));
        }
    }
    Ok(())
}
