//! What a kind of model has to provide.

use serde_json::{Map, Value};

use crate::domain::case::Params;
use crate::domain::catalog::{Capabilities, KindTraits, ParamError};
use crate::domain::protocol::{PrepareRequest, Progress};
use crate::model::{Context, Footprint};
use crate::recorder::{Failure, Recorder};

pub trait Kind: 'static {
    type Params: 'static;
    const TRAITS: KindTraits = KindTraits::PLAIN;

    /// The JSON Schema of each param, with its default.
    fn properties() -> Map<String, Value>;
    fn parse(params: &Params) -> Result<Self::Params, ParamError>;
    fn describe(params: &Self::Params) -> Capabilities;

    /// Finds, downloads or makes what the cases need, in a process of its own. The params that it
    /// gives replace the spec's when a case is loaded.
    fn prepare(
        _params: &Self::Params,
        _errand: &PrepareRequest,
        _tell: OnProgress,
    ) -> Result<Params, Failure> {
        Ok(Params::new())
    }

    fn load(params: &Self::Params, cx: &Context, out: &mut Recorder) -> Loaded;
}

pub trait Workload {
    /// Does the unit of work that is timed. The harness synchronizes the device afterwards.
    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure>;

    /// Reports what the last step measured itself. It follows each sampled step, off the clock.
    fn sample(&mut self, _seconds: f64, _out: &mut Recorder) -> Result<(), Failure> {
        Ok(())
    }

    /// Its weights, if it has any.
    fn footprint(&self) -> Option<Footprint> {
        None
    }

    /// Reports what it has measured itself over the steps.
    fn finish(&mut self, _out: &mut Recorder) {}

    /// Judges its results, once the memory and time are taken. The virtual GPU has no results.
    fn compare(self: Box<Self>, _out: &mut Recorder) -> Result<(), Failure> {
        Ok(())
    }
}

/// Says how far a preparation has got.
pub type OnProgress<'a> = &'a mut dyn FnMut(Progress);
pub type Loaded = Result<Box<dyn Workload>, Failure>;
/// A kind with its params parsed.
pub type Loader = Box<dyn Fn(&Context, &mut Recorder) -> Loaded>;
