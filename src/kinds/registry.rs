//! The kinds that one binary holds, by name.

use serde_json::{Map, Value};

use super::kind::{Kind, Loader, OnProgress, Prepared};
use super::network::Network;
use super::user_crate;
use crate::domain::case::{Case, Definition, Params};
use crate::domain::catalog::{Capabilities, KindInfo};
use crate::domain::named_file::NamedFile;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::traits::KindTraits;
use crate::domain::used_file::UsedFile;
use crate::model::Model;
use crate::recorder::Failure;

/// A [`Kind`]'s functions, without its type.
struct Entry {
    name: &'static str,
    traits: KindTraits,
    properties: fn() -> Map<String, Value>,
    check: fn(&Params) -> Result<Capabilities, ParamError>,
    prepare: fn(&PrepareRequest, OnProgress) -> Result<Prepared, Failure>,
    named_files: fn(&Case) -> Vec<NamedFile>,
    used_files: fn(&Case) -> Vec<UsedFile>,
    loader: fn(&Params) -> Result<Loader, ParamError>,
}

impl Entry {
    fn new<K: Kind>(name: &'static str) -> Self {
        Self {
            name,
            traits: K::TRAITS,
            properties: K::properties,
            check: |params| Ok(K::describe(&K::parse(params)?)),
            prepare: |request, on_progress| {
                let params = K::parse(&request.definition.params)?;
                K::prepare(&params, request, on_progress)
            },
            named_files: |case| match K::parse(&case.definition.params) {
                Ok(params) => K::named_files(&params, case),
                Err(_) => Vec::new(),
            },
            used_files: |case| match K::parse(&case.definition.params) {
                Ok(params) => K::used_files(&params, case),
                Err(_) => Vec::new(),
            },
            loader: |params| {
                let params = K::parse(params)?;
                Ok(Box::new(move |cx, out| K::load(&params, cx, out)))
            },
        }
    }
}

/// What one binary can run: the built-in kinds, or else the models of a user's crate.
#[derive(Default)]
pub struct Registry {
    entries: Vec<Entry>,
    /// If so, the entries are the crate's models. A spec chooses one with the param `workload`,
    /// rather than with `kind`.
    is_user_crate: bool,
}

impl Registry {
    /// Adds a built-in kind.
    pub(super) fn with<K: Kind>(mut self, name: &'static str) -> Self {
        self.entries.push(Entry::new::<K>(name));
        self
    }

    /// Adds a model of a user's crate, for [`main!`](crate::main). A type with the path
    /// `models::Small` gets the name `Small`.
    pub fn with_model<M: Model>(mut self, type_path: &'static str) -> Self {
        let name = type_path.rsplit("::").next().unwrap_or(type_path).trim();
        self.entries.push(Entry::new::<Network<M>>(name));
        self.is_user_crate = true;
        self
    }

    /// What a spec needs to know about each kind.
    pub(crate) fn catalog(&self) -> Vec<KindInfo> {
        let mut catalog = Vec::new();
        for entry in &self.entries {
            catalog.push(KindInfo {
                name: entry.name,
                properties: (entry.properties)(),
                traits: entry.traits,
                check: entry.check,
            });
        }
        catalog
    }

    pub(crate) fn traits(&self, definition: &Definition) -> Result<KindTraits, Failure> {
        Ok(self.entry(definition)?.traits)
    }

    /// Calls [`Kind::prepare`] for the request's model.
    pub(crate) fn prepare(
        &self,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let entry = self.entry(&request.definition)?;
        if self.is_user_crate {
            user_crate::refuse_unknown_params(&request.definition.params, &(entry.properties)())?;
        }
        (entry.prepare)(request, on_progress)
    }

    /// Calls [`Kind::named_files`] for the case's model.
    pub(crate) fn named_files(&self, case: &Case) -> Vec<NamedFile> {
        match self.entry(&case.definition) {
            Ok(entry) => (entry.named_files)(case),
            Err(_) => Vec::new(),
        }
    }

    /// Calls [`Kind::used_files`] for the case's model.
    pub(crate) fn used_files(&self, case: &Case) -> Vec<UsedFile> {
        match self.entry(&case.definition) {
            Ok(entry) => (entry.used_files)(case),
            Err(_) => Vec::new(),
        }
    }

    /// Parses a model's params, and gives the function that loads it.
    pub(crate) fn loader(&self, definition: &Definition) -> Result<Loader, Failure> {
        let entry = self.entry(definition)?;
        Ok((entry.loader)(&definition.params)?)
    }

    fn entry(&self, definition: &Definition) -> Result<&Entry, Failure> {
        if self.is_user_crate {
            let names: Vec<_> = self.entries.iter().map(|entry| entry.name).collect();
            let index = user_crate::choose_model(&definition.params, &names)?;
            return Ok(&self.entries[index]);
        }
        let kind = &definition.kind;
        match self.entries.iter().find(|entry| entry.name == *kind) {
            Some(entry) => Ok(entry),
            None => Err(Failure::unsupported(format!("this worker has no kind `{kind}`"))),
        }
    }
}
