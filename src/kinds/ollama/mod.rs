//! The `ollama` kind: one generation on a running server, measured as a `pretrained` one is.

mod memory;
mod out_of_memory;
mod params;
pub mod server;
mod stats;
mod workload;

use serde_json::{Map, Value};

use self::params::Params;
use self::workload::Generation;
use super::kind::{Kind, Loaded};
use crate::domain::case;
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::traits::KindTraits;
use crate::model::Context;
use crate::recorder::{Failure, Recorder};

pub struct Ollama;

impl Kind for Ollama {
    type Params = Params;
    const TRAITS: KindTraits = KindTraits::EXTERNAL;

    fn properties() -> Map<String, Value> {
        super::params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = super::params::parse(given)?;
        params.validate()?;
        Ok(params)
    }

    fn describe(_: &Params) -> Capabilities {
        let capabilities = Capabilities::inference(&[
            &[Metric::Parameters],
            &Metric::OF_A_GENERATION,
            &Metric::OF_A_PROGRAM,
        ]);
        Capabilities { is_native: true, ..capabilities }
    }

    fn load(params: &Params, cx: &Context, out: &mut Recorder) -> Loaded {
        cx.only_inference("an Ollama model")?;
        if cx.batch_size > 1 {
            return Err(Failure::unsupported(
                "Ollama takes one prompt at a time, so its batch size is 1",
            ));
        }
        Ok(Box::new(Generation::load(params, cx, out)?))
    }
}
