//! `runner schema` and `runner completions`: what helps people type specs and commands.

use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::kinds::Registry;
use crate::spec;

pub fn schema() -> Result<Conclusion, Failure> {
    output::print_json(&spec::schema(&Registry::built_in().catalog())).map(|()| Conclusion::Passed)
}

pub fn completions(
    shell: clap_complete::Shell,
    mut command: clap::Command,
) -> Result<Conclusion, Failure> {
    // clap would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "runner", &mut script);
    output::stream(|out| out.write_all(&script)).map(|()| Conclusion::Passed)
}
