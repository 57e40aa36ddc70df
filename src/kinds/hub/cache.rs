//! One repository's folder in the Hugging Face cache, which Python's `huggingface_hub` shares.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::sys::atomic_file;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let path = variable(name)?;
    Some(
        path.strip_prefix("~/")
            .zip(std::env::home_dir())
            .map_or(path.clone().into(), |(rest, home)| home.join(rest)),
    )
}

pub fn home() -> Option<PathBuf> {
    let caches =
        || path_variable("XDG_CACHE_HOME").or(std::env::home_dir().map(|home| home.join(".cache")));
    path_variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

pub struct Folder {
    root: PathBuf,
    name: String,
}

impl Folder {
    pub fn of(id: &str) -> io::Result<Self> {
        let root = path_variable("HF_HUB_CACHE")
            .or(path_variable("HUGGINGFACE_HUB_CACHE"))
            .or(home().map(|home| home.join("hub")));
        let root = std::path::absolute(
            root.ok_or_else(|| io::Error::other("neither HOME nor HF_HOME is set"))?,
        )?;
        Ok(Self { root, name: format!("models--{}", id.replace('/', "--")) })
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.root.join(&self.name).join(inside)
    }

    /// The file as a revision had it when it was last fetched.
    pub fn find(&self, revision: &str, file: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.path("refs").join(revision))
            .unwrap_or_else(|_| revision.into());
        Some(self.path("snapshots").join(commit.trim()).join(file)).filter(|path| path.is_file())
    }

    pub fn blob(&self, etag: &str) -> PathBuf {
        self.path("blobs").join(etag)
    }

    /// Waits for the right to write a blob.
    pub fn lock(&self, etag: &str) -> io::Result<File> {
        let path = self.root.join(".locks").join(&self.name).join(format!("{etag}.lock"));
        make_parent(&self.blob(etag))?;
        let file = File::options().append(true).create(true).open(make_parent(&path)?)?;
        file.lock().map(|()| file)
    }

    /// Makes a whole blob a file of its commit, and that commit the revision's.
    pub fn publish(
        &self,
        revision: &str,
        commit: &str,
        file: &str,
        etag: &str,
    ) -> io::Result<PathBuf> {
        let link = self.path("snapshots").join(commit).join(file);
        if !link.is_file() {
            // A link whose blob was deleted may be in the way.
            let _ = fs::remove_file(&link);
            symlink(
                format!("{}blobs/{etag}", "../".repeat(2 + file.matches('/').count())),
                make_parent(&link)?,
            )?;
        }
        let reference = self.path("refs").join(revision);
        if revision != commit && fs::read_to_string(&reference).ok().as_deref() != Some(commit) {
            atomic_file::write(&reference, commit.as_bytes())?;
        }
        Ok(link)
    }
}

fn make_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| path)
}
