//! The command line's changes to a spec: `--set` and `--only`.

use serde_json::Value;
use toml::de::DeValue;

use super::error::{Result, SpecError};
use super::node::Node;
use super::selector::{Vocabulary, values_of};
use crate::domain::case::Case;
use crate::domain::selector::Selector;

/// One `--set MODEL.PARAM=VALUE`.
pub struct Override {
    pub model: String,
    pub param: String,
    pub value: Value,
}

impl Override {
    pub fn parse(argument: &str) -> Result<Self> {
        let parts = argument
            .split_once('=')
            .and_then(|(path, value)| Some((path.rsplit_once('.')?, value)));
        let ((model, param), value) = parts.ok_or_else(|| {
            SpecError::new(
                format!("cannot read `--set {argument}`"),
                "write MODEL.PARAM=VALUE, as in dqn.inputs=128",
            )
        })?;
        Ok(Self { model: model.trim().into(), param: param.trim().into(), value: value_of(value) })
    }
}

/// A TOML value if it is one, and otherwise text, since a shell has eaten the quotes.
fn value_of(text: &str) -> Value {
    let text = text.trim();
    let toml = |text: &str| Node::root(&DeValue::parse(text).ok()?).json().ok();
    // `8,8` could be a list or a decimal, so it stays text, which the kind then refuses.
    toml(text).unwrap_or_else(|| text.into())
}

/// Reads `KEY=VALUE` arguments of `flag`. Repeats of one key are alternatives.
pub fn selector(flag: &str, arguments: &[String], vocabulary: &Vocabulary) -> Result<Selector> {
    let mut selector = Selector::default();
    for argument in arguments {
        let (key, value) = argument.split_once('=').ok_or_else(|| {
            SpecError::new(
                format!("cannot read `{flag} {argument}`"),
                "write KEY=VALUE, as in model=dqn",
            )
        })?;
        let (key, value) = (key.trim(), value.trim());
        let values = match key {
            _ if !Selector::KEYS.contains(&key) => vec![value_of(value)],
            "model" if vocabulary.models.contains(value) => vec![value.into()],
            _ => value.split(',').map(|value| value.trim().into()).collect(),
        };
        let allow = |value| vocabulary.allow(&mut selector, key, value);
        vocabulary.check_key(key).and_then(|()| values.into_iter().try_for_each(allow)).map_err(
            |error| SpecError { title: format!("{} in `{flag} {argument}`", error.title), ..error },
        )?;
    }
    Ok(selector)
}

/// The selector of `--only`, which has to leave at least one of the cases.
pub fn filter<'a>(
    arguments: &[String],
    cases: impl Iterator<Item = &'a Case> + Clone,
) -> Result<Selector> {
    let selector = selector("--only", arguments, &Vocabulary::of(cases.clone()))?;
    if arguments.is_empty() || cases.clone().any(|case| selector.matches(case)) {
        return Ok(selector);
    }
    let mut keys: Vec<_> =
        arguments.iter().filter_map(|argument| Some(argument.split_once('=')?.0.trim())).collect();
    keys.dedup();
    let choices: Vec<_> = keys.into_iter().map(|key| values_of(key, cases.clone())).collect();
    let title = format!("no case matches `--only {}`", arguments.join(" --only "));
    Err(SpecError::new(title, format!("the cases have {}", choices.join("; "))))
}
