//! The folder that a run's submitter and its tasks share. Each file in it has one writer and
//! appears by a rename, so it needs no lock and works on any shared file system.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::job_key::JobKey;
use super::manifest::JobManifest;
use crate::domain::record::Record;
use crate::sys::atomic_file;

/// How many lines of a task's log an error quotes.
const QUOTED_LOG_LINES: usize = 3;

pub struct SharedFolder {
    pub path: PathBuf,
}

impl SharedFolder {
    /// Creates it beside the database, under the run's UUID, unless it is there already.
    pub fn create(database: &Path, run_uuid: &str) -> io::Result<Self> {
        let path = std::path::absolute(database)?.with_added_extension("slurm").join(run_uuid);
        let folder = Self { path };
        fs::create_dir_all(folder.results())?;
        fs::create_dir_all(folder.logs())?;
        Ok(folder)
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    fn results(&self) -> PathBuf {
        self.path.join("results")
    }

    fn result_file(&self, position: usize) -> PathBuf {
        self.results().join(format!("{position}.json"))
    }

    fn manifest_file(&self) -> PathBuf {
        self.path.join("manifest.json")
    }

    fn encrypted_manifest_file(&self) -> PathBuf {
        self.path.join("manifest.encrypted")
    }

    fn clusters_file(&self) -> PathBuf {
        self.path.join("clusters")
    }

    /// Records where the job goes, since the spec may name other clusters by the time of `--resume`.
    pub fn write_clusters(&self, clusters: Option<&str>) -> io::Result<()> {
        atomic_file::write(&self.clusters_file(), clusters.unwrap_or_default())
    }

    /// Absent if the last job went to the local cluster, or if there was none.
    pub fn read_clusters(&self) -> Option<String> {
        fs::read_to_string(self.clusters_file()).ok().filter(|clusters| !clusters.is_empty())
    }

    /// Copies a program here, where the nodes can reach it and no rebuild can change it. This
    /// replaces the copy of an earlier submission, which may be why that failed.
    pub fn add_program(&self, program: &Path, name: impl AsRef<Path>) -> io::Result<PathBuf> {
        let copy = self.path.join(name);
        atomic_file::copy(program, &copy)?;
        Ok(copy)
    }

    pub fn write_manifest(&self, manifest: &JobManifest, key: Option<&JobKey>) -> io::Result<()> {
        let json = serde_json::to_vec(manifest)?;
        match key {
            Some(key) => atomic_file::write(&self.encrypted_manifest_file(), key.encrypt(json)?),
            None => atomic_file::write(&self.manifest_file(), json),
        }
    }

    pub fn read_manifest(&self) -> io::Result<JobManifest> {
        let encrypted = self.encrypted_manifest_file();
        // A job without secrets may have inherited the key of the job that submitted it.
        match JobKey::of_this_task() {
            Some(key) if encrypted.exists() => {
                Ok(serde_json::from_slice(&key.decrypt(fs::read(encrypted)?)?)?)
            }
            _ => read_json(&self.manifest_file()),
        }
    }

    /// Removes whatever is in the place of a case's result. False if nothing is.
    pub fn discard_result(&self, position: usize) -> io::Result<bool> {
        let path = self.result_file(position);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(false) };
        if metadata.is_dir() {
            fs::remove_dir_all(path)?;
        } else {
            fs::remove_file(path)?;
        }
        Ok(true)
    }

    pub fn write_result(&self, position: usize, record: &Record) -> io::Result<()> {
        atomic_file::write(&self.result_file(position), serde_json::to_vec(record)?)
    }

    pub fn read_result(&self, position: usize) -> io::Result<Record> {
        read_json(&self.result_file(position))
    }

    /// The positions of the cases whose results are here now.
    pub fn finished_positions(&self) -> io::Result<Vec<usize>> {
        let mut positions = Vec::new();
        for entry in fs::read_dir(self.results())?.flatten() {
            if let Some(stem) = entry.file_name().to_string_lossy().strip_suffix(".json")
                && let Ok(position) = stem.parse()
            {
                positions.push(position);
            }
        }
        Ok(positions)
    }

    /// The last lines of the log that was written to most recently.
    pub fn last_output(&self) -> Option<String> {
        let mut logs_by_time = Vec::new();
        for log in fs::read_dir(self.logs()).ok()?.flatten() {
            if let Ok(metadata) = log.metadata()
                && metadata.len() > 0
                && let Ok(modified) = metadata.modified()
            {
                logs_by_time.push((modified, log.path()));
            }
        }
        let (_, newest) = logs_by_time.into_iter().max()?;
        let bytes = fs::read(newest).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().collect();
        Some(lines[lines.len().saturating_sub(QUOTED_LOG_LINES)..].join("\n"))
    }

    pub fn remove(self) {
        let _ = fs::remove_dir_all(&self.path);
        if let Some(all_runs) = self.path.parent() {
            // This fails, as it should, while another run has a folder in it.
            let _ = fs::remove_dir(all_runs);
        }
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_reader(BufReader::new(File::open(path)?))?)
}
