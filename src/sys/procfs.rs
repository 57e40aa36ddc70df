//! Reads the small text files under `/proc` and `/sys`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A file's text, trimmed.
pub fn read(path: impl AsRef<Path>) -> Option<String> {
    // These files report a size of 0, so an empty buffer would be filled a few bytes at a time.
    let mut text = String::with_capacity(4096);
    File::open(path).ok()?.read_to_string(&mut text).ok()?;
    Some(text.trim().to_owned())
}

/// The value of a `key: value` line.
pub fn field(path: &str, key: &str) -> Option<String> {
    for line in read(path)?.lines() {
        if let Some((name, value)) = line.split_once(':')
            && name.trim() == key
        {
            return Some(value.trim().to_owned());
        }
    }
    None
}

/// The value of a `key: 123 kB` line, in bytes.
pub fn bytes_field(path: &str, key: &str) -> Option<u64> {
    let kibibytes: u64 = field(path, key)?.strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes * 1024)
}
