//! Files in, files out: logs, models, policies and result tables as CSV, TSV, Parquet and `.npz`.
//!
//! Every table passes through one reader, so all formats give a column the same meaning. [`load`] turns any inputs
//! into a [`Dataset`]: a model with its labels and the evidence behind it.
//!
//! ```
//! use mdp_io::{Input, ReadOptions, load};
//!
//! let log = Input::text("visits.csv", "State;Next state;Reward\nhome;basket;1,5\n");
//! let dataset = load(&[log], &ReadOptions::default())?;
//! assert_eq!(dataset.states.get(1), "home");
//! assert_eq!(dataset.mdp.rewards(), [1.5]);
//! # Ok::<(), mdp_io::IoError>(())
//! ```

#[cfg(feature = "arrow")]
mod arrow;
mod convert;
mod dataset;
mod error;
mod format;
mod input;
mod label;
pub mod limits;
mod load;
mod npz;
mod options;
mod read;
mod table;
mod write;

pub use convert::convert;
pub use dataset::{Dataset, EpisodeEnds, Initial, Log};
pub use error::{IoError, Place, Problem};
pub use format::{Compression, Format};
pub use input::{Input, is_shard_of, read_text, resolve_path};
pub use label::{format_float, normalize_label, printable, quoted, whole_numbers, widen_as_printed};
pub use load::{
    ColumnSelection,
    arrays::{AxisOrder, DenseArray, SparseArray, TransitionArray, load_arrays},
    is_model_file, load, select_columns,
    side_tables::{
        Amount, PolicyFile, read_amounts, read_features, read_fixed_policy, read_initial, read_policy, read_values,
        rescale_initial,
    },
};
pub use npz::{save_dense, save_matrix};
pub use options::{DecimalMark, LastRow, ReadOptions};
pub use table::{
    Column, MISSING, Table,
    schema::{Layout, PREVIEW_ROWS, TableSchema, role::Role},
};
pub use write::{
    atomic::write_atomically,
    json::write_json_rows,
    save_table, save_tables,
    text::{write_rows, write_text},
};
