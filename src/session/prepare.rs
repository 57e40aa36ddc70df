//! Gets every model ready before anything is stored: downloads, builds and checks.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::backend::Backend;
use super::builds::{Builds, CrateBuild};
use super::digest::code_digest;
use super::event::{Event, OnEvent};
use super::options::Options;
use super::shard_digests::SpecCode;
use super::shared_code;
use super::side::{Side, Sides};
use crate::builder::user_crate::Crate;
use crate::builder::{BuildObserver, Cache, Flavour, Toolkit};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::protocol::PrepareRequest;
use crate::domain::run::by_definition;
use crate::domain::traits::Preparation;
use crate::error::{CommandError, Result};
use crate::executor::{self, Launcher, PrepareError, Setup};
use crate::kinds;
use crate::kinds::user_crate::CrateParams;

/// Fills in each side's setups, and the digest of its code.
pub fn prepare_sides(
    sides: &mut Sides<Side>,
    backend: &Backend,
    options: &Options,
    on_event: OnEvent,
) -> Result<()> {
    let new = &mut sides.new;
    new.setups = Preparer::new(new, backend, options, on_event).prepare_cases()?;
    new.run.info.code = Some(code_digest(new));
    if let Some(base) = &mut sides.base {
        base.setups = Preparer::new(base, backend, options, on_event).prepare_cases()?;
        // A commit cannot change, and the new side's digest covers this program.
        if base.spec.commit.is_none() {
            base.run.info.code = Some(code_digest(base));
        }
    }
    if options.needs_committed_code {
        sides.iter().try_for_each(shared_code::check_all_is_committed)?;
    }
    Ok(())
}

/// Finds the code of a shard's whole spec, as far as that needs no download or build.
pub fn find_spec_code(
    side: &Side,
    backend: &Backend,
    options: &Options,
    on_event: OnEvent,
) -> Result<SpecCode> {
    let plan = side.spec.file.spec.plan(backend.device(), &options.filters)?;
    let own_models: HashSet<_> = side.run.entries.iter().map(|entry| entry.case.model()).collect();
    let mut preparer = Preparer::new(side, backend, options, on_event);
    let mut code = SpecCode::default();
    for cases in plan.cases.chunk_by(|a, b| a.model() == b.model()) {
        let case = &cases[0];
        let traits = kinds::traits(&case.definition.kind);
        if traits.is_user_crate {
            if let Ok(params) = CrateParams::of(&case.definition.params)
                && let Ok(folder) = find_crate(case, &params.path, &preparer.request(case))
            {
                code.crate_folders.push(folder);
            }
        } else if traits.is_external
            && !own_models.contains(case.model())
            && preparer.setup_key(case).is_some()
        {
            // This machine need not have the programs of another shard.
            if let Ok(setup) = preparer.prepare(case) {
                let scripts = setup.named_files(case).into_iter().filter(|file| file.is_code);
                code.scripts_of_other_shards.extend(scripts.map(|file| file.path));
            }
        }
    }
    Ok(code)
}

/// Prepares the models of one side.
struct Preparer<'a> {
    side: &'a Side<'a>,
    backend: &'a Backend,
    launcher: Launcher,
    shows_cargo_output: bool,
    on_event: OnEvent<'a>,
    builds: Builds,
    needs_committed_code: bool,
}

impl<'a> Preparer<'a> {
    fn new(side: &'a Side, backend: &'a Backend, options: &Options, on_event: OnEvent<'a>) -> Self {
        Self {
            side,
            backend,
            launcher: backend.launcher(),
            shows_cargo_output: options.shows_cargo_output,
            on_event,
            builds: options.builds.clone(),
            needs_committed_code: options.needs_committed_code,
        }
    }

    /// Gives a setup for each case, by position.
    fn prepare_cases(mut self) -> Result<Vec<Arc<Setup>>> {
        let empty_setup = Arc::new(Setup::default());
        let mut prepared: HashMap<String, Arc<Setup>> = HashMap::new();
        let mut setups = Vec::new();
        for entries in by_definition(&self.side.run.entries) {
            let case = &self.with_values(&entries[0].case);
            let setup = match self.setup_key(case) {
                None => &empty_setup,
                Some(key) => {
                    if !prepared.contains_key(&key) {
                        prepared.insert(key.clone(), Arc::new(self.prepare(case)?));
                    }
                    &prepared[&key]
                }
            };
            setups.extend(std::iter::repeat_n(setup.clone(), entries.len()));
        }
        Ok(setups)
    }

    /// A `largest` search is prepared as its first probe.
    fn with_values(&self, case: &Case) -> Case {
        let model = self.side.run.experiment.model(case.model());
        match (case.definition.searched_param(), model.and_then(|model| model.largest.as_ref())) {
            (Some(param), Some(search)) => case.with_param(param, search.step),
            _ => case.clone(),
        }
    }

    /// Cases with the same key share a setup. A case that needs no preparation has no key.
    fn setup_key(&self, case: &Case) -> Option<String> {
        if !self.backend.may_have(case.device) {
            return None;
        }
        let kind = &case.definition.kind;
        let mut params: Vec<_> = case.definition.params.iter().collect();
        if self.reason_not_to_predict(case).is_some() {
            params.clear();
        } else {
            match kinds::traits(kind).preparation {
                Preparation::Never => return None,
                Preparation::Per(names) => retain_with_placeholders(&mut params, names),
                Preparation::PerDefinition => {}
            }
        }
        Some(json!([kind, case.device, params]).to_string())
    }

