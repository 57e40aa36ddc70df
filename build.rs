//! Lists the files that the binary carries in order to build its prediction worker.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CARRIED: [&str; 4] = ["Cargo.toml", "Cargo.lock", "build.rs", "src"];

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            collect(&entry?.path(), files)?;
        }
    } else if !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
        files.push(path.into());
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for path in CARRIED {
        println!("cargo::rerun-if-changed={path}");
        if env::var_os("CARGO_FEATURE_CLI").is_some() {
            collect(Path::new(path), &mut files)?;
        }
    }
    files.sort();
    let entry = |path| {
        format!(
            "({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(
        folder.join("source.rs"),
        format!("&[\n{}]", files.iter().map(entry).collect::<String>()),
    )
}
