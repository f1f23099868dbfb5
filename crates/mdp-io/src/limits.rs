//! The largest inputs that are read. Past one of these, a file is refused at once.

/// Bytes in one row of a text file.
pub const ROW_BYTES: usize = 16 << 20;
/// Columns in a table.
pub const COLUMNS: usize = 20_000;
/// Rows of title above a header.
pub const TITLE_ROWS: usize = 100;
/// Bytes in a label.
pub const LABEL_BYTES: usize = 4096;
/// Distinct labels of states, or of actions.
pub const LABELS: usize = 200_000_000;
/// Input files in one run.
pub const FILES: usize = u16::MAX as usize;
/// Entries of an `.npz` array that is held whole, such as a dense P; 4 GB as `f64`.
pub const DENSE_ENTRIES: usize = 500_000_000;
/// Transitions in a native `.npz`.
pub const BRANCHES: usize = 2_000_000_000;
