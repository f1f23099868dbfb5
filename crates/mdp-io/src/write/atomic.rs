use std::{
    fs::{self, File},
    path::Path,
};

use crate::IoError;

/// Writes a file beside `path` and then renames it, so that a failed or killed run leaves an earlier file whole.
///
/// A link is followed and an earlier file's permissions are kept. A device or a pipe is written directly.
///
/// # Errors
/// If `write` or the file system fails.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut File) -> Result<(), IoError>) -> Result<(), IoError> {
    let attempt = || {
        let earlier = fs::metadata(path).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return write(&mut File::options().write(true).open(path)?);
        }
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let mut draft = tempfile::Builder::new().prefix(".mdp-").suffix(".part").make_in(folder, create)?;
        if let Some(earlier) = &earlier {
            draft.as_file().set_permissions(earlier.permissions())?;
        }
        write(draft.as_file_mut())?;
        if earlier.is_some() {
            // Otherwise a power cut, or a disk that reports late that it is full, could lose both files.
            draft.as_file().sync_data()?;
        }
        draft.persist(target).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().map_err(|error| error.in_file(&path.display().to_string()))
}
