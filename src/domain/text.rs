//! Text files, however an editor saved them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::units::bytes;

/// The file's bytes, or why they cannot be had.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut content))
        .map_err(|error| error.to_string())?;
    if content.len() as u64 > limit {
        return Err(format!("it is over the limit of {}", bytes(limit)));
    }
    Ok(content)
}

/// With its line ends as they are.
pub fn read(path: &Path, limit: u64) -> Result<String, String> {
    decode(&read_bytes(path, limit)?).ok_or_else(|| "it is not UTF-8 or UTF-16 text".into())
}

/// A zero byte beside the first character means UTF-16 without its mark.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => {
            char::decode_utf16(pairs.iter().copied().map(unit)).map(|c| c.ok()).collect()
        }
        _ => None,
    };
    let text: String = match bytes {
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.into()).ok()?,
    };
    Some(text.trim_start_matches('\u{feff}').into())
}

pub fn starts_with(path: &Path, start: &[u8]) -> bool {
    let mut found = vec![0; start.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok() && found == start
}
