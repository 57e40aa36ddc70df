//! MiniJinja's settings: whitespace, escaping and filters. `docs/reports.md` promises these to users.

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::loader::Loader;
use crate::domain::units::Unit;
use crate::report::escape;

pub fn new(loader: Loader) -> Environment<'static> {
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
        .expect("the delimiters are the default ones");

    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // Keeps each template's source in its errors, so that a message can quote the line.
    environment.set_debug(true);
    environment.set_auto_escape_callback(escaping_for);
    environment.set_formatter(|out, state, value| {
        out.write_str(&format_value(value, state.auto_escape()))?;
        Ok(())
    });
    environment.add_filter("quantity", quantity);
    environment.add_filter("escape_html", escape_html);
    environment.set_loader(move |name| loader.load(name));
    environment
}

/// Markdown for a `.md` template, and HTML for any other.
fn escaping_for(template_name: &str) -> AutoEscape {
    let name = template_name.trim_end_matches(".j2").trim_end_matches(".jinja");
    let extension = name.rsplit('.').next();
    if extension == Some("md") { AutoEscape::Custom("markdown".into()) } else { AutoEscape::Html }
}

/// The text that `{{ value }}` prints. An unknown value is `none`, which prints as nothing.
fn format_value(value: &Value, escaping: &AutoEscape) -> String {
    if value.is_none() {
        return String::new();
    }
    let text = value.to_string();
    if value.is_safe() {
        return text;
    }
    match escaping {
        AutoEscape::Html => escape::markup(&text),
        AutoEscape::Custom(_) => escape::markdown(&text),
        _ => text,
    }
}

/// The filter in `{{ 1048576 | quantity("bytes") }}`, which prints "1 MiB".
fn quantity(value: f64, unit: String) -> String {
    Unit::from(unit).format(value)
}

/// For text between HTML tags in Markdown, where a backslash escapes nothing. A word joiner keeps
/// it from becoming a link or a mention.
fn escape_html(text: &str) -> Value {
    let mut html = escape::markup(&escape::line(text));
    for (plain, joined) in [("@", "@&#8288;"), ("www.", "www&#8288;."), ("://", ":&#8288;//")] {
        html = html.replace(plain, joined);
    }
    Value::from_safe_string(html)
}
