//! The command line's changes to a spec: `--set` and `--only`.

use serde_json::Value;
use toml::de::DeValue;

use super::error::{Result, SpecError};
use super::node::Node;
use super::selector::{Vocabulary, describe_values, is_param};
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
        // A model's name may hold dots, so the param starts after the last one.
        if let Some((path, value)) = argument.split_once('=')
            && let Some((model, param)) = path.rsplit_once('.')
        {
            let value = parse_value(value).map_err(|error| {
                SpecError::new(format!("{} in `--set {path}`", error.title), error.hint)
            })?;
            return Ok(Self { model: model.trim().into(), param: param.trim().into(), value });
        }
        Err(SpecError::new(
            format!("cannot read `--set {argument}`"),
            "write MODEL.PARAM=VALUE, as in dqn.inputs=128",
        ))
    }
}

/// Reads a TOML value. Anything else is taken as text, since the shell has removed its quotes.
///
/// `8,8` could be a list or a decimal, so it stays text, which the kind then refuses.
fn parse_value(text: &str) -> Result<Value> {
    let text = text.trim();
    let Ok(toml) = DeValue::parse(text) else { return Ok(text.into()) };
    let node = Node::root(&toml);
    // The error's span would be taken for a place in the spec.
    node.check_nesting().map_err(|error| SpecError { span: None, ..error })?;
    Ok(node.json().unwrap_or_else(|_| text.into()))
}

/// Reads the `KEY=VALUE` arguments of `flag`. Repeats of one key are alternatives.
pub fn selector(flag: &str, arguments: &[String], vocabulary: &Vocabulary) -> Result<Selector> {
    let mut selector = Selector::default();
    for argument in arguments {
        let Some((key, value)) = argument.split_once('=') else {
            return Err(SpecError::new(
                format!("cannot read `{flag} {argument}`"),
                "write KEY=VALUE, as in model=dqn",
            ));
        };
        if let Err(mut error) = add_argument(&mut selector, key.trim(), value.trim(), vocabulary) {
            error.title = format!("{} in `{flag} {argument}`", error.title);
            return Err(error);
        }
    }
    Ok(selector)
}

/// Adds what one argument allows. Commas separate alternatives, as in `precision=f16,int8`, except
/// in a param's value or in a model's own name.
fn add_argument(
    selector: &mut Selector,
    key: &str,
    value: &str,
    vocabulary: &Vocabulary,
) -> Result<()> {
    vocabulary.check_key(key)?;
    if is_param(key) {
        return vocabulary.add_alternative(selector, key, parse_value(value)?);
    }
    if key == "model" && vocabulary.models.contains(value) {
        return vocabulary.add_alternative(selector, key, value.into());
    }
    for alternative in value.split(',') {
        vocabulary.add_alternative(selector, key, alternative.trim().into())?;
    }
    Ok(())
}

/// Reads the `--only` arguments, which have to match at least one of the cases.
pub fn filter<'a>(
    arguments: &[String],
    cases: impl Iterator<Item = &'a Case> + Clone,
) -> Result<Selector> {
    let selector = selector("--only", arguments, &Vocabulary::of(cases.clone()))?;
    if arguments.is_empty() || cases.clone().any(|case| selector.matches(case)) {
        return Ok(selector);
    }
    let mut keys = Vec::new();
    for argument in arguments {
        if let Some((key, _)) = argument.split_once('=') {
            keys.push(key.trim());
        }
    }
    keys.dedup();
    let choices: Vec<String> = keys.iter().map(|key| describe_values(key, cases.clone())).collect();
    let title = format!("no case matches `--only {}`", arguments.join(" --only "));
    Err(SpecError::new(title, format!("the cases have {}", choices.join("; "))))
}
