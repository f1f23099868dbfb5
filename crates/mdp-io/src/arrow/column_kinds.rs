//! The columns of an Arrow schema, with the index that pandas keeps only in the metadata.

use arrow_schema::{DataType, Schema, TimeUnit};
use serde_json::Value;

use crate::table::schema::ColumnKind;

pub(super) const PANDAS_KEY: &str = "pandas";

const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

pub(super) fn list_columns(schema: &Schema, pandas_metadata: Option<&str>) -> Vec<(String, ColumnKind)> {
    let stored = schema.fields().iter().map(|field| (field.name().clone(), classify_type(field.data_type())));
    let metadata: Value = pandas_metadata.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let ranges = metadata["index_columns"].as_array().into_iter().flatten().filter_map(parse_range_index);
    stored.chain(ranges.filter(|range| schema.field_with_name(&range.0).is_err())).collect()
}

/// Returns `None` for an index that is stored as a column, or has no name.
fn parse_range_index(index: &Value) -> Option<(String, ColumnKind)> {
    let kind = ColumnKind::Range { start: index["start"].as_i64()?, step: index["step"].as_i64()? };
    Some((index["name"].as_str()?.to_owned(), kind))
}

pub(super) fn classify_type(data_type: &DataType) -> ColumnKind {
    let convert_unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    let nanoseconds_per_tick = match data_type {
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            convert_unit(unit)
        }
        DataType::Date32 => NANOSECONDS_PER_DAY,
        DataType::Date64 => convert_unit(&TimeUnit::Millisecond),
        _ if data_type.is_nested() => return ColumnKind::Nested,
        _ => return ColumnKind::Plain,
    };
    ColumnKind::Temporal { nanoseconds_per_tick }
}
