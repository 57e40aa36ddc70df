//! The kinds that one binary holds, by name.

use serde_json::{Map, Value};

use super::kind::{Kind, Loader, OnProgress, Prepared};
use super::network::Network;
use super::user_crate;
use crate::domain::case::{Definition, Params};
use crate::domain::catalog::{Capabilities, KindInfo};
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::traits::KindTraits;
use crate::model::Model;
use crate::recorder::Failure;

struct Entry {
    name: &'static str,
    traits: KindTraits,
    properties: fn() -> Map<String, Value>,
    check: fn(&Params) -> Result<Capabilities, ParamError>,
    prepare: fn(&PrepareRequest, OnProgress) -> Result<Prepared, Failure>,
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
            traits: K::TRAITS,
            properties: K::properties,
            check: |params| Ok(K::describe(&K::parse(params)?)),
            prepare: |request, on_progress| {
                K::prepare(&K::parse(&request.definition.params)?, request, on_progress)
            },
            loader: |params| {
                let params = K::parse(params)?;
                Ok(Box::new(move |cx, out| K::load(&params, cx, out)))
            },
        });
        self
    }

    /// Of a type's path, only the last part is the name.
    pub fn with_model<M: Model>(self, name: &'static str) -> Self {
        self.with::<Network<M>>(name.rsplit("::").next().unwrap_or(name).trim())
    }

    pub(crate) fn catalog(&self) -> Vec<KindInfo> {
        let info = |entry: &Entry| KindInfo {
            name: entry.name,
            properties: (entry.properties)(),
            traits: entry.traits,
            check: entry.check,
        };
        self.entries.iter().map(info).collect()
    }

    fn entry(&self, definition: &Definition) -> Result<&Entry, Failure> {
        match self.entries.iter().find(|entry| entry.name == definition.kind) {
            Some(entry) => Ok(entry),
            None if definition.kind == user_crate::KIND => {
                let names: Vec<_> = self.entries.iter().map(|entry| entry.name).collect();
                Ok(&self.entries[user_crate::choose(&definition.params, &names)?])
            }
            None => {
                Err(Failure::unsupported(format!("this worker has no kind `{}`", definition.kind)))
            }
        }
    }

    pub(crate) fn traits(&self, definition: &Definition) -> Result<KindTraits, Failure> {
        Ok(self.entry(definition)?.traits)
    }

    pub(crate) fn prepare(
        &self,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let entry = self.entry(&request.definition)?;
        if entry.name != request.definition.kind {
            user_crate::check_names(&request.definition.params, &(entry.properties)())?;
        }
        (entry.prepare)(request, on_progress)
    }

    pub(crate) fn loader(&self, definition: &Definition) -> Result<Loader, Failure> {
        Ok((self.entry(definition)?.loader)(&definition.params)?)
    }
}
