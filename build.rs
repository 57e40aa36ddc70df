//! Lists the files that the binary carries: its own source, to build workers from, and the examples.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

mod build {
    pub mod files;
}

/// Everything that decides what the program does.
const PROGRAM: &[&str] = &["Cargo.toml", "Cargo.lock", "build.rs", "build", "src", "templates"];
const SOURCE: &[&str] = &["Cargo.toml", "Cargo.lock", "build.rs", "build", "src"];

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    // Users keep their own models in the last of these.
    let is_skipped = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        || path.ends_with("__pycache__")
        || path == Path::new("experiments/results")
        || path == Path::new("experiments/models");
    if path.is_dir() && !is_skipped {
        for entry in fs::read_dir(path)? {
            collect(&entry?.path(), files)?;
        }
    } else if !is_skipped {
        files.push(path.into());
    }
    Ok(())
}

/// Writes an expression that holds the path and content of each file under `roots`.
fn carry(name: &str, roots: &[&str]) -> io::Result<()> {
    let mut files = Vec::new();
    for root in roots {
        collect(Path::new(root), &mut files)?;
    }
    files.sort();
    // Watching the folder of the experiments would rebuild all of this crate for each model or result
    // that is put there. So a new experiment is carried from the next other change on.
    files.iter().for_each(|file| println!("cargo::rerun-if-changed={}", file.display()));
    let entry = |path| {
        format!(
            "({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        )
    };
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join(name), format!("&[\n{}]", files.iter().map(entry).collect::<String>()))
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_some() {
        // Every case starts this binary anew, and relocating it would take a tenth of what a case costs.
        if env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
            println!("cargo::rustc-link-arg-bins=-no-pie");
        }
        for root in PROGRAM {
            println!("cargo::rerun-if-changed={root}");
        }
        let digest = build::files::digest(&build::files::list(PROGRAM)?)?;
        println!("cargo::rustc-env=RUNNER_PROGRAM_DIGEST={digest}");
        carry("source.rs", SOURCE)?;
        carry("examples.rs", &["experiments", "scripts/to_gguf.py"])?;
    }
    Ok(())
}
