//! Gets every model of a run ready, before anything is stored: downloads, builds and checks.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::progress::Meanwhile;
use super::{Failure, output};
use crate::builder::user_crate::Crate;
use crate::builder::{Cache, Flavour, Toolkit};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::catalog::KindInfo;
use crate::domain::protocol::PrepareRequest;
use crate::domain::record::Outcome;
use crate::domain::run::{Run, by_definition};
use crate::domain::traits::Preparation;
use crate::executor::{self, Fleet, Launcher, Setup};
use crate::kinds::Registry;
use crate::kinds::user_crate::CrateParams;

/// For each case of a run, by position.
pub type Setups = Vec<Arc<Setup>>;

pub struct Preparer<'a> {
    pub fleet: &'a Fleet,
    /// What the spec's paths are relative to, in the order in which they are tried.
    pub folders: Vec<PathBuf>,
    pub is_for_a_cluster: bool,
    pub quiet: bool,
    /// The binaries that have been built, so that no crate is built twice.
    pub built: RefCell<HashMap<String, PathBuf>>,
}

impl Preparer<'_> {
    pub fn of(&self, run: &Run) -> Result<Setups, Failure> {
        let (catalog, mut done) = (Registry::built_in().catalog(), HashMap::new());
        let (plain, mut setups) = (Arc::<Setup>::default(), Vec::with_capacity(run.entries.len()));
        for group in by_definition(&run.entries) {
            let case = &group[0].case;
            let kind = catalog.iter().find(|kind| kind.name == case.definition.kind);
            let setup = match kind.and_then(|kind| Some((kind, self.key(kind, case)?))) {
                None => plain.clone(),
                Some((kind, key)) => match done.get(&key) {
                    Some(setup) => Arc::clone(setup),
                    None => done.entry(key).or_insert(Arc::new(self.prepare(kind, case)?)).clone(),
                },
            };
            setups.extend(std::iter::repeat_n(setup, group.len()));
        }
        Ok(setups)
    }

    fn count_only(&self) -> bool {
        self.fleet.lanes[0].launcher.count_only
    }

    /// What cases with one setup have in common; absent for a case that needs none.
    fn key(&self, kind: &KindInfo, case: &Case) -> Option<String> {
        let params = &case.definition.params;
        let values: Vec<_> = match kind.traits.preparation {
            _ if !self.fleet.has(case.device) => return None,
            _ if kind.traits.unpredictable.is_some() && self.count_only() => Vec::new(),
            Preparation::Never => return None,
            Preparation::Per(keys) => {
                params.iter().filter(|(key, _)| keys.contains(&key.as_str())).collect()
            }
            Preparation::PerDefinition => params.iter().collect(),
        };
        serde_json::to_string(&(kind.name, case.device, values)).ok()
    }

    fn prepare(&self, kind: &KindInfo, case: &Case) -> Result<Setup, Failure> {
        if let Some(reason) = kind.traits.unpredictable.filter(|_| self.count_only()) {
            return Ok(Setup {
                failure: Some((Outcome::Unsupported, reason.into())),
                ..Setup::default()
            });
        }
        let request = PrepareRequest {
            definition: (*case.definition).clone(),
            folders: self.folders.clone(),
            cache: Cache::locate().ok().map(|cache| cache.path("")),
            count_only: self.count_only(),
        };
        if kind.traits.is_user_crate {
            return self.prepare_crate(case, request);
        }
        let meanwhile = Meanwhile::new(self.quiet);
        executor::prepare(&Launcher::parent(), request, &|progress| meanwhile.show(progress))?
            .map_err(|problem| Failure::new(format!("model `{}`: {problem}", case.model())))
    }

    fn prepare_crate(&self, case: &Case, request: PrepareRequest) -> Result<Setup, Failure> {
        let blame = |problem: String| Failure::new(format!("model `{}`: {problem}", case.model()));
        let own =
            CrateParams::of(&case.definition.params).map_err(|error| blame(error.to_string()))?;
        let manifest =
            request.find(&format!("{}/Cargo.toml", own.path.trim_end_matches("/Cargo.toml")));
        let manifest = manifest.ok_or_else(|| {
            blame(format!(
                "there is no Cargo.toml in `{}`; `runner init --crate` writes one",
                own.path
            ))
        })?;
        let folder =
            manifest.with_file_name("").canonicalize().map_err(|error| blame(error.to_string()))?;
        if self.folders.len() > 1 && !manifest.starts_with(&self.folders[0]) {
            output::say(&format!(
                "warning: the other commit lacks `{}`, so both sides measure the working tree's crate",
                own.path
            ));
        }
        let key = format!("{:?}", (&folder, &own.bin, &own.features, case.device));
        if !self.built.borrow().contains_key(&key) {
            let cache = Cache::locate()?;
            let toolkit = (case.device == DeviceKind::Virtual)
                .then(|| Toolkit::prepare(&cache))
                .transpose()?;
            let real = if case.device == DeviceKind::Cpu { Flavour::Cpu } else { Flavour::Cuda };
            let source =
                Crate { folder: &folder, bin: own.bin.as_deref(), features: &own.features };
            let program = source.build(
                &cache,
                toolkit.as_ref().map_or(real, Flavour::Virtual),
                crate::builder::BuildObserver {
                    on_event: &mut |event| {
                        if !self.quiet {
                            output::say(&super::progress::describe_build(event))
                        }
                    },
                    shows_cargo_output: !self.quiet,
                },
            )?;
            self.built.borrow_mut().insert(key.clone(), program);
        }
        let program = Some(self.built.borrow()[&key].clone());
        // The host that submits to a cluster may lack the driver, without which this binary cannot start.
        if case.device == DeviceKind::Cuda && self.is_for_a_cluster {
            return Ok(Setup { program, ..Setup::default() });
        }
        let launcher = self.fleet.lanes[0].launcher.running(program.as_deref());
        match executor::prepare(&launcher, request, &|_| {})?.map_err(blame)? {
            Setup { failure: Some((_, reason)), .. } => Err(blame(format!(
                "its binary does not answer as a worker ({reason}); it needs `runner::main!(YourModel);`"
            ))),
            setup => Ok(Setup { program, ..setup }),
        }
    }
}
