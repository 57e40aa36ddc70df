//! Reads a GGUF file's header, which candle calls its `Content`.

use std::fs::File;
use std::io::{self, Cursor};
use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use memmap2::Mmap;

use super::tensors::stored_bytes;
use crate::domain::units::bytes;
use crate::recorder::Failure;

pub enum HeaderError {
    /// Parsing stopped for this cause, but might succeed with more of the file.
    Incomplete(String),
    /// No more of the file would help.
    Invalid(Failure),
}

/// Parses the header from the first bytes of a file.
pub fn parse(file_start: &[u8]) -> Result<Content, HeaderError> {
    if !file_start.starts_with(b"GGUF") {
        let problem = if file_start.starts_with(b"version https://git-lfs") {
            "it is a Git LFS pointer; run `git lfs pull`"
        } else if file_start.is_empty() {
            "it is empty"
        } else {
            "it is not a GGUF file"
        };
        return Err(HeaderError::Invalid(Failure::refusal(problem)));
    }
    Content::read(&mut Cursor::new(file_start)).map_err(classify_error)
}

fn classify_error(error: candle_core::Error) -> HeaderError {
    let message = error.to_string();
    let cause = message.lines().next().unwrap_or_default();
    match cause.strip_prefix("unknown dtype for tensor ") {
        Some(number) => HeaderError::Invalid(Failure::unsupported(format!(
            "it holds tensors of ggml type {number}, such as the IQ formats, which candle lacks"
        ))),
        None => HeaderError::Incomplete(cause.to_owned()),
    }
}

/// Reads a file's header. With `needs_weights`, the file must also hold every tensor that it lists.
pub fn read(path: &Path, needs_weights: bool) -> Result<Content, Failure> {
    let cannot_read =
        |problem: &str| Failure::refusal(format!("cannot read {}: {problem}", path.display()));
    let file = map_file(path).map_err(|error| cannot_read(&error.to_string()))?;
    let header = parse(&file).map_err(|error| match error {
        HeaderError::Incomplete(cause) => {
            cannot_read(&format!("its header is cut short or damaged ({cause})"))
        }
        HeaderError::Invalid(failure) if failure.is_refusal => cannot_read(&failure.reason),
        HeaderError::Invalid(failure) => failure,
    })?;

    let actual_length = file.len() as u64;
    let expected_length = expected_file_length(&header);
    if needs_weights && actual_length < expected_length {
        return Err(cannot_read(&format!(
            "it is cut short, at {} of {}; fetch it again",
            bytes(actual_length),
            bytes(expected_length)
        )));
    }
    Ok(header)
}

fn map_file(path: &Path) -> io::Result<Mmap> {
    let file = File::open(path)?;
    // SAFETY: the mapping is only read, and only while the header is parsed.
    unsafe { Mmap::map(&file) }
}

/// Where the last tensor ends.
fn expected_file_length(header: &Content) -> u64 {
    let tensors = header.tensor_infos.values();
    let ends = tensors.map(|tensor| tensor.offset.saturating_add(stored_bytes(tensor)));
    ends.max().unwrap_or(0).saturating_add(header.tensor_data_offset)
}
