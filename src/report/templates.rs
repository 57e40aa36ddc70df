//! The templates, which are part of the binary, and how values are written into them.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};
use serde::Serialize;

use super::escape;

macro_rules! embed {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("../../templates/", $name)))),+] };
}

const BUILT_IN: &[(&str, &str)] = embed![
    "report.md",
    "summary.md",
    "parts.md",
    "report.html",
    "page.html",
    "parts.html",
    "style.css"
];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

pub struct Templates {
    environment: Environment<'static>,
}

impl Templates {
    pub fn built_in() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.expect("the delimiters are the default ones"));
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_auto_escape_callback(|name| match name.rsplit('.').next() {
            Some("html") => AutoEscape::Html,
            Some("md") => AutoEscape::Custom("markdown".into()),
            _ => AutoEscape::None,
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
        environment.set_loader(|name| {
            Ok(BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text))
        });
        Self { environment }
    }

    pub fn render(&self, name: &str, context: &impl Serialize) -> Result<String, TemplateError> {
        let rendered = self
            .environment
            .get_template(name)
            .and_then(|template| template.render(Value::from(Serde(context))));
        rendered.map_err(|error| TemplateError(format!("{error:#}")))
    }
}
