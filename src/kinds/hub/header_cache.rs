//! Downloads and keeps the headers of GGUF files, which are all that a prediction needs.
//!
//! They stay out of the Hugging Face cache, where other programs would take them for whole files.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::client::{Client, RemoteFile, is_partial_content};
use super::names::percent_encode;
use super::retry::FetchError;
use crate::domain::units::MIB;
use crate::sys::atomic_file;

/// A header's length is not known in advance, so it is fetched in chunks of this size.
const CHUNK_BYTES: u64 = 4 * MIB;
const MAX_HEADER_BYTES: u64 = 64 * MIB;

/// Tells from the first bytes of a file whether they hold its whole header.
pub type IsWholeHeader = fn(&[u8]) -> bool;

/// The headers that have been fetched for one file of one revision.
pub struct HeaderCache {
    folder: PathBuf,
    /// This file holds the ETag that was last fetched, for when the hub cannot be asked.
    latest_etag_path: PathBuf,
}

impl HeaderCache {
    /// Without `runner_cache`, the headers go in the system's temporary folder.
    pub fn new(runner_cache: Option<&Path>, id: &str, revision: &str, file: &str) -> Self {
        let folder = runner_cache.map_or_else(env::temp_dir, PathBuf::from).join("headers");
        let latest_etag_path = folder.join(percent_encode(&format!("{id}/{revision}/{file}")));
        Self { folder, latest_etag_path }
    }

    /// The path of this version's header, downloaded if need be.
    pub fn fetch(
        &self,
        client: &Client,
        file: &RemoteFile,
        is_whole_header: IsWholeHeader,
    ) -> Result<PathBuf, FetchError> {
        let path = self.header_path(&file.etag);
        if !path.is_file() {
            let header = download_header(client, file, is_whole_header)?;
            atomic_file::write(&path, header)?;
        }
        atomic_file::write(&self.latest_etag_path, &file.etag)?;
        Ok(path)
    }

    /// The path of the header that was fetched last.
    pub fn latest(&self) -> Option<PathBuf> {
        let etag = fs::read_to_string(&self.latest_etag_path).ok()?;
        let path = self.header_path(&etag);
        if path.is_file() { Some(path) } else { None }
    }

    fn header_path(&self, etag: &str) -> PathBuf {
        self.folder.join(format!("{etag}.gguf"))
    }
}

/// Downloads chunks until they hold the header, the file ends, or the limit is reached.
fn download_header(
    client: &Client,
    file: &RemoteFile,
    is_whole_header: IsWholeHeader,
) -> Result<Vec<u8>, FetchError> {
    let mut header = Vec::new();
    loop {
        let chunk = download_chunk(client, file, header.len() as u64)?;
        header.extend_from_slice(&chunk);
        let file_has_ended = (chunk.len() as u64) < CHUNK_BYTES;
        if is_whole_header(&header) || file_has_ended || header.len() as u64 >= MAX_HEADER_BYTES {
            return Ok(header);
        }
    }
}

fn download_chunk(client: &Client, file: &RemoteFile, offset: u64) -> Result<Vec<u8>, FetchError> {
    let last_byte = offset + CHUNK_BYTES - 1;
    let response = client.get(file, Some(format!("bytes={offset}-{last_byte}")))?;
    let bytes_to_skip = if is_partial_content(&response) { 0 } else { offset };
    let mut body = response.into_body().into_reader();
    io::copy(&mut body.by_ref().take(bytes_to_skip), &mut io::sink())
        .map_err(FetchError::from_network)?;
    let mut chunk = Vec::new();
    body.take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(FetchError::from_network)?;
    Ok(chunk)
}
