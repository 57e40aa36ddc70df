//! The folder through which a submitter and its tasks talk. Each file in it has one writer, and
//! appears by a rename, so it needs no lock and works on any shared file system.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::record::Record;
use crate::sys::atomic_file;

pub struct Folder(pub PathBuf);

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    atomic_file::write(path, serde_json::to_vec(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_reader(BufReader::new(File::open(path)?))?)
}

impl Folder {
    /// Beside the database, under the run's UUID.
    pub fn of_run(database: &Path, uuid: &str) -> io::Result<Self> {
        let folder = std::path::absolute(database)?.with_added_extension("slurm").join(uuid);
        ["results", "logs"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        Ok(Self(folder))
    }

    /// Copies a program here, where the nodes can reach it and no rebuild can change it.
    pub fn hold(&self, program: &Path, name: &str) -> io::Result<PathBuf> {
        let held = self.0.join(name);
        if !held.exists() {
            atomic_file::copy(program, &held)?;
        }
        Ok(held)
    }

    pub fn result(&self, position: usize) -> PathBuf {
        self.0.join(format!("results/{position}.json"))
    }

    /// The results that are there now, of the cases that `is_wanted`.
    pub fn results(&self, is_wanted: impl Fn(usize) -> bool) -> io::Result<Vec<(usize, Record)>> {
        let position =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        let positions = fs::read_dir(self.0.join("results"))?
            .flatten()
            .filter_map(position)
            .filter(|&position| is_wanted(position));
        // One that cannot be read is as good as missing, and its case runs again.
        Ok(positions
            .filter_map(|position| Some((position, read_json(&self.result(position)).ok()?)))
            .collect())
    }

    /// The last thing that any task printed.
    pub fn last_words(&self) -> Option<String> {
        let logs = fs::read_dir(self.0.join("logs")).ok()?.flatten();
        let written = logs.filter_map(|log| {
            Some((log.metadata().ok().filter(|file| file.len() > 0)?.modified().ok()?, log.path()))
        });
        let text = fs::read_to_string(written.max()?.1).ok()?;
        let lines: Vec<_> = text.lines().collect();
        Some(lines[lines.len().saturating_sub(3)..].join("\n"))
    }

    pub fn remove(self) {
        let _ = fs::remove_dir_all(&self.0);
        // This succeeds only if no other run is using it.
        self.0.parent().map(fs::remove_dir);
    }
}
