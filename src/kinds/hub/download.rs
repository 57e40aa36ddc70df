//! Downloads a whole file. It resumes an interrupted download, and verifies the result.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use ring::digest::{Context, SHA256};

use super::client::{Client, RemoteFile, is_partial_content};
use super::retry::FetchError;
use crate::domain::protocol::Progress;
use crate::domain::units::MIB;
use crate::kinds::kind::OnProgress;

const BUFFER_BYTES: usize = MIB as usize;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
const SHA256_HEX_DIGITS: usize = 64;

/// Downloads `file` to `destination`, which appears only once it is whole.
///
/// This does not use `atomic_file`, since the partial file has to outlive a failure. It has the
/// name that `huggingface_hub` gives it, so either program can resume the other's download.
pub fn download(
    client: &Client,
    file: &RemoteFile,
    destination: &Path,
    on_progress: OnProgress,
) -> Result<(), FetchError> {
    let partial_path = destination.with_added_extension("incomplete");
    let mut partial = File::options().read(true).append(true).create(true).open(&partial_path)?;
    let length = append_missing_bytes(client, file, &mut partial, on_progress)?;

    if file.size.is_some_and(|size| length < size) {
        return Err(FetchError::Transient("the download ends early".into()));
    }
    let is_too_long = file.size.is_some_and(|size| length > size);
    let has_checksum = file.etag.len() == SHA256_HEX_DIGITS;
    if is_too_long || (has_checksum && sha256(&mut partial)? != file.etag) {
        fs::remove_file(&partial_path)?;
        return Err(FetchError::Transient("the download does not match its checksum".into()));
    }
    partial.sync_all()?;
    fs::rename(partial_path, destination)?;
    Ok(())
}

/// Downloads what `partial` still lacks, and gives its new length.
fn append_missing_bytes(
    client: &Client,
    file: &RemoteFile,
    partial: &mut File,
    on_progress: OnProgress,
) -> Result<u64, FetchError> {
    let mut length = partial.metadata()?.len();
    let can_resume = length > 0 && file.size.is_some_and(|size| length < size);
    let range = if can_resume { Some(format!("bytes={length}-")) } else { None };
    let response = client.get(file, range)?;
    if !can_resume || !is_partial_content(&response) {
        length = 0;
    }
    partial.set_len(length)?;

    let mut body = response.into_body().into_reader();
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut last_report: Option<Instant> = None;
    // The limit stops a server that sends more than it announced.
    while length <= file.size.unwrap_or(u64::MAX) {
        if last_report.is_none_or(|time| time.elapsed() > PROGRESS_INTERVAL) {
            on_progress(Progress {
                what: format!("Downloading {} of {}", file.name, client.repository_id),
                done: length,
                total: file.size.unwrap_or(0),
            });
            last_report = Some(Instant::now());
        }
        let received = body.read(&mut buffer).map_err(FetchError::from_network)?;
        if received == 0 {
            break;
        }
        partial.write_all(&buffer[..received])?;
        length += received as u64;
    }
    Ok(length)
}

/// The SHA-256 of the whole file, in hexadecimal.
fn sha256(file: &mut File) -> io::Result<String> {
    let mut digest = Context::new(&SHA256);
    let mut buffer = vec![0; BUFFER_BYTES];
    file.rewind()?;
    loop {
        let length = file.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        digest.update(&buffer[..length]);
    }
    Ok(digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
