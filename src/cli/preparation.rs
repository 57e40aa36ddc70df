//! Gets every model of a run ready, before anything is stored: downloads, builds and checks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Failure;
use super::progress::Meanwhile;
use crate::builder::Cache;
use crate::domain::case::Case;
use crate::domain::catalog::{KindInfo, Prepared};
use crate::domain::protocol::Errand;
use crate::domain::record::Outcome;
use crate::domain::run::{Run, by_definition};
use crate::executor::{self, Fleet, Launcher, Setup};
use crate::workloads::Registry;

/// For each case of a run, by position.
pub type Setups = Vec<Arc<Setup>>;

pub struct Preparation<'a> {
    pub fleet: &'a Fleet,
    /// What the spec's paths are relative to, in the order in which they are tried.
    pub folders: Vec<PathBuf>,
    pub quiet: bool,
}

impl Preparation<'_> {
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

    fn predicts(&self) -> bool {
        self.fleet.lanes[0].launcher.predicts
    }

    /// What cases with one setup have in common; absent for a case that needs none.
    fn key(&self, kind: &KindInfo, case: &Case) -> Option<String> {
        let params = &case.definition.params;
        let values: Vec<_> = match kind.nature.preparation {
            _ if !self.fleet.has(case.device) => return None,
            _ if kind.nature.is_outside && self.predicts() => Vec::new(),
            Prepared::Never => return None,
            Prepared::Per(keys) => {
                params.iter().filter(|(key, _)| keys.contains(&key.as_str())).collect()
            }
            Prepared::PerDefinition => params.iter().collect(),
        };
        serde_json::to_string(&(kind.name, case.device, values)).ok()
    }

    fn prepare(&self, kind: &KindInfo, case: &Case) -> Result<Setup, Failure> {
        if kind.nature.is_outside && self.predicts() {
            let reason = "another program does its work, so there is no allocation to count".into();
            return Ok(Setup { failure: Some((Outcome::Unsupported, reason)), ..Setup::default() });
        }
        let errand = Errand {
            definition: (*case.definition).clone(),
            folders: self.folders.clone(),
            cache: Cache::locate().ok().map(|cache| cache.path("")),
            predicts: self.predicts(),
        };
        let meanwhile = Meanwhile::new(self.quiet);
        executor::prepare(&Launcher::parent(), errand, &|headway| meanwhile.show(headway))?
            .map_err(|problem| Failure::new(format!("model `{}`: {problem}", case.model())))
    }
}
