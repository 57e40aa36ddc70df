//! Finds and masks the secrets in TOML as it was written: a spec, or the value of an argument.

use std::collections::HashSet;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::known::{Secret, Secrets};
use super::places::{self, Field};
use super::replace::{self, Replacement};
use super::search::MIN_SEARCHED_BYTES;
use crate::domain::selector::Selector;

/// A shorter number in a param is a setting, even if it fills a placeholder in a secret.
const MIN_SECRET_DIGITS: usize = 6;

/// A string or a number, with its escapes resolved.
struct Scalar {
    /// Where it is written, with its quotes.
    span: Range<usize>,
    name: String,
    is_variable: bool,
    text: String,
    is_string: bool,
}

impl Scalar {
    fn field(&self) -> Field<'_> {
        Field { name: &self.name, is_variable: self.is_variable }
    }
}

/// Saves parsing most specs, which adds up when a database's runs are listed. A backslash can
/// spell anything.
fn may_hold_a_secret(spec: &str) -> bool {
    spec.contains("env") || spec.contains(['@', '\\']) || !places::in_unparsed(spec).is_empty()
}

/// In the order in which they are written. There are none if the text is not valid TOML.
fn scalars_of_spec(text: &str) -> Vec<Scalar> {
    let Ok(table) = DeTable::parse(text) else { return Vec::new() };
    scalars_under(Field::default(), &Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

fn scalars_under(field: Field, root: &Spanned<DeValue>) -> Vec<Scalar> {
    let mut scalars = Vec::new();
    let mut pending = vec![(field, root)];
    while let Some((field, node)) = pending.pop() {
        let text = match node.get_ref() {
            DeValue::Table(table) => {
                pending.extend(table.iter().map(|(key, item)| (field.entry(key.get_ref()), item)));
                continue;
            }
            DeValue::Array(items) => {
                pending.extend(items.iter().map(|item| (field, item)));
                continue;
            }
            DeValue::String(text) => Some(text.to_string()),
            other if field.is_secret() => as_a_program_gets_it(other),
            number @ DeValue::Integer(_) => {
                as_a_program_gets_it(number).filter(|digits| digits.len() >= MIN_SECRET_DIGITS)
            }
            _ => None,
        };
        if let Some(text) = text {
            scalars.push(Scalar {
                span: node.span(),
                name: field.name.into(),
                is_variable: field.is_variable,
                text,
                is_string: node.get_ref().is_str(),
            });
        }
    }
    scalars.sort_by_key(|scalar| scalar.span.start);
    scalars
}

/// `0x10` gives "16". `true` and `false` are no secrets, and give nothing.
fn as_a_program_gets_it(value: &DeValue) -> Option<String> {
    match value {
        DeValue::Integer(digits) => match i64::from_str_radix(digits.as_str(), digits.radix()) {
            Ok(number) => Some(number.to_string()),
            Err(_) => Some(digits.as_str().into()),
        },
        DeValue::Float(digits) => {
            let number: f64 = digits.as_str().parse().ok()?;
            Some(serde_json::Value::from(number).to_string())
        }
        DeValue::Datetime(date) => Some(date.to_string()),
        _ => None,
    }
}

/// An argument such as `MODEL.PARAM=VALUE` or `PARAM=VALUE`.
struct Argument<'a> {
    /// Everything before the value.
    prefix: &'a str,
    param: &'a str,
    value: &'a str,
}

impl<'a> Argument<'a> {
    fn split(argument: &'a str) -> Self {
        let argument = argument.trim_end();
        let (path, value) = argument.split_once('=').unwrap_or(("", argument));
        let value = value.trim_start();
        let param = path.rsplit('.').next().unwrap_or_default().trim();
        Self { prefix: &argument[..argument.len() - value.len()], param, value }
    }

    /// Absent if the value is not TOML, and so is taken as plain text.
    fn scalars(&self) -> Option<Vec<Scalar>> {
        let value = DeValue::parse(self.value).ok()?;
        Some(scalars_under(Field::param(self.param), &value))
    }

    fn as_plain_text(&self) -> Scalar {
        Scalar {
            span: 0..self.value.len(),
            name: self.param.into(),
            is_variable: false,
            text: self.value.into(),
            is_string: true,
        }
    }
}

/// The secrets of a spec and its `--set` arguments, in the order in which they are written.
pub(super) fn find(text: &str, overrides: &[String]) -> Vec<Secret> {
    let mut scalars = Vec::new();
    if !overrides.is_empty() || may_hold_a_secret(text) {
        scalars = scalars_of_spec(text);
    }
    for argument in overrides {
        let argument = Argument::split(argument);
        scalars.extend(argument.scalars().unwrap_or_else(|| vec![argument.as_plain_text()]));
    }

    let mut secrets = Vec::new();
    let mut secret_params = HashSet::new();
    for Scalar { text, name, is_variable, .. } in &scalars {
        let places = places::in_field(Field { name, is_variable: *is_variable }, text);
        secrets.extend(Secret::all_in(text, &places));
        for place in places {
            secret_params.extend(places::placeholders(&text[place.range]));
        }
    }
    // With `HF_TOKEN = "{token}"`, the secret is the value of the param `token`.
    for Scalar { text, name, .. } in &scalars {
        if secret_params.contains(name.as_str())
            && !Selector::KEYS.contains(&name.as_str())
            && text.len() >= MIN_SEARCHED_BYTES
            && !places::is_mask(text)
        {
            secrets.push(Secret { owner: name.clone(), value: text.clone() });
        }
    }
    secrets
}

/// The comments of a valid spec. Outside its strings, any `#` starts one.
fn comments(text: &str, scalars: &[Scalar]) -> Vec<Range<usize>> {
    let mut comments: Vec<Range<usize>> = Vec::new();
    for (start, _) in text.match_indices('#') {
        let next_scalar = scalars.partition_point(|scalar| scalar.span.end <= start);
        let is_in_string = scalars.get(next_scalar).is_some_and(|it| it.span.contains(&start));
        let is_in_comment = comments.last().is_some_and(|last| last.contains(&start));
        if !is_in_string && !is_in_comment {
            let length = text[start..].find('\n').unwrap_or(text.len() - start);
            comments.push(start..start + length);
        }
    }
    comments
}

/// A spec that has a mistake, masked so that an error can quote it.
pub struct MaskedMistake {
    /// Its lines keep their numbers.
    pub text: String,
    /// Where the mistake is in `text`.
    pub span: Option<Range<usize>>,
    /// Whatever may be a secret, for masking the error's own words.
    pub secrets: Secrets,
}

impl MaskedMistake {
    /// The mistake may be the very thing that hides a secret from [`Secrets::of_spec`], such as a
    /// missing quote or a misspelled `env`. So this masks more.
    pub fn new(text: &str, overrides: &[String], span: Option<Range<usize>>) -> Self {
        let mut found = find(text, overrides);
        let mut replacements = Secrets::from(found.clone()).replacements_in_spec(text);
        for written in overrides.iter().map(String::as_str).chain([text]) {
            found.extend(Secret::all_in(written, &places::in_unparsed(written)));
        }
        let secrets = Secrets::from(found);
        replacements.extend(secrets.replacements_in_unparsed(text));

        let mut replacements = replace::without_overlaps(replacements);
        for replacement in &mut replacements {
            let old_breaks = text[replacement.range.clone()].matches('\n').count();
            let new_breaks = replacement.text.matches('\n').count();
            replacement.text += &"\n".repeat(old_breaks.saturating_sub(new_breaks));
        }
        let span = span.map(|span| replace::moved_span(&span, &replacements));
        Self { text: replace::apply(text, replacements), span, secrets }
    }
}

impl Secrets {
    /// `overrides` are the `--set` arguments.
    pub fn of_spec(text: &str, overrides: &[String]) -> Self {
        find(text, overrides).into()
    }

    /// The result is valid TOML, in which only the values and comments with secrets have changed.
    pub(super) fn mask_spec(&self, text: &str) -> String {
        if self.is_empty() && !may_hold_a_secret(text) {
            return text.into();
        }
        replace::apply(text, self.replacements_in_spec(text))
    }

    /// Masks the arguments of `--set`, `--only` or `--allow`.
    pub fn mask_arguments(&self, arguments: &[String]) -> Vec<String> {
        arguments.iter().map(|argument| self.mask_argument(argument)).collect()
    }

    fn mask_argument(&self, text: &str) -> String {
        let argument = Argument::split(text);
        let value = match argument.scalars() {
            Some(scalars) => replace::apply(argument.value, self.replacements_of(&scalars)),
            None => self.mask_field(Field::param(argument.param), argument.value),
        };
        if value == argument.value { text.into() } else { format!("{}{value}", argument.prefix) }
    }

    fn replacements_in_spec(&self, text: &str) -> Vec<Replacement> {
        let scalars = scalars_of_spec(text);
        let mut replacements = self.replacements_of(&scalars);
        for comment in comments(text, &scalars) {
            for Replacement { range, text } in self.replacements_in_unparsed(&text[comment.clone()])
            {
                let range = comment.start + range.start..comment.start + range.end;
                replacements.push(Replacement { range, text });
            }
        }
        replacements
    }

    fn replacements_of(&self, scalars: &[Scalar]) -> Vec<Replacement> {
        let mut replacements = Vec::new();
        for scalar in scalars {
            if !scalar.is_string && !self.is_secret_number(scalar.field(), &scalar.text) {
                continue;
            }
            let masked = self.mask_field(scalar.field(), &scalar.text);
            if masked != scalar.text {
                let literal = toml::Value::String(masked).to_string();
                replacements.push(Replacement { range: scalar.span.clone(), text: literal });
            }
        }
        replacements
    }

    fn replacements_in_unparsed(&self, text: &str) -> Vec<Replacement> {
        let mut replacements = self.replacements_in_output(text);
        for place in places::in_unparsed(text) {
            if place.secret(text).is_some() {
                replacements.push(Replacement::by_plain_mask(place.range));
            }
        }
        replacements
    }
}
