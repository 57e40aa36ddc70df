//! What a file holds, in terms that do not depend on the machine or on the compiler's version.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ring::digest::{Context, SHA256};

use crate::domain::units::MIB;

/// A larger file is compared by its size, and by this many blocks spread evenly over it.
const MAX_BLOCKS: u64 = 256;
const BLOCK_BYTES: u64 = MIB;
const DIGEST_BYTES: usize = 12;
const MAX_FIRST_LINE_BYTES: u64 = 4096;

/// What the first bytes of a file show it to be.
pub enum Program {
    /// A compiled program or library.
    Binary,
    Script {
        interpreter: String,
    },
}

impl Program {
    /// Absent for any other file. `path` must be a regular file.
    pub fn at(path: &Path) -> Option<Self> {
        let start = File::open(path).ok()?.take(MAX_FIRST_LINE_BYTES);
        let mut line = Vec::new();
        BufReader::new(start).read_until(b'\n', &mut line).ok()?;
        if line.starts_with(b"\x7fELF") {
            return Some(Self::Binary);
        }
        let interpreter = String::from_utf8_lossy(line.strip_prefix(b"#!")?).trim().into();
        Some(Self::Script { interpreter })
    }
}

/// Fails for anything but a regular file.
pub fn digest_file(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let size = metadata.len();
    let file = File::open(path)?;
    let mut context = Context::new(&SHA256);
    context.update(&size.to_le_bytes());
    let stride = size.div_ceil(MAX_BLOCKS).max(BLOCK_BYTES);
    for offset in (0..size).step_by(stride as usize) {
        let mut block = vec![0; BLOCK_BYTES.min(size - offset) as usize];
        file.read_exact_at(&mut block, offset)?;
        context.update(&block);
    }
    Ok(to_hex(context))
}

pub fn digest_of(text: &str) -> String {
    let mut context = Context::new(&SHA256);
    context.update(text.as_bytes());
    to_hex(context)
}

fn to_hex(context: Context) -> String {
    context.finish().as_ref()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}
