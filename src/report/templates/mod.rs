//! Renders the MiniJinja templates of reports and diffs: the built-in ones, or a user's.

mod environment;
mod error;
mod loader;

use std::path::{Path, PathBuf};

use minijinja::value::{Serde, merge_maps};
use minijinja::{Environment, Value};
use serde::Serialize;

pub use self::error::TemplateError;
use self::loader::Loader;

pub struct Templates {
    environment: Environment<'static>,
    loader: Loader,
}

impl Templates {
    /// The files in `user_folder` replace the built-in templates of the same name.
    pub fn new(user_folder: Option<&Path>) -> Result<Self, TemplateError> {
        let loader = Loader::new(user_folder);
        if let Some(folder) = user_folder
            && !loader.replaces_any_template()
        {
            return Err(TemplateError::useless_folder(folder));
        }
        Ok(Self { environment: environment::new(loader.clone()), loader })
    }

    pub fn are_built_in(&self) -> bool {
        !self.loader.replaces_any_template()
    }

    /// The user's templates, and the other files that those have included so far.
    pub fn user_files(&self) -> Vec<PathBuf> {
        self.loader.user_files()
    }

    pub fn render(&self, name: &str, context: &impl Serialize) -> Result<String, TemplateError> {
        self.render_with(name, context, Value::UNDEFINED)
    }

    /// Like [`Self::render`], with a map of further variables beside those of `context`.
    pub fn render_with(
        &self,
        name: &str,
        context: &impl Serialize,
        extra_variables: Value,
    ) -> Result<String, TemplateError> {
        let context = merge_maps([Value::from(Serde(context)), extra_variables]);
        let explain = |error| TemplateError::in_template(&error, &self.loader);
        let template = self.environment.get_template(name).map_err(explain)?;
        template.render(context).map_err(explain)
    }
}
