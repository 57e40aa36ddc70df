//! The one place that runs cargo, rustc and the C compiler.

mod cache;
mod cargo;
mod progress;
pub mod source;
mod toolkit;
pub mod user_crate;
pub mod worker;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

pub use self::cache::Cache;
pub use self::cargo::Flavour;
pub use self::progress::{BuildEvent, BuildObserver, Product};
pub use self::toolkit::{Toolkit, card_of};
use crate::sys;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "cannot run `{program}`: {cause}\n  = help: the virtual GPU and your own crates are built with Rust (https://rustup.rs) and a C compiler"
    )]
    Missing { program: String, cause: io::Error },
    #[error("`{program}` failed\n{output}")]
    Failed { program: String, output: String },
    #[error(
        "cannot write to the cache: {0}\n  = help: set RUNNER_CACHE_DIR to a folder that you can write to"
    )]
    Cache(#[from] io::Error),
    #[error("{0}")]
    Crate(String),
    #[error("interrupted")]
    Interrupted,
}

/// A build tool, which the variable of its name may replace, as it may for cargo itself.
fn tool(name: &str) -> Command {
    let mut command = Command::new(std::env::var_os(name.to_uppercase()).unwrap_or(name.into()));
    command.stdin(Stdio::null());
    command
}

/// Runs a tool to its end, and gives its standard output.
fn finish(command: &mut Command) -> Result<Vec<u8>, BuildError> {
    let program = command.get_program().display().to_string();
    match command.output() {
        _ if sys::interrupted() => Err(BuildError::Interrupted),
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(BuildError::Failed {
            program,
            output: String::from_utf8_lossy(&output.stderr).into(),
        }),
        Err(cause) => Err(BuildError::Missing { program, cause }),
    }
}

/// The first line of a tool's `--version`.
pub fn version(name: &str) -> Option<String> {
    let output = finish(tool(name).arg("--version")).ok()?;
    String::from_utf8_lossy(&output).lines().next().map(String::from)
}

/// Compiles std-only Rust into a library that is known by its file's name.
fn shared_library(source: &Path, library: &Path) -> Result<(), BuildError> {
    let name = library.file_name().unwrap_or_default().display();
    let mut rustc = tool("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=cdylib",
        "--crate-name=driver",
        "--cap-lints=allow",
    ]);
    rustc.args([
        "-Copt-level=1",
        "-Cpanic=abort",
        "-Cstrip=debuginfo",
        &format!("-Clink-arg=-Wl,-soname,{name}"),
    ]);
    // In the user's folder, rustup might pick their project's older toolchain.
    finish(
        rustc.current_dir(library.parent().unwrap_or(library)).arg(source).arg("-o").arg(library),
    )
    .map(drop)
}

/// Links a library that defines these symbol versions, and nothing else.
fn library_of_versions(versions: &[&str], library: &Path) -> Result<(), BuildError> {
    let folder = library.parent().unwrap_or(library);
    std::fs::write(
        folder.join("versions.map"),
        versions.iter().map(|name| format!("{name} {{}};\n")).collect::<String>(),
    )?;
    let mut cc = Command::new("cc");
    cc.current_dir(folder)
        .args(["-shared", "-xc", "/dev/null", "-Wl,--version-script=versions.map", "-o"])
        .arg(library);
    finish(&mut cc).map(drop)
}
