//! Text files, however an editor saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::units::bytes;

/// The start of a file, or all of it if it has no more than `limit` bytes.
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut content)?;
    Ok(content)
}

/// The whole file. The error says why it cannot be read, or that it has more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let content = read_at_most(path, limit + 1).map_err(|error| error.to_string())?;
    if content.len() as u64 > limit {
        return Err(format!("it is over the limit of {}", bytes(limit)));
    }
    Ok(content)
}

/// The whole file as text, with its line endings unchanged.
pub fn read(path: &Path, limit: u64) -> Result<String, String> {
    let content = read_bytes(path, limit)?;
    decode(&content).ok_or_else(|| "it is not UTF-8 or UTF-16 text".into())
}

/// Decodes UTF-8 or UTF-16, and drops the byte order mark. UTF-16 that has no mark is recognized by
/// the zero byte in its first character.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.into()).ok()?,
    };
    Some(text.trim_start_matches('\u{feff}').into())
}

fn decode_utf16(bytes: &[u8], to_code_unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    if !odd_byte.is_empty() {
        return None;
    }
    let code_units: Vec<u16> = pairs.iter().copied().map(to_code_unit).collect();
    String::from_utf16(&code_units).ok()
}

/// Whether the file can be read, and its first bytes are `prefix`.
pub fn starts_with(path: &Path, prefix: &[u8]) -> bool {
    read_at_most(path, prefix.len() as u64).is_ok_and(|start| start == prefix)
}
