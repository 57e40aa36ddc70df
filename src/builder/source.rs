//! The worker's side of this package's source, which the binary embeds. With it, an installed
//! `runner` builds the prediction worker and users' crates without a checkout.
//!
//! `build/worker_source.rs` chooses the files.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

#[derive(Hash)]
struct SourceFile {
    /// Relative to the package's folder.
    path: &'static str,
    content: &'static [u8],
}

const FILES: &[SourceFile] = include!(concat!(env!("OUT_DIR"), "/worker_source.rs"));

/// Names this version of the worker. Only a change to one of the embedded files changes it.
pub fn worker_fingerprint() -> String {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish())
}

/// Names this build of `runner`. A change to any of its source files or templates changes it.
pub fn program_fingerprint() -> &'static str {
    concat!(env!("CARGO_PKG_VERSION"), "-", env!("RUNNER_PROGRAM_DIGEST"))
}

/// The content of this package's `Cargo.lock`.
pub fn lockfile() -> &'static [u8] {
    let file = FILES.iter().find(|file| file.path == "Cargo.lock");
    file.expect("the build script embeds Cargo.lock").content
}

/// Replaces `folder` with one that holds only the embedded files.
pub fn unpack(folder: &Path) -> io::Result<()> {
    if let Err(error) = fs::remove_dir_all(folder)
        && error.kind() != ErrorKind::NotFound
    {
        return Err(error);
    }
    for file in FILES {
        let path = folder.join(file.path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, file.content)?;
    }
    Ok(())
}

/// Sets the unpacked files' modification times to a day in 2004.
/// Cargo then reuses what it has built from another copy of them.
pub fn backdate(folder: &Path) -> io::Result<()> {
    let past = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
    for file in FILES {
        File::open(folder.join(file.path))?.set_modified(past)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_embedded(path: &str) -> bool {
        FILES.iter().any(|file| file.path == path)
    }

    /// The conditions of a module's `#[cfg(...)]` attributes, as text.
    fn conditions(module: &syn::ItemMod) -> String {
        let mut text = String::new();
        for attribute in &module.attrs {
            if attribute.path().is_ident("cfg") {
                text += &attribute.meta.require_list().unwrap().tokens.to_string();
            }
        }
        text
    }

    /// The fingerprint covers only embedded files, so an edit to any other rebuilds no worker.
    #[test]
    fn nothing_that_only_the_command_line_uses_is_embedded() {
        let folders = [
            "analysis", "archive", "builder", "cli", "executor", "report", "session", "spec",
            "store",
        ];
        for file in FILES {
            let path = Path::new(file.path);
            for folder in folders {
                assert!(!path.starts_with(format!("src/{folder}")), "{}", file.path);
            }
            assert!(!path.starts_with("templates") && !path.starts_with("experiments"));
        }
    }

    /// `cargo package` adds `build = "build.rs"` to the manifest, and that manifest is embedded.
    #[test]
    fn the_build_script_is_embedded_without_its_steps() {
        assert!(is_embedded("build.rs"));
        assert!(!is_embedded("build/mod.rs"));
    }

    #[test]
    fn a_module_is_embedded_exactly_if_it_builds_without_the_cli_feature() {
        for (folder, parent) in [("src", "lib.rs"), ("src/kinds", "mod.rs")] {
            let path = format!("{}/{folder}/{parent}", env!("CARGO_MANIFEST_DIR"));
            let code = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap();
            for item in &code.items {
                let syn::Item::Mod(module) = item else { continue };
                let conditions = conditions(module);
                if module.content.is_some() || conditions.contains("test") {
                    continue;
                }
                let stem = format!("{folder}/{}", module.ident);
                let has_file =
                    is_embedded(&format!("{stem}.rs")) || is_embedded(&format!("{stem}/mod.rs"));
                let needs_cli = conditions.contains("\"cli\"");
                assert_eq!(has_file, !needs_cli, "update build/worker_source.rs for {stem}");
            }
        }
    }

    #[test]
    fn unpacking_removes_the_files_of_another_version() {
        let folder = tempfile::tempdir().unwrap();
        let package = folder.path().join("package");
        unpack(&package).unwrap();
        fs::write(package.join("src/removed.rs"), "").unwrap();

        unpack(&package).unwrap();

        assert!(!package.join("src/removed.rs").exists());
        assert_eq!(fs::read(package.join("Cargo.lock")).unwrap(), lockfile());
    }
}
