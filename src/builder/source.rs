//! This package's own source, which `build.rs` puts into the binary. With it, an installed `runner`
//! can build its worker wherever it came from.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Each file's path in the package, and its content.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/source.rs"));

fn under(prefix: &str) -> impl Iterator<Item = &'static (&'static str, &'static [u8])> {
    FILES.iter().filter(move |(path, _)| path.starts_with(prefix))
}

/// Names the version of the files under `prefix`, in a way that any change to them changes.
pub fn fingerprint(prefix: &str) -> String {
    let mut hasher = DefaultHasher::new();
    under(prefix).for_each(|file| file.hash(&mut hasher));
    format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish())
}

/// Names this build of `runner`. A change to any of its source files or templates changes it.
pub fn program_fingerprint() -> &'static str {
    concat!(env!("CARGO_PKG_VERSION"), "-", env!("RUNNER_PROGRAM_DIGEST"))
}

pub fn unpack(prefix: &str, folder: &Path) -> io::Result<()> {
    under(prefix).try_for_each(|(path, content)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)
    })
}

pub fn lockfile() -> &'static [u8] {
    under("Cargo.lock").next().map_or(&[], |(_, content)| content)
}

/// Gives the unpacked files a time long past, so that cargo takes another copy for the same.
pub fn backdate(folder: &Path) -> io::Result<()> {
    let past = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
    FILES.iter().try_for_each(|(path, _)| fs::File::open(folder.join(path))?.set_modified(past))
}
