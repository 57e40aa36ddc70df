//! What the parser's tests share.

use crate::kinds;
use crate::spec::{Spec, SpecError};

/// The start of a spec. Lines that follow it belong to its model.
pub const DQN: &str = "[[model]]\nkind = \"dqn\"\n";

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

pub fn parse_with_overrides(text: &str, overrides: &[&str]) -> Result<Spec, SpecError> {
    Spec::parse(text, "test", kinds::catalog(), &strings(overrides))
}

#[track_caller]
pub fn parse_valid(text: &str) -> Spec {
    parse_with_overrides(text, &[]).unwrap()
}
