//! Guesses the number of distinct rows from the repeats in a small sample (Chao, 1984).

use mdp_core::{Row, SparseRows, cpu::prefetch};

use super::dictionary::{MIXER, fingerprint};

/// The sample has this many times √n rows. If all n are distinct, it draws about twelve of them twice.
const SAMPLE: usize = 5;
const BATCH: usize = 32;

/// Unlike the fingerprint alone, it tells apart rows that differ in few entries.
fn hash(row: Row) -> u64 {
    let term = |(column, value): (usize, f64)| {
        (value.to_bits() ^ column as u64).wrapping_mul(MIXER).rotate_left(column as u32)
    };
    row.iter().take(64).map(term).fold(fingerprint(row), u64::wrapping_add)
}

/// It tends to be too low where some rows are shared and others are not.
pub(super) fn distinct_count(rows: &SparseRows) -> f64 {
    let (count, (starts, columns, values)) = (rows.row_count(), rows.parts());
    // Evenly spread rows would keep step with a model's repeats, or avoid them.
    let draw = |turn: u64| {
        let mixed = turn.wrapping_mul(MIXER);
        ((((mixed ^ mixed >> 29).wrapping_mul(MIXER) >> 32) * count as u64) >> 32) as usize
    };
    let (sample, mut prints): (Vec<usize>, _) = ((1..=(SAMPLE * count.isqrt()) as u64).map(draw).collect(), Vec::new());
    for batch in sample.chunks(BATCH) {
        for &index in batch {
            prefetch(columns, starts[index]);
            prefetch(values, starts[index]);
        }
        prints.extend(batch.iter().map(|&index| hash(rows.row(index))));
    }
    prints.sort_unstable();
    let mut seen = [0.0; 3];
    prints.chunk_by(u64::eq).for_each(|alike| seen[alike.len().min(3) - 1] += 1.0);
    let [once, twice, often] = seen;
    once + twice + often + once * (once - 1.0) / (2.0 * (twice + 1.0))
}
