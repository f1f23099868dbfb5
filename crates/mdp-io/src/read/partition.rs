//! Hive partitions: a warehouse moves a column out of the files, into directory names such as `action=left`.

use std::{path::Path, sync::Arc};

use percent_encoding::percent_decode_str;

use crate::table::schema::ColumnKind;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Returns a constant column for each `key=value` directory directly around `path`.
pub(super) fn list_columns(path: &Path) -> Vec<(String, ColumnKind)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let entries = path.ancestors().skip(1).map_while(|directory| directory.file_name()?.to_str()?.split_once('='));
    let create_column = |(key, value)| {
        let label = decode(if value == NULL_VALUE { "" } else { value });
        (decode(key).into_owned(), ColumnKind::Constant(Arc::new([label].into_iter().collect())))
    };
    entries.map(create_column).collect()
}
