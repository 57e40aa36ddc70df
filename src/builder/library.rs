//! The copy of runner's library that a user's crate keeps in its `.runner` folder.

use std::path::Path;
use std::{fs, io};

use super::{source, tools};

/// The library's folder, within the crate's folder.
pub const FOLDER: &str = ".runner";
/// The file in that folder that holds the library's fingerprint.
const STAMP_FILE: &str = "runner-stamp";

/// Writes this version's library into a crate, unless the crate has it or does not depend on it.
pub fn update(crate_folder: &Path) -> io::Result<()> {
    let manifest = fs::read_to_string(crate_folder.join("Cargo.toml"))?;
    if !depends_on_library(&manifest) {
        return Ok(());
    }
    let library = crate_folder.join(FOLDER);
    let fingerprint = source::worker_fingerprint();
    if fs::read_to_string(library.join(STAMP_FILE)).is_ok_and(|stamp| stamp == fingerprint) {
        return Ok(());
    }

    source::unpack(&library)?;
    source::backdate(&library)?;
    fs::write(library.join(".gitignore"), "*\n")?;
    // With runner's versions of the dependencies, the crate shares the cached build of candle.
    if !has_lockfile(crate_folder) {
        fs::write(crate_folder.join("Cargo.lock"), source::lockfile())?;
    }
    fs::write(library.join(STAMP_FILE), fingerprint)
}

/// Gives a new crate the library, and a lockfile that the first build will not change.
pub fn add_to_new_crate(crate_folder: &Path) -> io::Result<()> {
    fs::write(crate_folder.join("Cargo.lock"), source::lockfile())?;
    update(crate_folder)?;
    let mut cargo = tools::command("cargo");
    cargo.current_dir(crate_folder).args(["update", "--workspace", "--quiet"]);
    // This fails without cargo or a network. The first build then updates the lockfile instead.
    let _ = tools::run(&mut cargo);
    Ok(())
}

/// Whether the crate, or a workspace above it, has a `Cargo.lock`.
fn has_lockfile(crate_folder: &Path) -> bool {
    crate_folder
        .ancestors()
        .any(|folder| folder.join("Cargo.lock").exists() && folder.join("Cargo.toml").exists())
}

/// `cargo metadata` cannot answer this, since it may fail while the library's folder is missing.
fn depends_on_library(manifest: &str) -> bool {
    // The build reports a manifest that does not parse.
    manifest.parse().is_ok_and(|table| has_path_to_library(&table))
}

/// Looks for `path = ".runner"` at any depth, since many of a manifest's tables list dependencies.
fn has_path_to_library(table: &toml::Table) -> bool {
    if let Some(toml::Value::String(path)) = table.get("path")
        && Path::new(path).ends_with(FOLDER)
    {
        return true;
    }
    table.values().filter_map(toml::Value::as_table).any(has_path_to_library)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_on_the_library_is_found_however_it_is_written() {
        for manifest in [
            "[dependencies]\nrunner = { path = \".runner\", default-features = false }",
            "[dependencies.runner]\npath = './.runner/'",
            "[workspace.dependencies]\nrunner.path = '.runner'",
            "[target.'cfg(unix)'.dependencies]\nbench = { package = 'runner', path = '.runner' }",
        ] {
            assert!(depends_on_library(manifest), "{manifest}");
        }
    }

    #[test]
    fn a_crate_that_takes_runner_from_elsewhere_gets_no_library() {
        let folder = tempfile::tempdir().unwrap();
        let manifest = "[dependencies]\n# path = \".runner\"\nrunner = { path = '../runner' }";
        fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();

        update(folder.path()).unwrap();

        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn another_versions_library_is_replaced_and_the_crates_lockfile_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("Cargo.toml"), "dependencies.runner.path = '.runner'").unwrap();
        fs::write(path("Cargo.lock"), "the user's").unwrap();
        fs::create_dir(path(FOLDER)).unwrap();
        fs::write(path(FOLDER).join(STAMP_FILE), "0.0.1-0").unwrap();

        update(folder.path()).unwrap();

        assert!(path(".runner/src/lib.rs").exists());
        assert_eq!(fs::read_to_string(path("Cargo.lock")).unwrap(), "the user's");
    }
}
