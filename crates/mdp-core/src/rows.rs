use std::ops::Range;

use crate::cpu::prefetch;

/// A sparse matrix in compressed rows, 12 bytes to an entry.
///
/// ```
/// let mut matrix = mdp_core::SparseRows::new();
/// matrix.push_row([(0, 0.25), (2, 0.75)]);
/// assert_eq!(matrix.row(0).dot(&[4.0, 9.0, 8.0]), 7.0);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// One row of a sparse matrix. Its columns increase, and it has a value for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    /// Where the entries are.
    pub columns: &'a [u32],
    /// The entries.
    pub values: &'a [f64],
}

impl Default for SparseRows {
    fn default() -> Self {
        Self::new()
    }
}

impl SparseRows {
    /// A matrix with no rows.
    pub fn new() -> Self {
        Self::with_capacity(0, 0)
    }

    /// A matrix with no rows and room for more.
    pub fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    /// Takes over the three arrays of a compressed matrix.
    ///
    /// # Panics
    /// If their lengths disagree.
    pub fn from_parts(starts: Vec<usize>, columns: Vec<u32>, values: Vec<f64>) -> Self {
        assert!(starts.first() == Some(&0) && starts.last() == Some(&columns.len()) && columns.len() == values.len());
        Self { starts, columns, values }
    }

    /// Where each row starts (and the last one ends), the columns and the values.
    #[inline]
    pub fn parts(&self) -> (&[usize], &[u32], &[f64]) {
        (&self.starts, &self.columns, &self.values)
    }

    /// Gives up the three arrays of [`parts`](Self::parts).
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f64>) {
        (self.starts, self.columns, self.values)
    }

    /// Adds an entry to the row being written, to the right of the others.
    #[inline]
    pub fn push(&mut self, column: u32, value: f64) {
        self.columns.push(column);
        self.values.push(value);
    }

    /// Adds entries to the row being written, which is faster for many than [`push`](Self::push).
    ///
    /// # Panics
    /// Unless there is a value for each column.
    #[inline(always)]
    pub fn extend(&mut self, columns: impl IntoIterator<Item = u32>, values: impl IntoIterator<Item = f64>) {
        self.columns.extend(columns);
        self.values.extend(values);
        assert_eq!(self.columns.len(), self.values.len());
    }

    /// Finishes the row being written.
    #[inline]
    pub fn end_row(&mut self) {
        self.starts.push(self.columns.len());
    }

    /// Adds a whole row.
    #[inline]
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        entries.into_iter().for_each(|(column, value)| self.push(column, value));
        self.end_row();
    }

    /// The row at `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        let range = self.range(index);
        Row { columns: &self.columns[range.clone()], values: &self.values[range] }
    }

    /// Consecutive rows, which is faster than asking for each.
    #[inline(always)]
    pub fn rows(&self, indices: Range<usize>) -> impl Iterator<Item = Row<'_>> {
        let (columns, values) = (&self.columns[..], &self.values[..self.columns.len()]);
        let bounds = self.starts[indices.start..=indices.end].windows(2);
        bounds.map(
            #[inline(always)]
            move |bounds| Row { columns: &columns[bounds[0]..bounds[1]], values: &values[bounds[0]..bounds[1]] },
        )
    }

    /// The positions of a row's entries among all entries.
    #[inline(always)]
    pub fn range(&self, index: usize) -> Range<usize> {
        self.starts[index]..self.starts[index + 1]
    }

    /// The number of finished rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of entries.
    #[inline]
    pub fn entry_count(&self) -> usize {
        self.columns.len()
    }

    /// The most entries in one row.
    #[inline(always)]
    pub fn longest_row(&self) -> usize {
        self.starts[1..].iter().zip(&self.starts).fold(0, |longest, (end, start)| longest.max(end - start))
    }
}

/// Independent partial sums in a long product, which the compiler keeps in vector registers.
const LANES: usize = 8;
/// How many entries ahead a product asks for, since rows are mostly read in order.
pub(crate) const AHEAD: usize = 256;
pub(crate) const LEAST_RUN: usize = 2 * LANES;

/// Ends a sum whose terms were dealt to four lanes in turn.
#[inline(always)]
pub(crate) fn short_sum([a, b, c, d]: [f64; 4]) -> f64 {
    (a + c) + (b + d)
}

