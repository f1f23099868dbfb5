use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashSet;

use crate::{Format, IoError, Table, limits};

/// Something to read.
#[derive(Clone, Debug)]
pub enum Input {
    /// A file, or a directory of shards.
    Path(PathBuf),
    /// CSV or TSV on standard input.
    Stdin,
    /// CSV or TSV in memory, and a name for messages.
    Text(String, Arc<[u8]>),
    /// A table in memory, and a name for messages.
    Table(String, Arc<Table>),
    /// A model in memory, and a name for messages.
    Model(String, Arc<crate::Dataset>),
    /// Arrow record batches that share a schema, and a name for messages.
    #[cfg(feature = "arrow")]
    Batches(String, Vec<arrow_array::RecordBatch>),
}

impl From<PathBuf> for Input {
    /// `-` is standard input.
    fn from(path: PathBuf) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::Path(path) }
    }
}

impl Input {
    /// CSV or TSV in memory.
    pub fn text(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::Text(name.to_owned(), content.as_ref().into())
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".to_owned(),
            Self::Text(name, _) | Self::Table(name, _) | Self::Model(name, _) => name.clone(),
            #[cfg(feature = "arrow")]
            Self::Batches(name, _) => name.clone(),
        }
    }

    /// Replaces each directory by the files of known formats below it, in the natural order of their names.
    ///
    /// # Errors
    /// If a directory cannot be listed or has no such file, or there are too many files.
    pub fn expand(inputs: &[Self]) -> Result<Vec<Self>, IoError> {
        let mut files = Vec::new();
        for input in inputs {
            match input {
                Self::Path(directory) if directory.is_dir() => {
                    let before = files.len();
                    list_shards(directory, &mut HashSet::default(), &mut files)
                        .map_err(|error| error.in_file(&input.name()))?;
                    if files.len() == before {
                        let message = "the directory holds no .csv, .tsv, .gz, .zst, .parquet or .npz file";
                        return Err(IoError::content(message).in_file(&input.name()));
                    }
                }
                _ => files.push(input.clone()),
            }
        }
        if files.len() > limits::FILES { Err(IoError::limit("the number of files", limits::FILES)) } else { Ok(files) }
    }
}

/// A whole text file, such as a map.
///
/// # Errors
/// If it cannot be read, is not Unicode, or is longer than a table's row may be.
pub fn read_text(path: &Path) -> Result<String, IoError> {
    let attempt = || {
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(fs::File::open(path)?);
        let text = std::io::read_to_string(std::io::Read::take(decoded, limits::ROW_BYTES as u64 + 1))?;
        if text.len() > limits::ROW_BYTES {
            Err(IoError::limit("its length in bytes", limits::ROW_BYTES))
        } else {
            Ok(text)
        }
    };
    attempt().map_err(|error| error.in_file(&path.display().to_string()))
}

/// Whether a directory listing skips this name. Warehouses leave markers such as _SUCCESS, and spreadsheets lock files.
fn is_skipped(name: &OsStr) -> bool {
    name.to_string_lossy().starts_with(['.', '_', '~'])
}

/// Follows links. `visited` holds the directories that were listed, so that a second link to one adds nothing.
fn list_shards(directory: &Path, visited: &mut HashSet<PathBuf>, files: &mut Vec<Input>) -> Result<(), IoError> {
    if !visited.insert(directory.canonicalize()?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(directory)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by(|a, b| crate::label::compare(&a.file_name().to_string_lossy(), &b.file_name().to_string_lossy()));
    for path in entries.iter().filter(|entry| !is_skipped(&entry.file_name())).map(fs::DirEntry::path) {
        if path.is_dir() {
            list_shards(&path, visited, files)?;
        } else if Format::of(&path).is_some() {
            files.push(Input::Path(path));
        }
    }
    Ok(())
}

/// Returns `path` without links. The file itself need not exist.
pub fn resolve_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
}

/// Whether reading `directory` as an input would read a file at `path`, which need not exist yet.
pub fn is_shard_of(path: &Path, directory: &Path) -> bool {
    let mut directories = HashSet::default();
    let Some(path) = resolve_path(path).filter(|_| directory.is_dir()) else { return false };
    let mut files = Vec::new();
    // An input that cannot be listed is reported when it is read.
    let _ = list_shards(directory, &mut directories, &mut files);
    let is_listed = Format::of(&path).is_some()
        && path.file_name().is_some_and(|name| !is_skipped(name))
        && path.parent().is_some_and(|parent| directories.contains(parent));
    is_listed
        || files.iter().any(|file| matches!(file, Input::Path(file) if resolve_path(file).as_ref() == Some(&path)))
}
