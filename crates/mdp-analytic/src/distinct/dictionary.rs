//! Collects rows, each once.

use mdp_core::{Row, SparseRows, cpu::prefetch};

use crate::kernel;

pub(super) const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;
const EMPTY: u32 = u32::MAX;
/// A row that meets only others in this many slots is kept without one. Its equals are then kept too, which is harmless.
const MOST_PROBES: usize = 6;
/// Rows are taken this many at a time, so that their cache misses overlap.
const BATCH: usize = 32;
/// How many entries before they are needed they are asked for.
const AHEAD: usize = 512;
const WINDOW: usize = 16;

/// Tells most rows apart by a few of their entries.
#[inline(always)]
pub(super) fn fingerprint(Row { columns, values }: Row) -> u64 {
    let Some(last) = columns.len().checked_sub(1) else { return 0 };
    let ends = (u64::from(columns[0]) << 32 | u64::from(columns[last])).wrapping_mul(MIXER);
    let inner = values[0].to_bits().wrapping_add(values[last / 2].to_bits().rotate_left(21));
    (ends.rotate_left(32) ^ inner).wrapping_add(u64::from(columns[last / 2])).wrapping_mul(MIXER)
}

pub(super) struct Dictionary {
    pub(super) rows: SparseRows,
    /// Places among the rows, by the top `bits` of their fingerprints.
    table: Vec<u32>,
    bits: u32,
}

impl Dictionary {
    /// That of the rows of `source` from `first` on, of which about `expected` are distinct. It writes the place of each.
    ///
    /// Threads that shared a table would spend their time passing it back and forth, so each of the `parts` has its own.
    pub(super) fn of(source: &SparseRows, first: usize, places: &mut [u32], expected: usize, parts: usize) -> Self {
        if parts < 2 {
            let (bits, length) = (
                (8 * expected).clamp(2, 1 << 30).next_power_of_two().ilog2(),
                source.entry_count() / source.row_count(),
            );
            let rows = SparseRows::with_capacity(expected, expected * (length + 1));
            let mut own = Self { rows, table: vec![EMPTY; (1 << bits) + MOST_PROBES], bits };
            own.add(source, first, places);
            return own;
        }
        let (left, right) = places.split_at_mut(places.len() * (parts / 2) / parts);
        let middle = first + left.len();
        let (mut all, later) = rayon::join(
            || Self::of(source, first, left, expected, parts / 2),
            || Self::of(source, middle, right, expected, parts - parts / 2),
        );
        let mut moved = vec![0; later.rows.row_count()];
        all.add(&later.rows, 0, &mut moved);
        let count = right.len();
        kernel::for_blocks([right], count, |_, [right]| {
            right.iter_mut().for_each(|place| *place = moved[*place as usize])
        });
        all
    }

    fn add(&mut self, source: &SparseRows, first: usize, places: &mut [u32]) {
        let are_short = source.entry_count() <= WINDOW / 2 * source.row_count();
        for (first, places) in (first..).step_by(BATCH).zip(places.chunks_mut(BATCH)) {
            let mut missed = kernel::vectorized(
                #[inline(always)]
                || match are_short {
                    true => self.look_up::<{ WINDOW / 2 }>(source, first, places),
                    false => self.look_up::<WINDOW>(source, first, places),
                },
            );
            while missed != 0 {
                let index = missed.trailing_zeros() as usize;
                (places[index], missed) = (self.find_or_keep(source.row(first + index)), missed & (missed - 1));
            }
        }
    }

    #[inline(always)]
    fn slot(&self, row: Row) -> usize {
        (fingerprint(row) >> (64 - self.bits)) as usize
    }

    /// Writes the place in each row's first slot, and returns a bit for each row that was not seen to be there.
    #[inline(always)]
    fn look_up<const WIDTH: usize>(&self, source: &SparseRows, first: usize, places: &mut [u32]) -> u64 {
        let ((starts, columns, values), (own_starts, own_columns, own_values)) = (source.parts(), self.rows.parts());
        let (values, own_values) = (&values[..columns.len()], &own_values[..own_columns.len()]);
        for (row, place) in source.rows(first..first + places.len()).zip(&mut *places) {
            *place = self.slot(row) as u32;
            prefetch(&self.table, *place as usize);
        }
        for place in &mut *places {
            *place = self.table[*place as usize];
            prefetch(own_starts, *place as usize);
        }
        for &start in places.iter().filter_map(|&place| own_starts.get(place as usize)) {
            [0, WIDTH - 1].into_iter().for_each(|entry| prefetch(own_columns, start + entry));
            (0..=WIDTH).step_by(8).for_each(|entry| prefetch(own_values, start + entry));
        }
        let mut missed = 0;
        for (index, (&[start, end], &place)) in starts[first..].array_windows().zip(&*places).enumerate() {
            prefetch(starts, first + index + 2 * BATCH);
            let is_there = own_starts.get(place as usize..).and_then(<[_]>::first_chunk).is_some_and(
                #[inline(always)]
                |&[own_start, own_end]| {
                    own_end - own_start == end - start
                        && starts_alike::<WIDTH>(
                            [
                                (&columns[start..], &values[start..]),
                                (&own_columns[own_start..], &own_values[own_start..]),
                            ],
                            end - start,
                        )
                },
            );
            missed |= u64::from(!is_there) << index;
        }
        missed
    }

    fn find_or_keep(&mut self, row: Row) -> u32 {
        let (slot, fresh) = (self.slot(row), self.rows.row_count() as u32);
        for place in &mut self.table[slot..slot + MOST_PROBES] {
            if *place == EMPTY {
                *place = fresh;
                break;
            } else if self.rows.row(*place as usize) == row {
                return *place;
            }
        }
        self.rows.extend(row.columns.iter().copied(), row.values.iter().copied());
        self.rows.end_row();
        fresh
    }
}

/// Whether two lists of entries agree on the first `length`; false if one ends too soon to tell. It compares whole windows
/// and masks the surplus, so that few branches depend on the length.
#[inline(always)]
fn starts_alike<const WIDTH: usize>([mut left, mut right]: [(&[u32], &[f64]); 2], mut length: usize) -> bool {
    const MASKS: [[u64; WINDOW]; 2] = [[!0; WINDOW], [0; WINDOW]];
    const COLUMN_MASKS: [[u32; WINDOW]; 2] = [[!0; WINDOW], [0; WINDOW]];
    while left.0.len() >= WIDTH && right.0.len() >= WIDTH {
        prefetch(left.0, AHEAD);
        (0..WIDTH).step_by(8).for_each(|entry| prefetch(left.1, AHEAD + entry));
        let surplus = WINDOW - length.min(WIDTH);
        let (mut of_columns, mut of_values) = (0, 0);
        for lane in 0..WIDTH {
            of_columns |= (left.0[lane] ^ right.0[lane]) & COLUMN_MASKS.as_flattened()[surplus + lane];
        }
        let values = (&left.1[..WIDTH], &right.1[..WIDTH]);
        for lane in 0..WIDTH {
            of_values |= (values.0[lane].to_bits() ^ values.1[lane].to_bits()) & MASKS.as_flattened()[surplus + lane];
        }
        if of_columns != 0 || of_values != 0 {
            return false;
        } else if length <= WIDTH {
            return true;
        }
        (left, right) = ((&left.0[WIDTH..], &left.1[WIDTH..]), (&right.0[WIDTH..], &right.1[WIDTH..]));
        length -= WIDTH;
    }
    false
}
