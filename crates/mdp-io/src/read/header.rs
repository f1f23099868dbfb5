//! Finds the header of a text table, and with it the separator.

use super::{
    parse_number,
    split::{Dialect, Split, unquote},
};
use crate::{IoError, Role, limits, table::schema::role::simplified};

const SEPARATORS: [u8; 4] = *b",\t;|";

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    /// The fields that every row must have: those up to the last that has a name.
    pub(super) width: usize,
    /// The header's own bytes, which files joined end to end repeat.
    pub(super) line: Vec<u8>,
    /// Whether a later row that equals `line` is a repeat of the header. Numbers and one-letter names could be data.
    pub(super) is_distinctive: bool,
    /// Where the rows begin.
    pub(super) end: usize,
}

impl Header {
    /// The header is the first row that names two known columns, or else the row and separator that name the most. A blank
    /// file has a header with no names.
    pub(super) fn find(padded: &[u8], newline: u8, chosen: &[(Role, String)]) -> Result<Self, IoError> {
        let mut best: Option<(_, Self)> = None;
        for separator in SEPARATORS {
            let dialect = Dialect { separator, newline };
            let split = Split::new(padded, dialect);
            let mut widest_title = 0;
            for (index, row) in split.rows().take(limits::TITLE_ROWS + 1).enumerate() {
                if row.len() > limits::COLUMNS {
                    return Err(IoError::limit("the number of columns", limits::COLUMNS));
                }
                let name = |field| String::from_utf8_lossy(unquote(split.field(field), &mut Vec::new())).into_owned();
                let names: Vec<String> = row.clone().map(name).collect();
                let named = || names.iter().filter(|name| !name.trim().is_empty());
                let known = || named().filter(|name| name.len() < 200 && Role::of_header_among(name, chosen).is_some());
                // Below a row as wide as this one, names of a letter or two are more likely data.
                let is_data = widest_title >= named().count() && known().all(|name| simplified(name).len() <= 2);
                // So is the label of a matrix row, whatever it could mean.
                let is_numeric = |name: &String| name.split_whitespace().all(|part| parse_number(part).is_some());
                let is_data = is_data || (index > 0 && named().count() > 1 && names[1..].iter().all(is_numeric));
                let count = if is_data { 0 } else { known().count() };
                // An index column has no name.
                let breadth = named().count() + usize::from(names.first().is_some_and(String::is_empty));
                // Splitting at decimal commas gives more fields than the true separator does.
                let breadth = if count > 0 || named().any(|name| name.contains([';', '\t'])) { 0 } else { breadth };
                let rank = (count.min(2), breadth, std::cmp::Reverse(index), count);
                widest_title = widest_title.max(named().count());
                if named().count() > 0 && best.as_ref().is_none_or(|best| rank > best.0) {
                    let (start, end) = (split.starts[row.start] as usize, split.starts[row.end] as usize);
                    let width = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
                    let line = padded[start..end].to_vec();
                    let is_distinctive = line.trim_ascii_end().len() > 3 * width && !names.iter().all(is_numeric);
                    best = Some((rank, Self { dialect, names, width, line, is_distinctive, end }));
                }
                if count >= 2 {
                    break;
                }
            }
        }
        match best {
            Some((_, header)) => Ok(header),
            None if padded.iter().all(|&byte| byte == 0 || byte == b'"' || byte.is_ascii_whitespace()) => {
                let dialect = Dialect { separator: b',', newline };
                Ok(Self {
                    dialect,
                    names: Vec::new(),
                    width: 0,
                    line: Vec::new(),
                    is_distinctive: false,
                    end: padded.len(),
                })
            }
            None => Err(IoError::content("there is no header; the rows are empty, or a quote never closes")),
        }
    }
}
