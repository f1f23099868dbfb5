//! From Arrow arrays to columns.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray,
    cast::AsArray,
    types::{Float64Type, Int32Type, Int64Type},
};
use arrow_cast::{
    cast,
    display::{ArrayFormatter, FormatOptions},
};
use arrow_schema::{ArrowError, DataType};
use mdp_core::{Labels, cpu::prefetch};

use super::column_kinds::classify_type;
use crate::{Column, MISSING, format_float, table::schema::ColumnKind};

/// What a column is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Usage {
    /// A 32-bit float then names what it prints as.
    pub(super) holds_labels: bool,
    /// Whether times become text instead of ticks.
    pub(super) needs_text: bool,
}

/// Converts the batches of one column. They often share a dictionary, which is then converted once.
#[derive(Clone, Default)]
pub(super) struct Converter {
    /// Clones share it.
    dictionary: Arc<Mutex<Option<ConvertedDictionary>>>,
}

struct ConvertedDictionary {
    values: ArrayRef,
    usage: Usage,
    labels: Arc<Labels>,
}

impl Converter {
    fn get_labels(&self, values: &ArrayRef, usage: Usage) -> Result<Arc<Labels>, ArrowError> {
        let mut cache = self.dictionary.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*cache
            && known.usage == usage
            && known.values.to_data().ptr_eq(&values.to_data())
        {
            return Ok(known.labels.clone());
        }
        let labels = Arc::new(convert_dictionary(values, usage)?);
        *cache = Some(ConvertedDictionary { values: values.clone(), usage, labels: labels.clone() });
        Ok(labels)
    }

    pub(super) fn convert(&self, array: ArrayRef, usage: Usage) -> Result<Column, ArrowError> {
        let kind = array.data_type();
        let is_single = *kind == DataType::Float32;
        let is_ticks = !usage.needs_text && matches!(classify_type(kind), ColumnKind::Temporal { .. });
        if let Some(dictionary) = array.as_any_dictionary_opt() {
            let labels = self.get_labels(dictionary.values(), usage)?;
            let keys = cast(dictionary.keys(), &DataType::Int32)?;
            let keys = keys.as_primitive::<Int32Type>();
            let codes = if keys.null_count() == 0 {
                keys.values().iter().map(|&key| key as u32).collect()
            } else {
                keys.iter().map(|key| key.map_or(MISSING, |key| key as u32)).collect()
            };
            return Ok(Column::Labels(codes, labels));
        } else if kind.is_floating() {
            let numbers = cast(&array, &DataType::Float64)?.as_primitive::<Float64Type>().clone();
            drop(array);
            let column = Column::Numbers(match numbers.null_count() {
                0 => into_values(numbers),
                _ => numbers.iter().map(|number| number.unwrap_or(f64::NAN)).collect(),
            });
            return Ok(if is_single && usage.holds_labels { column.with_single_floats_as_typed() } else { column });
        } else if kind.is_integer() || is_ticks {
            let integers = cast(&array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
            if integers.null_count() == 0 {
                drop(array);
                return Ok(Column::Integers(into_values(integers)));
            }
            // Anything that a float would round goes as text, below.
            let is_exact = integers.iter().flatten().all(|integer| integer.unsigned_abs() < 1 << 53);
            if is_exact && integers.null_count() == array.null_count() {
                return Ok(Column::Numbers(
                    integers.iter().map(|integer| integer.map_or(f64::NAN, |i| i as f64)).collect(),
                ));
            } else if is_ticks {
                return convert_to_text(&(Arc::new(integers) as ArrayRef));
            }
        } else if let Some(flags) = array.as_boolean_opt().filter(|flags| flags.null_count() == 0) {
            return Ok(Column::Flags(unpack_flags(flags)));
        }
        convert_to_text(&array)
    }
}

fn convert_to_text(array: &ArrayRef) -> Result<Column, ArrowError> {
    Ok(Column::Labels((0..array.len() as u32).collect(), Arc::new(texts(array)?)))
}

/// The values of a dictionary as text, spelled as they would be in a column of their own type.
fn convert_dictionary(values: &ArrayRef, usage: Usage) -> Result<Labels, ArrowError> {
    if values.data_type().is_floating()
        && let Column::Numbers(numbers) = Converter::default().convert(values.clone(), usage)?
    {
        return Ok(numbers.into_iter().map(format_float).collect());
    }
    texts(values)
}

/// Flags in a log are mostly false, and the library passes over those 64 at a time.
fn unpack_flags(flags: &BooleanArray) -> Vec<bool> {
    let mut all = vec![false; flags.len()];
    flags.values().set_indices().for_each(|row| all[row] = true);
    all
}

/// They are copied only if the array shares them.
fn into_values<T: ArrowPrimitiveType>(array: PrimitiveArray<T>) -> Vec<T::Native> {
    array.into_parts().1.into()
}

/// Any array as text, with nulls empty.
fn texts<'a>(array: &'a ArrayRef) -> Result<Labels, ArrowError> {
    Ok(match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().map(Option::unwrap_or_default).collect(),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().map(Option::unwrap_or_default).collect(),
        DataType::Utf8View => {
            let strings = array.as_string_view();
            let text = |(row, text): (usize, Option<&'a str>)| {
                prefetch(strings.views(), row + 128);
                text.unwrap_or_default()
            };
            strings.iter().enumerate().map(text).collect::<Labels>()
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
            texts(&arrow_cast::cast_with_options(array, &DataType::LargeUtf8, &strict)?)?
        }
        DataType::Boolean => {
            let format_flag = |flag: Option<bool>| flag.map_or("", |flag| if flag { "True" } else { "False" });
            array.as_boolean().iter().map(format_flag).collect()
        }
        // The ticks count from the epoch in UTC whatever the zone, and a named zone would need a time zone database.
        DataType::Timestamp(unit, Some(_)) => {
            texts(&cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))?)?
                .iter()
                .map(|text| if text.is_empty() { String::new() } else { format!("{text}Z") })
                .collect()
        }
        kind => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
            let text = |row| {
                let mut text = formatter.value(row).try_to_string()?;
                // A decimal column pads every number to its scale, so 1.00 is the state 1.
                if kind.is_decimal() && text.contains('.') {
                    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
                }
                Ok::<_, ArrowError>(text)
            };
            (0..array.len()).map(text).collect::<Result<_, _>>()?
        }
    })
}
