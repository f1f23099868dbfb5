//! What one cell means, whatever format it came from.

use std::borrow::Cow;

use super::decimals::Decimals;
use crate::normalize_label;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    /// Valid UTF-8.
    Text(&'a [u8]),
    Integer(i64),
    /// NaN is an empty cell.
    Number(f64),
    Flag(bool),
}

/// Parses a finite number with either decimal mark.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    Cell::Text(text.as_bytes()).number(&mut Decimals::new(None, None), 0)
}

pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    Cell::Text(text.as_bytes()).flag()
}

impl<'a> Cell<'a> {
    /// The cell as it was written.
    pub(crate) fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => std::str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed),
            Self::Integer(integer) => integer.to_string().into(),
            Self::Number(number) => crate::label::format_float(number).into(),
            Self::Flag(flag) => if flag { "True" } else { "False" }.into(),
        }
    }

    pub(super) fn is_empty(self) -> bool {
        match self {
            Self::Text(_) => self.text().trim().is_empty(),
            Self::Number(number) => number.is_nan(),
            Self::Integer(_) | Self::Flag(_) => false,
        }
    }

    pub(crate) fn label(self) -> String {
        normalize_label(&self.text()).into_owned()
    }

    /// A finite number. `row` is remembered with any doubt about the decimal mark.
    #[inline(always)]
    pub(super) fn number(self, decimals: &mut Decimals, row: usize) -> Option<f64> {
        let number = match self {
            Self::Integer(integer) => integer as f64,
            Self::Number(number) => number,
            Self::Flag(flag) => f64::from(flag),
            Self::Text(text) => decimals.parse(text, row)?,
        };
        number.is_finite().then_some(number)
    }

    #[inline(always)]
    pub(super) fn flag(self) -> Option<bool> {
        const TRUE: [&str; 10] = ["true", "t", "yes", "y", "1", "1,0", "wahr", "vrai", "verdadero", "vero"];
        const FALSE: [&str; 9] = ["false", "f", "no", "n", "0", "0,0", "falsch", "faux", "falso"];
        match self {
            Self::Flag(flag) => Some(flag),
            Self::Integer(0) | Self::Number(0.0) => Some(false),
            Self::Integer(1) | Self::Number(1.0) => Some(true),
            Self::Text(..) => {
                let text = self.text();
                let text = normalize_label(&text);
                let is_among = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
                (is_among(&TRUE) || is_among(&FALSE)).then(|| is_among(&TRUE))
            }
            _ => None,
        }
    }

    /// A label as 64 bits, for columns with too many labels to keep. Text is hashed.
    #[inline(always)]
    pub(super) fn key(self) -> Option<u64> {
        if let Self::Integer(integer) = self {
            return Some(integer as u64);
        }
        let text = self.text();
        let label = normalize_label(&text);
        let whole = label.parse::<i64>().ok().filter(|_| crate::label::is_whole(&label));
        (!label.is_empty())
            .then(|| whole.map_or_else(|| xxhash_rust::xxh3::xxh3_64(label.as_bytes()), |whole| whole as u64))
    }
}
