//! Runs build tools, such as cargo.

use std::env;
use std::process::{Command, Stdio};

use super::error::BuildError;
use crate::sys;

/// A command that runs the tool `name`.
/// An environment variable of that name in upper case, such as `CARGO`, replaces the program.
pub fn command(name: &str) -> Command {
    let program = env::var_os(name.to_uppercase()).unwrap_or(name.into());
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command
}

/// Runs a tool until it ends, and gives its standard output.
pub fn run(command: &mut Command) -> Result<String, BuildError> {
    let program = command.get_program().display().to_string();
    let result = command.output();
    if sys::interrupted() {
        return Err(BuildError::Interrupted);
    }
    match result {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => {
            let output = String::from_utf8_lossy(&output.stderr).into_owned();
            Err(BuildError::ToolFailed { program, output })
        }
        Err(cause) => Err(BuildError::ToolMissing { program, cause }),
    }
}

/// The first line of a tool's `--version`, or `None` if the tool does not run.
pub fn version(name: &str) -> Option<String> {
    let output = run(command(name).arg("--version")).ok()?;
    output.lines().next().map(String::from)
}
