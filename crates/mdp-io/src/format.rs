use std::path::Path;

/// How a text file is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// `.gz`.
    Gzip,
    /// `.zst`.
    Zstd,
}

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `.csv` or `.tsv`.
    Text {
        /// What is written between fields. On reading, the header decides.
        separator: u8,
        /// How the file is packed.
        compression: Compression,
    },
    /// `.parquet`.
    Parquet,
    /// `.npz`.
    Npz,
}

impl Format {
    /// Plain CSV.
    pub const CSV: Self = Self::Text { separator: b',', compression: Compression::None };

    /// The format that a path's extension names, in any letter case.
    ///
    /// ```
    /// # use {mdp_io::Format, std::path::Path};
    /// assert_eq!(Format::of(Path::new("LOG.CSV")), Some(Format::CSV));
    /// assert_eq!(Format::of(Path::new("log.xlsx")), None);
    /// ```
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let (stem, extension) = name.rsplit_once('.')?;
        let compression = match extension {
            "csv" | "tsv" => Compression::None,
            "gz" => Compression::Gzip,
            "zst" => Compression::Zstd,
            "parquet" => return Some(Self::Parquet),
            "npz" => return Some(Self::Npz),
            _ => return None,
        };
        let has_tabs = extension == "tsv" || (compression != Compression::None && stem.ends_with(".tsv"));
        Some(Self::Text { separator: if has_tabs { b'\t' } else { b',' }, compression })
    }
}
