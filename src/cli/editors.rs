//! `runner schema` and `runner completions`, which help people type specs and commands.

use super::output;
use crate::analysis::tally::Conclusion;
use crate::error::Result;
use crate::{kinds, spec};

pub fn schema() -> Result<Conclusion> {
    output::print_json(&spec::schema(kinds::catalog()))?;
    Ok(Conclusion::Passed)
}

pub fn completions(shell: clap_complete::Shell, mut command: clap::Command) -> Result<Conclusion> {
    // Writing straight to standard output, clap would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "runner", &mut script);
    output::stream(|out| out.write_all(&script))?;
    Ok(Conclusion::Passed)
}
