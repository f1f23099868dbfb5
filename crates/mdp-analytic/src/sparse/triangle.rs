//! The triangular factors of an incomplete factorisation.

use std::ops::Range;

use mdp_core::{SparseRows, cpu::prefetch};

/// Rows are taken in groups of this many. A group of one short length gets a loop of its own.
const GROUP: usize = 8;
const UNEVEN: usize = usize::MAX;
/// How many entries before they are needed a backward pass asks for them.
const BEHIND: usize = 256;

/// A strictly triangular matrix. The entries beside the diagonal lie apart, because in a substitution each waits for
/// the row before, and is three times as fast from a register.
pub(super) struct Triangle {
    pub(super) beside: Vec<f64>,

    pub(super) others: SparseRows,
    /// The first row and the length of each stretch of equally long rows, or of [`UNEVEN`] ones.
    stretches: Vec<(usize, usize)>,
}

impl Triangle {
    pub(super) fn with_capacity(rows: usize, entries: usize) -> Self {
        let (beside, others) = (Vec::with_capacity(rows), SparseRows::with_capacity(rows, entries));
        Self { beside, others, stretches: Vec::new() }
    }

    #[inline(always)]
    pub(super) fn push_row(&mut self, beside: f64, columns: &[u32], mut value: impl FnMut(u32) -> f64) {
        if columns.len() > 4 {
            self.others.extend(columns.iter().copied(), columns.iter().map(|&column| value(column)));
        } else {
            for &column in columns {
                self.others.push(column, value(column));
            }
        }
        self.beside.push(beside);
        self.others.end_row();
    }

    /// To be called after the last row.
    #[inline(always)]
    pub(super) fn finish(&mut self) {
        let starts = self.others.parts().0;
        for first in (0..self.beside.len()).step_by(GROUP) {
            let length = starts[first..].first_chunk::<{ GROUP + 1 }>().map_or(UNEVEN, |starts| {
                let length = starts[1] - starts[0];
                if starts.windows(2).fold(true, |all, row| all & (row[1] - row[0] == length)) { length } else { UNEVEN }
            });
            if self.stretches.last().is_none_or(|last| last.1 != length) {
                self.stretches.push((first, length));
            }
        }
    }

    /// Adds to each entry of `x`, in turn, its row's product with `x`.
    #[inline(always)]
    pub(super) fn substitute<const BACKWARD: bool>(&self, x: &mut [f64]) {
        let (count, mut last) = (self.stretches.len(), 0.0);
        for turn in 0..count {
            let index = if BACKWARD { count - 1 - turn } else { turn };
            let places = self.stretches[index].0..self.stretches.get(index + 1).map_or(x.len(), |next| next.0);
            macro_rules! by_length {
                ($($length:literal)*) => {
                    match self.stretches[index].1 {
                        $($length => self.substitute_short::<BACKWARD, $length>(places, last, x),)*
                        _ => self.substitute_any::<BACKWARD>(places, last, x),
                    }
                };
            }
            last = by_length!(0 1 2 3 4);
        }
    }

    /// `last` is the entry before these, and the last of them is returned.
    #[inline(always)]
    fn substitute_short<const BACKWARD: bool, const LENGTH: usize>(
        &self,
        places: Range<usize>,
        mut last: f64,
        x: &mut [f64],
    ) -> f64 {
        let ((starts, columns, values), count) = (self.others.parts(), places.len());
        let (first, beside) = (starts[places.start], &self.beside[places.clone()]);
        let (columns, values) = (&columns[first..][..count * LENGTH], &values[first..][..count * LENGTH]);
        let row = |turn: usize| if BACKWARD { count - 1 - turn } else { turn };
        let (columns, values) =
            (|row: usize| &columns[row * LENGTH..][..LENGTH], |row: usize| &values[row * LENGTH..][..LENGTH]);
        // Taking two rows at once halves the chain of results that wait for each other.
        for turn in 0..count / 2 {
            let (one, two) = (row(2 * turn), row(2 * turn + 1));
            let sum_one = add_products::<BACKWARD, LENGTH>(x[places.start + one], columns(one), values(one), x);
            let sum_two = add_products::<BACKWARD, LENGTH>(x[places.start + two], columns(two), values(two), x);
            x[places.start + one] = sum_one + beside[one] * last;
            last = (sum_two + beside[two] * sum_one) + beside[two] * beside[one] * last;
            x[places.start + two] = last;
        }
        if count % 2 == 1 {
            let odd = row(count - 1);
            last = add_products::<BACKWARD, LENGTH>(x[places.start + odd], columns(odd), values(odd), x)
                + beside[odd] * last;
            x[places.start + odd] = last;
        }
        last
    }

    #[inline(always)]
    fn substitute_any<const BACKWARD: bool>(&self, places: Range<usize>, mut last: f64, x: &mut [f64]) -> f64 {
        let (starts, columns, values) = self.others.parts();
        let has_long_rows = starts[places.end] - starts[places.start] > 8 * places.len();
        for turn in 0..places.len() {
            let place = if BACKWARD { places.end - 1 - turn } else { places.start + turn };
            let mut sum = x[place];
            if has_long_rows {
                if BACKWARD {
                    // Each row is read forward, which hides from the processor where the next ones lie.
                    for entry in (starts[place]..starts[place + 1]).step_by(8) {
                        prefetch(columns, entry.wrapping_sub(BEHIND));
                        prefetch(values, entry.wrapping_sub(BEHIND));
                    }
                }
                sum += self.others.row(place).dot(x);
            } else {
                for entry in starts[place]..starts[place + 1] {
                    sum += values[..columns.len()][entry] * x[columns[entry] as usize];
                }
            }
            last = sum + self.beside[place] * last;
            x[place] = last;
        }
        last
    }

    /// As [`substitute`](Self::substitute), for the transposed matrix.
    #[inline(always)]
    pub(super) fn substitute_transposed(&self, places: impl Iterator<Item = usize>, x: &mut [f64]) {
        let mut carried = 0.0;
        for place in places {
            let mass = x[place] + carried;
            self.others.row(place).iter().for_each(|(column, share)| x[column] += share * mass);
            (x[place], carried) = (mass, self.beside[place] * mass);
        }
    }
}

#[inline(always)]
fn add_products<const BACKWARD: bool, const LENGTH: usize>(
    mut sum: f64,
    columns: &[u32],
    values: &[f64],
    x: &[f64],
) -> f64 {
    // The nearest entries of x are the last to be known.
    for turn in 0..LENGTH {
        let entry = if BACKWARD { LENGTH - 1 - turn } else { turn };
        sum += values[entry] * x[columns[entry] as usize];
    }
    sum
}