    /// Present if this run is a prediction, and the case's model cannot be predicted.
    fn reason_not_to_predict(&self, case: &Case) -> Option<&'static str> {
        if !self.launcher.count_only {
            return None;
        }
        let model = self.side.run.experiment.model(case.model());
        if model.is_some_and(|model| model.asks_for_prediction) {
            return None;
        }
        kinds::traits(&case.definition.kind).unpredictable
    }

    fn prepare(&mut self, case: &Case) -> Result<Setup> {
        if let Some(reason) = self.reason_not_to_predict(case) {
            return Ok(Setup::unsupported(reason));
        }
        let request = self.request(case);
        if kinds::traits(&case.definition.kind).is_user_crate {
            return self.prepare_crate(case, request);
        }
        let result = executor::prepare(&Launcher::for_preparing(), request, &mut |progress| {
            (self.on_event)(Event::Preparing(progress))
        });
        (self.on_event)(Event::PreparationEnded);
        result.map_err(|error| preparation_error(case, error))
    }

    fn request(&self, case: &Case) -> PrepareRequest {
        PrepareRequest {
            definition: (*case.definition).clone(),
            folders: self.side.spec.folders(),
            cache: Cache::locate().ok().map(|cache| cache.path("")),
            count_only: self.launcher.count_only,
        }
    }

    /// Builds a user's crate, and has its binary check the params.
    fn prepare_crate(&mut self, case: &Case, request: PrepareRequest) -> Result<Setup> {
        let params =
            CrateParams::of(&case.definition.params).map_err(|error| model_error(case, error))?;
        let folder = find_crate(case, &params.path, &request)?;
        let commit = self.side.spec.commit.as_ref();
        let in_commit = commit.and_then(|commit| folder.strip_prefix(&commit.tree).ok());
        if self.needs_committed_code && in_commit.is_none() {
            return Err(model_error(case, format!("the commit has no crate in `{}`", params.path)));
        }
        let build = CrateBuild {
            commit: in_commit.and(commit).map(|commit| commit.id.clone()),
            folder: in_commit.unwrap_or(&folder).into(),
            bin: params.bin,
            features: params.features,
            device: case.device,
        };
        let program = Some(self.build_once(build, &folder)?);
        let crate_folder = Some(folder);

        // The host that submits to a cluster may lack the driver, which this binary needs to start.
        if case.device == DeviceKind::Cuda && matches!(self.backend, Backend::Slurm { .. }) {
            return Ok(Setup { program, crate_folder, ..Setup::default() });
        }
        let launcher = self.launcher.with_program(program.as_deref());
        let setup = executor::prepare(&launcher, request, &mut |_| {})
            .map_err(|error| preparation_error(case, error))?;
        if let Some(failure) = &setup.failure {
            let problem = format!(
                "its binary does not answer as a worker ({}); it needs `runner::main!(YourModel);`",
                failure.reason
            );
            return Err(model_error(case, problem));
        }
        Ok(Setup { program, crate_folder, ..setup })
    }

    fn build_once(&mut self, build: CrateBuild, folder: &Path) -> Result<PathBuf> {
        if let Some(binary) = self.builds.borrow().get(&build) {
            return Ok(binary.clone());
        }
        let cache = Cache::locate()?;
        let toolkit;
        let flavour = match build.device {
            DeviceKind::Cpu => Flavour::Cpu,
            DeviceKind::Cuda => Flavour::Cuda,
            DeviceKind::Virtual => {
                toolkit = Toolkit::prepare(&cache)?;
                Flavour::Virtual(&toolkit)
            }
        };
        let observer = BuildObserver {
            on_event: &mut |event| (self.on_event)(Event::Build(event)),
            shows_cargo_output: self.shows_cargo_output,
        };
        let source = Crate { folder, bin: build.bin.as_deref(), features: &build.features };
        let binary = source.build(&cache, flavour, observer)?;
        self.builds.borrow_mut().insert(build, binary.clone());
        Ok(binary)
    }
}

/// Keeps the params of these names, and those that fill a placeholder in one of them.
fn retain_with_placeholders(params: &mut Vec<(&String, &Value)>, names: &[&str]) {
    let named = params.iter().filter(|(name, _)| names.contains(&name.as_str()));
    let text: String = named.map(|(_, value)| value.to_string()).collect();
    params.retain(|(name, _)| {
        names.contains(&name.as_str()) || text.contains(&format!("{{{name}}}"))
    });
}

/// The folder of the crate that the param `path` names.
fn find_crate(case: &Case, path: &str, request: &PrepareRequest) -> Result<PathBuf> {
    let relative = format!("{}/Cargo.toml", path.trim_end_matches("/Cargo.toml"));
    let Some(manifest) = request.find(&relative) else {
        let problem =
            format!("there is no Cargo.toml in `{path}`; `runner init --crate` writes one");
        return Err(model_error(case, problem));
    };
    manifest.with_file_name("").canonicalize().map_err(|error| model_error(case, error))
}

fn model_error(case: &Case, problem: impl Display) -> CommandError {
    CommandError::new(format!("model `{}`: {problem}", case.model()))
}

fn preparation_error(case: &Case, error: PrepareError) -> CommandError {
    match error {
        PrepareError::Refused(problem) => model_error(case, problem),
        PrepareError::Halt(halt) => halt.into(),
    }
}
