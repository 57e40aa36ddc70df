//! What a kind of model has to provide.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::domain::case::Params;
use crate::domain::catalog::Capabilities;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::{PrepareRequest, Progress};
use crate::domain::traits::KindTraits;
use crate::model::{Context, Footprint};
use crate::recorder::{Failure, Recorder};

/// What preparing a model leaves for its cases.
#[derive(Default)]
pub struct Prepared {
    /// These replace the spec's params when a case is loaded.
    pub params: Params,
    /// Every file that the cases read. `--resume` refuses to go on once one of them has changed.
    pub input_files: Vec<PathBuf>,
}

pub trait Kind: 'static {
    type Params: 'static;
    const TRAITS: KindTraits = KindTraits::PLAIN;

    /// The JSON Schema of each param, with its default.
    fn properties() -> Map<String, Value>;
    fn parse(params: &Params) -> Result<Self::Params, ParamError>;
    fn describe(params: &Self::Params) -> Capabilities;

    /// Finds, downloads or makes what the cases need, in a process of its own.
    fn prepare(
        _params: &Self::Params,
        _errand: &PrepareRequest,
        _tell: OnProgress,
    ) -> Result<Prepared, Failure> {
        Ok(Prepared::default())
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
