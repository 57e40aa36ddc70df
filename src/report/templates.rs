//! The templates, ours or a user's, and how values are written into them.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, merge_maps};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde::Serialize;

use super::escape;
use crate::domain::units::Unit;

macro_rules! embed {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../templates/", $name)))),+] };
}

const BUILT_IN: &[(&str, &str)] = embed![
    "report.md",
    "summary.md",
    "diff.md",
    "parts.md",
    "report.html",
    "diff.html",
    "page.html",
    "parts.html",
    "charts.html",
    "style.css",
    "tables.js",
];
/// Before a name, this means our template even where the user has one, so that theirs can extend it.
const OURS: &str = "builtin/";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

pub struct Templates {
    environment: Environment<'static>,
    folder: Option<PathBuf>,
}

/// The user's file for a template's name. Editors know Jinja by its ending, so one may be added.
fn own_file(folder: Option<&Path>, name: &str) -> Option<PathBuf> {
    let folder = folder.filter(|_| !name.starts_with(OURS))?;
    ["", ".j2", ".jinja"]
        .into_iter()
        .map(|ending| folder.join(format!("{name}{ending}")))
        .find(|path| path.is_file())
}

fn load(folder: Option<&Path>, name: &str) -> Result<Option<String>, Error> {
    let Some(path) = own_file(folder, name) else {
        let name = name.strip_prefix(OURS).unwrap_or(name);
        return Ok(BUILT_IN
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, text)| (*text).into()));
    };
    let unreadable = |error: io::Error| {
        Error::new(ErrorKind::InvalidOperation, format!("cannot read {}: {error}", path.display()))
    };
    Ok(Some(fs::read_to_string(&path).map_err(unreadable)?.trim_start_matches('\u{feff}').into()))
}

impl Templates {
    /// The files in `folder` replace ours of the same name.
    pub fn new(folder: Option<&Path>) -> Result<Self, TemplateError> {
        if let Some(folder) = folder.filter(|&folder| {
            BUILT_IN.iter().all(|(name, _)| own_file(Some(folder), name).is_none())
        }) {
            let problem = if folder.is_dir() { "replaces no template" } else { "is not a folder" };
            let names: Vec<_> = BUILT_IN.iter().map(|(name, _)| *name).collect();
            return Err(TemplateError(format!(
                "{} {problem}\n  = help: the templates are {}",
                folder.display(),
                names.join(", ")
            )));
        }
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.expect("the delimiters are the default ones"));
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_debug(true);
        environment.set_auto_escape_callback(|name| {
            match name.trim_end_matches(".j2").trim_end_matches(".jinja").rsplit('.').next() {
                Some("md") => AutoEscape::Custom("markdown".into()),
                _ => AutoEscape::Html,
            }
        });
        environment.set_formatter(|out, state, value| {
            // Unknown is absent, so none prints as nothing.
            let text = if value.is_none() { String::new() } else { value.to_string() };
            Ok(out.write_str(&match state.auto_escape() {
                _ if value.is_safe() => text,
                AutoEscape::Html => escape::markup(&text),
                AutoEscape::Custom(_) => escape::markdown(&text),
                _ => text,
            })?)
        });
        environment
            .add_filter("quantity", |value: f64, unit: String| Unit::from(unit).format(value));
        let (folder, for_loader) = (folder.map(PathBuf::from), folder.map(PathBuf::from));
        environment.set_loader(move |name| load(for_loader.as_deref(), name));
        Ok(Self { environment, folder })
    }

    pub fn render(&self, name: &str, context: &impl Serialize) -> Result<String, TemplateError> {
        self.render_with(name, context, Value::UNDEFINED)
    }

    /// `more` is a map of further variables.
    pub fn render_with(
        &self,
        name: &str,
        context: &impl Serialize,
        more: Value,
    ) -> Result<String, TemplateError> {
        let context = merge_maps([Value::from(Serde(context)), more]);
        let rendered =
            self.environment.get_template(name).and_then(|template| template.render(context));
        rendered.map_err(|error| self.explain(&error))
    }

    /// Names the innermost place at fault, as a compiler would.
    fn explain(&self, error: &Error) -> TemplateError {
        let chain = std::iter::successors(Some(error), |&error| error.source()?.downcast_ref());
        let error = chain.filter(|error| error.name().is_some()).last().unwrap_or(error);
        let mut text = format!("{} in a template", error.kind());
        text.extend(error.detail().map(|detail| format!(": {detail}")));
        if let Some((name, line)) = error.name().zip(error.line()) {
            let file = own_file(self.folder.as_deref(), name)
                .map_or(format!("{name} (built in)"), |path| path.display().to_string());
            text += &format!("\n  --> {file}:{line}");
            let source = error
                .template_source()
                .and_then(|source| source.lines().nth(line.saturating_sub(1)));
            text.extend(source.map(|source| format!("\n   | {source:.200}")));
        }
        TemplateError(text)
    }
}