impl<'a> Row<'a> {
    /// The entries, as column and value.
    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = (usize, f64)> + Clone + 'a {
        self.columns.iter().zip(self.values).map(|(&column, &value)| (column as usize, value))
    }

    /// The columns as a range, if the row is long and has no gaps: such a row is worth vector instructions.
    #[inline(always)]
    pub fn run(self) -> Option<Range<usize>> {
        let length = self.columns.len();
        if length < LEAST_RUN {
            return None;
        }
        let first = self.columns[0] as usize;
        (self.columns[length - 1] as usize == first + length - 1).then_some(first..first + length)
    }

    /// The product with a dense vector.
    #[inline(always)]
    pub fn dot(self, vector: &[f64]) -> f64 {
        match self.columns.len() {
            1 => self.fixed_dot::<1>(vector),
            2 => self.fixed_dot::<2>(vector),
            3 => self.fixed_dot::<3>(vector),
            4 => self.fixed_dot::<4>(vector),
            _ => self.sums(vector, |value, entry| [value * entry])[0],
        }
    }

    /// The same for a row of this length.
    #[inline(always)]
    pub(crate) fn fixed_dot<const LENGTH: usize>(self, vector: &[f64]) -> f64 {
        // Adding to −0 changes nothing, so the compiler drops it.
        let (columns, values, mut lanes) = (&self.columns[..LENGTH], &self.values[..LENGTH], [-0.0; 4]);
        if LENGTH > 2 {
            prefetch(columns, AHEAD);
            prefetch(values, AHEAD);
        }
        if LENGTH > 8 {
            prefetch(values, AHEAD + 8);
        }
        for entry in 0..LENGTH {
            lanes[entry % 4] += values[entry] * vector[columns[entry] as usize];
            if LENGTH > 8 && entry % 4 == 3 {
                // Keeps the compiler from checking all columns first, for which it has too few registers.
                std::hint::black_box(());
            }
        }
        short_sum(lanes)
    }

    /// The sum of value · (`vector[column]` − `origin`) over the row, and the sum of those terms' absolute values.
    #[inline(always)]
    pub fn sum_and_magnitude(self, vector: &[f64], origin: f64) -> [f64; 2] {
        let terms = |value: f64, entry: f64| {
            let term = value * (entry - origin);
            [term, term.abs()]
        };
        // With its length known, a short row's loops unroll.
        match self.columns.len() {
            1 => self.first(1).sums(vector, terms),
            2 => self.first(2).sums(vector, terms),
            3 => self.first(3).sums(vector, terms),
            4 => self.first(4).sums(vector, terms),
            5 => self.first(5).sums(vector, terms),
            _ => self.sums(vector, terms),
        }
    }

    #[inline(always)]
    fn first(self, length: usize) -> Self {
        Self { columns: &self.columns[..length], values: &self.values[..length] }
    }

    /// The order of adding depends on the row alone, not on the processor.
    #[inline(always)]
    fn sums<const N: usize>(self, vector: &[f64], terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
        let mut sums = [0.0; N];
        let mut add = |terms: [f64; N]| (0..N).for_each(|index| sums[index] += terms[index]);
        if let Some(run) = self.run() {
            let run_length = run.len();
            let (value_blocks, last_values) = self.values.as_chunks::<LANES>();
            let (entry_blocks, last_entries) = vector[run].as_chunks::<LANES>();
            let mut lanes = [[0.0; LANES]; N];
            prefetch(self.columns, 8 * run_length);
            prefetch(self.columns, 8 * run_length - 1);
            for (values, entries) in value_blocks.iter().zip(entry_blocks) {
                prefetch(values, AHEAD);
                for (index, lanes) in lanes.iter_mut().enumerate() {
                    for lane in 0..LANES {
                        lanes[lane] += terms(values[lane], entries[lane])[index];
                    }
                }
            }
            // Seeing through to the sums below, the compiler would put the N terms side by side, and not the lanes.
            let lanes = if N > 1 { std::hint::black_box(lanes) } else { lanes };
            last_values.iter().zip(last_entries).for_each(|(&value, &entry)| add(terms(value, entry)));
            for (sum, [a, b, c, d, e, f, g, h]) in sums.iter_mut().zip(lanes) {
                *sum += ((a + e) + (c + g)) + ((b + f) + (d + h));
            }
        } else {
            let ((column_blocks, last_columns), (value_blocks, last_values)) =
                (self.columns.as_chunks::<4>(), self.values.as_chunks::<4>());
            let mut lanes = [[0.0; 4]; N];
            let mut add = |lane: usize, value: f64, column: u32| {
                lanes
                    .iter_mut()
                    .zip(terms(value, vector[column as usize]))
                    .for_each(|(lanes, term)| lanes[lane] += term);
            };
            for (columns, values) in column_blocks.iter().zip(value_blocks) {
                prefetch(columns, AHEAD);
                prefetch(values, AHEAD);
                for lane in 0..4 {
                    add(lane, values[lane], columns[lane]);
                }
            }
            for (lane, (&column, &value)) in (0..3).zip(last_columns.iter().zip(last_values)) {
                add(lane, value, column);
            }
            sums = lanes.map(short_sum);
        }
        sums
    }
}
