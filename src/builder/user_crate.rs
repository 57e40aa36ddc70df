//! Builds a user's crate, whose binary is then its model's worker.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::cargo::{Cargo, Flavour};
use super::{BuildError, BuildEvent, BuildObserver, Cache, Product, finish, source, tool};
use crate::sys::atomic_file;

/// Where a crate finds the library, within its own folder.
const LIBRARY: &str = ".runner";
/// In that folder, the library's version. In a target folder, what was last built there.
const STAMP: &str = "runner-stamp";

pub struct Crate<'a> {
    pub folder: &'a Path,
    pub bin: Option<&'a str>,
    pub features: &'a [String],
}

/// Writes this version's library into a crate that depends on it there, and seeds the lockfile.
fn provide_library(folder: &Path) -> io::Result<()> {
    let (library, version) = (folder.join(LIBRARY), source::fingerprint(""));
    let wants_it = fs::read_to_string(folder.join("Cargo.toml"))?
        .replace('\'', "\"")
        .contains(&format!("{LIBRARY}\""));
    if !wants_it || fs::read_to_string(library.join(STAMP)).is_ok_and(|stamp| stamp == version) {
        return Ok(());
    }
    match fs::remove_dir_all(&library) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => source::unpack("", &library)?,
    }
    source::backdate(&library)?;
    fs::write(library.join(".gitignore"), "*\n")?;
    if !folder
        .ancestors()
        .any(|folder| folder.join("Cargo.lock").exists() && folder.join("Cargo.toml").exists())
    {
        fs::write(folder.join("Cargo.lock"), source::lockfile())?;
    }
    fs::write(library.join(STAMP), version)
}

/// Gives a new crate its library, and a lockfile that the first build will not change.
pub fn settle(folder: &Path) -> io::Result<()> {
    fs::write(folder.join("Cargo.lock"), source::lockfile())?;
    provide_library(folder)?;
    // Without cargo or a network, that build settles it instead.
    let _ = finish(tool("cargo").current_dir(folder).args(["update", "--workspace", "--quiet"]));
    Ok(())
}

/// Two checkouts of one crate look alike to cargo, which goes by the files' times and would keep
/// the other's binary. So when the folder changes, whatever was built from a folder goes.
fn forget_other_checkouts(cargo: &Cargo, features: &[String]) -> Result<(), BuildError> {
    let (stamp, version) = (cargo.target().join(STAMP), source::fingerprint(""));
    let (before, now) = (
        fs::read_to_string(&stamp).unwrap_or_default(),
        format!("{version}\n{}", cargo.package.display()),
    );
    if before == now {
        return Ok(());
    }
    let mut tree = cargo.command("tree")?;
    let tree = finish(
        tree.args(["--prefix=none", "--edges=normal,build", "--format={p}"]).args(features),
    )?;
    let mut clean = cargo.in_profile("clean")?;
    for line in String::from_utf8_lossy(&tree).lines().filter(|line| line.contains(" (/")) {
        let is_same_library =
            line.contains(&format!("/{LIBRARY})")) && before.starts_with(&version);
        clean.args(
            line.split(' ')
                .next()
                .filter(|_| !is_same_library)
                .map(|name| format!("--package={name}")),
        );
    }
    // With no package named, cargo would clean everything.
    if clean.get_args().any(|argument| argument.to_string_lossy().starts_with("--package")) {
        finish(&mut clean)?;
    }
    fs::create_dir_all(cargo.target())?;
    Ok(fs::write(stamp, now)?)
}

impl Crate<'_> {
    /// Gives a copy of the binary, named by its content, which no later build can change.
    pub fn build(
        &self,
        cache: &Cache,
        flavour: Flavour,
        observer: BuildObserver,
    ) -> Result<PathBuf, BuildError> {
        let folder = self.folder.display();
        let product = Product::Crate(self.folder);
        let lock = cache.lock(|| (observer.on_event)(BuildEvent::Waiting(product)))?;
        provide_library(self.folder).map_err(|error| {
            BuildError::Crate(format!("cannot write {folder}/{LIBRARY}: {error}"))
        })?;
        let cargo = Cargo { cache, flavour, package: self.folder, lock: &lock };
        (observer.on_event)(BuildEvent::Started {
            product,
            is_first_build: !cargo.target().exists(),
        });

        let cuda = (!matches!(flavour, Flavour::Cpu)).then_some("runner/cuda");
        let mut arguments: Vec<_> = self
            .features
            .iter()
            .map(String::as_str)
            .chain(cuda)
            .map(|name| format!("--features={name}"))
            .collect();
        forget_other_checkouts(&cargo, &arguments)?;
        arguments.push(self.bin.map_or("--bins".into(), |name| format!("--bin={name}")));
        let built = match &cargo.build(&arguments, observer.shows_cargo_output)?[..] {
            [only] => only.clone(),
            [] => {
                return Err(BuildError::Crate(format!(
                    "{folder} has no binary; add a src/main.rs with `runner::main!(YourModel);`"
                )));
            }
            _ => {
                return Err(BuildError::Crate(format!(
                    "{folder} has several binaries; choose one with the param `bin`"
                )));
            }
        };
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(&built)?);
        let kept = cache.path(&format!("crate-{:016x}", hasher.finish()));
        cache.prune("crate-");
        if !kept.exists() {
            atomic_file::copy(&built, &kept)?;
        }
        Ok(kept)
    }
}
