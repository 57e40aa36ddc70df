//! Writes a file under a temporary name and then renames it, so that no reader sees half of it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Calls `fill` to write a temporary file beside `path`, which then replaces `path`.
/// If anything fails, the temporary file is deleted and `path` is left as it was.
pub fn create<E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<(), E>,
) -> Result<(), E> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // The umask then applies, as to any new file.
    let permissions = Permissions::from_mode(0o666);
    let temporary =
        tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?.into_temp_path();
    fill(&temporary)?;
    File::open(&temporary)?.sync_all()?;
    temporary.persist(&path).map_err(io::Error::from)?;
    Ok(())
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    create(path, |temporary| fs::write(temporary, content))
}

/// The copy has the original's permissions.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    create(to, |temporary| fs::copy(from, temporary).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new folder/report.md");
        write(&path, "old").unwrap();

        let result = create(&path, |temporary| {
            fs::write(temporary, "half")?;
            Err(io::Error::other("the disk is full"))
        });

        assert!(result.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }
}
