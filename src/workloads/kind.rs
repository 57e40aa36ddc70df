//! What a kind of model has to provide, and the registry that finds one by name.

use candle_core::Device;
use serde_json::{Map, Value};

use super::weights::{Footprint, Stash};
use crate::domain::case::{Definition, Mode, Params, Precision};
use crate::domain::catalog::{Abilities, KindInfo, ParamError};
use crate::worker::{Failure, Recorder};

/// The case that a workload is loaded for.
#[derive(Clone)]
pub struct Context {
    pub device: Device,
    pub precision: Precision,
    pub mode: Mode,
    pub batch_size: usize,
    /// Whether tensors only have to take their room, as in a prediction.
    pub blank: bool,
    /// Where converted weights stay on the host, for a model that will be loaded again.
    pub stash: Option<Stash>,
}

impl Context {
    pub fn new(device: &Device, precision: Precision, mode: Mode, batch_size: usize) -> Self {
        Self { device: device.clone(), precision, mode, batch_size, blank: false, stash: None }
    }
}

pub trait Kind: 'static {
    type Params: 'static;
    /// See [`KindInfo::has_members`].
    const HAS_MEMBERS: bool = false;

    /// The JSON Schema of each param, with its default.
    fn properties() -> Map<String, Value>;
    fn parse(params: &Params) -> Result<Self::Params, ParamError>;
    fn describe(params: &Self::Params) -> Abilities;
    fn load(params: &Self::Params, cx: &Context, out: &mut Recorder) -> Loaded;
}

pub trait Workload {
    /// Does the unit of work that is timed. The harness synchronizes the device afterwards.
    fn step(&mut self, out: &mut Recorder) -> candle_core::Result<()>;

    /// Its weights, if it has any.
    fn footprint(&self) -> Option<Footprint> {
        None
    }

    /// Reports what it has measured itself over the steps.
    fn finish(&self, _out: &mut Recorder) {}

    /// Judges its results, once the memory and time are taken. The virtual GPU has no results.
    fn compare(self: Box<Self>, _out: &mut Recorder) -> candle_core::Result<()> {
        Ok(())
    }
}

pub type Loaded = Result<Box<dyn Workload>, Failure>;
/// A kind with its params parsed.
pub type Loader = Box<dyn Fn(&Context, &mut Recorder) -> Loaded>;

struct Entry {
    name: &'static str,
    has_members: bool,
    properties: fn() -> Map<String, Value>,
    check: fn(&Params) -> Result<Abilities, ParamError>,
    loader: fn(&Params) -> Result<Loader, ParamError>,
}

#[derive(Default)]
pub struct Registry {
    entries: Vec<Entry>,
}

impl Registry {
    pub(super) fn with<K: Kind>(mut self, name: &'static str) -> Self {
        self.entries.push(Entry {
            name,
            has_members: K::HAS_MEMBERS,
            properties: K::properties,
            check: |params| Ok(K::describe(&K::parse(params)?)),
            loader: |params| {
                let params = K::parse(params)?;
                Ok(Box::new(move |cx, out| K::load(&params, cx, out)))
            },
        });
        self
    }

    pub(crate) fn catalog(&self) -> Vec<KindInfo> {
        let info = |entry: &Entry| KindInfo {
            name: entry.name,
            properties: (entry.properties)(),
            has_members: entry.has_members,
            check: entry.check,
        };
        self.entries.iter().map(info).collect()
    }

    pub(crate) fn loader(&self, definition: &Definition) -> Result<Loader, Failure> {
        let entry = self.entries.iter().find(|entry| entry.name == definition.kind);
        let missing =
            || Failure::unsupported(format!("this worker has no kind `{}`", definition.kind));
        Ok((entry.ok_or_else(missing)?.loader)(&definition.params)?)
    }
}
