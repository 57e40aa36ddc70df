//! Finds a command's program as a shell would, but says what is wrong with it.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::recorder::Failure;

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A name with a slash is tried in each of `folders`, and any other on `search_path`.
pub fn program(name: &str, folders: &[PathBuf], search_path: &OsStr) -> Result<PathBuf, Failure> {
    let beside = || {
        folders
            .iter()
            .map(|folder| PathBuf::from_iter(folder.join(name).components()))
            .filter(|path| path.exists())
    };
    let candidates: Vec<PathBuf> = match name.contains('/') {
        true => beside().take(1).collect(),
        false => std::env::split_paths(search_path)
            .map(|folder| folders[0].join(folder).join(name))
            .filter(|path| path.is_file())
            .collect(),
    };
    if let Some(found) = candidates.iter().find(|path| is_executable(path)) {
        return check_interpreter(found).map(|()| found.clone());
    }
    Err(Failure::refusal(match candidates.first() {
        Some(path) => format!(
            "{} is not executable; `chmod +x` it, or put its interpreter first in `argv`",
            path.display()
        ),
        None if name.contains(' ') => format!(
            "there is no program `{name}`; no shell splits `argv`, so give each argument as an item of its own"
        ),
        None if name.contains('/') => {
            format!("there is no program `{name}` in {}", folders[0].display())
        }
        None if beside().next().is_some() => format!(
            "there is no program `{name}` on the PATH; write `./{name}` for the file beside the spec"
        ),
        None => format!("there is no program `{name}` on the PATH"),
    }))
}

/// The kernel would say only that the script itself is missing.
fn check_interpreter(script: &Path) -> Result<(), Failure> {
    let mut start = [0; 256];
    let length = std::fs::File::open(script)
        .and_then(|mut file| std::io::Read::read(&mut file, &mut start))
        .unwrap_or(0);
    if length > 0 && !start.starts_with(b"#!") && !start[..length].contains(&0) {
        return Err(Failure::refusal(format!(
            "{} has no `#!` line; add one, or put its interpreter first in `argv`",
            script.display()
        )));
    }
    let start = String::from_utf8_lossy(&start[..length]);
    let Some((line, _)) = start.strip_prefix("#!").and_then(|rest| rest.split_once('\n')) else {
        return Ok(());
    };
    let interpreter = Path::new(line.split_whitespace().next().unwrap_or_default());
    if line.ends_with('\r') {
        Err(Failure::refusal(format!(
            "{} has Windows line ends, so its `#!` line names no interpreter",
            script.display()
        )))
    } else if interpreter.is_absolute() && !interpreter.exists() {
        Err(Failure::refusal(format!(
            "{} needs {}, which does not exist",
            script.display(),
            interpreter.display()
        )))
    } else {
        Ok(())
    }
}
