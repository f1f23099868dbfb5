//! Products of many consecutive rows with one vector.
//!
//! A short row costs more in branches than in arithmetic. So rows are taken in groups, each by the loop that suits it.
//! All loops add in the order of [`Row::dot`](crate::Row::dot), and give the same number.

use crate::{
    Row, SparseRows,
    cpu::{prefetch, vectorized},
    rows::{AHEAD, LEAST_RUN, short_sum},
};

/// A loop for one length pays if it gets this many rows on average.
const EVEN_ROWS: usize = 4;
/// How many rows of uneven length are taken at once.
const UNEVEN_ROWS: usize = 64;
const MOST_TERMS: usize = WINDOW * UNEVEN_ROWS;
/// How many terms of a row are added without a branch.
const WINDOW: usize = 12;

impl SparseRows {
    /// Writes the products of the rows from `first` on with `vector`, as many as `products` holds. Each is what
    /// [`Row::dot`](crate::Row::dot) gives.
    ///
    /// # Panics
    /// If a row or a column is out of range.
    #[inline(never)]
    pub fn multiply(&self, first: usize, vector: &[f64], products: &mut [f64]) {
        vectorized(
            #[inline(always)]
            || {
                // The credit lets a few odd rows pass, as at the edge of a grid.
                let (mut done, mut credit, mut terms) = (0, 2 * EVEN_ROWS, None);
                while done < products.len() {
                    let even = self.multiply_even(first + done, vector, &mut products[done..]);
                    (done, credit) = (done + even, (credit + even).min(8 * EVEN_ROWS).saturating_sub(EVEN_ROWS));
                    if credit == 0 || even == 0 {
                        let (first, end) = (first + done, products.len().min(done + UNEVEN_ROWS));
                        let (starts, products) = (&self.parts().0[first..], &mut products[done..end]);
                        if products.len() < EVEN_ROWS || starts[products.len()] - starts[0] > WINDOW * products.len() {
                            self.multiply_each(first, vector, products);
                        } else {
                            self.multiply_uneven(
                                first,
                                vector,
                                terms.get_or_insert_with(|| std::array::repeat(0.0)),
                                products,
                            );
                        }
                        done = end;
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn multiply_each(&self, first: usize, vector: &[f64], products: &mut [f64]) {
        for (row, product) in self.rows(first..first + products.len()).zip(products) {
            *product = row.dot(vector);
        }
    }

    /// Takes rows while they are as long as the first, if that is short, and returns how many.
    #[inline(always)]
    fn multiply_even(&self, first: usize, vector: &[f64], products: &mut [f64]) -> usize {
        macro_rules! by_length {
        ($($length:literal)*) => {
            match self.range(first).len() {
                $($length => self.multiply_fixed::<$length>(first, vector, products),)*
                0 => { products[0] = 0.0; 1 }
                _ => 0,
            }
        };
    }
        by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    }

    #[inline(always)]
    fn multiply_fixed<const LENGTH: usize>(&self, first: usize, vector: &[f64], products: &mut [f64]) -> usize {
        let (starts, columns, values) = self.parts();
        let (mut end, mut count) = (starts[first], 0);
        let rows = columns[end..].as_chunks::<LENGTH>().0.iter().zip(values[end..].as_chunks::<LENGTH>().0);
        for ((product, &own_end), (columns, values)) in products.iter_mut().zip(&starts[first + 1..]).zip(rows) {
            end += LENGTH;
            if own_end != end {
                break;
            }
            (*product, count) = (Row { columns, values }.fixed_dot::<LENGTH>(vector), count + 1);
        }
        count
    }

    /// Forms all terms in one loop, and then adds a window of them for each row.
    #[inline(always)]
    fn multiply_uneven(
        &self,
        first: usize,
        vector: &[f64],
        terms: &mut [f64; MOST_TERMS + WINDOW],
        products: &mut [f64],
    ) {
        let (starts, columns, values) = self.parts();
        let starts = &starts[first..=first + products.len()];
        let entries = starts[0]..starts[products.len()];
        let (columns, values) = (columns[entries.clone()].as_chunks::<4>(), values[entries.clone()].as_chunks::<4>());
        let own = terms[..entries.len()].as_chunks_mut::<4>();
        for ((terms, columns), values) in own.0.iter_mut().zip(columns.0).zip(values.0) {
            prefetch(columns, AHEAD);
            prefetch(values, AHEAD);
            *terms = std::array::from_fn(
                #[inline(always)]
                |lane| values[lane] * vector[columns[lane] as usize],
            );
        }
        for ((term, &column), value) in own.1.iter_mut().zip(columns.1).zip(values.1).take(3) {
            *term = value * vector[column as usize];
        }
        if entries.len() <= 4 * products.len() {
            self.add_terms::<4>(first, vector, terms, products);
        } else {
            self.add_terms::<WINDOW>(first, vector, terms, products);
        }
    }

    /// Adds the first `WIDTH` terms of each row without a branch, and then goes on with the longer rows.
    #[inline(always)]
    fn add_terms<const WIDTH: usize>(
        &self,
        first: usize,
        vector: &[f64],
        terms: &[f64; MOST_TERMS + WINDOW],
        products: &mut [f64],
    ) {
        let starts = &self.parts().0[first..=first + products.len()];
        let (mut sums, mut longer, mut count) = ([[0.0; 4]; UNEVEN_ROWS], [0_u8; UNEVEN_ROWS], 0);
        for (index, (bounds, sums)) in starts.windows(2).zip(&mut sums).enumerate() {
            let length = bounds[1] - bounds[0];
            *sums = add_window::<WIDTH>([-0.0; 4], &terms[(bounds[0] - starts[0]).min(MOST_TERMS)..], length);
            longer[count % UNEVEN_ROWS] = index as u8;
            count += usize::from(length > WIDTH);
        }
        for index in longer[..count].iter().map(|&index| usize::from(index)) {
            let (row, sums) = (self.row(first + index), &mut sums[index % UNEVEN_ROWS]);
            if row.run().is_some() {
                *sums = [row.dot(vector), 0.0, 0.0, 0.0];
                continue;
            }
            let mut done = WIDTH;
            while done < row.columns.len() {
                *sums =
                    add_window::<WINDOW>(*sums, &terms[starts[index] - starts[0] + done..], row.columns.len() - done);
                done += WINDOW;
            }
        }
        products.iter_mut().zip(&sums).for_each(|(product, &lanes)| *product = short_sum(lanes));
    }
}

/// Deals the first `length` terms to the `lanes`, but no more than `WIDTH`.
#[inline(always)]
fn add_window<const WIDTH: usize>(mut lanes: [f64; 4], terms: &[f64], length: usize) -> [f64; 4] {
    for (place, (term, mask)) in terms[..WIDTH].iter().zip(&MASKS[WINDOW - length.min(WINDOW)..][..WIDTH]).enumerate() {
        lanes[place % 4] += f64::from_bits(term.to_bits() & mask);
    }
    lanes
}

const MASKS: [u64; 2 * WINDOW] = {
    let mut masks = [0; _];
    let mut place = 0;
    while place < WINDOW {
        (masks[place], place) = (u64::MAX, place + 1);
    }
    masks
};
const _: () = assert!(WINDOW < LEAST_RUN);
