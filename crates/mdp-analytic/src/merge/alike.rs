//! Merges states whose actions all lead to the same few states, as where an action only changes the odds.

use mdp_core::Mdp;

/// Appends the merged rows of states from `first` while they are of this kind and as long as the first. It writes where
/// they end, and returns how many they are.
#[inline(always)]
pub(super) fn append_alike(
    (mdp, probabilities): (&Mdp, &[f64]),
    first: usize,
    merged: (&mut Vec<u32>, &mut Vec<f64>),
    ends: &mut [usize],
) -> usize {
    macro_rules! by_length {
        ($($length:literal)*) => {
            match mdp.pairs(first).next().map(|pair| mdp.moves().range(pair).len()) {
                $(Some($length) => append::<$length>((mdp, probabilities), first, merged, ends),)*
                _ => 0,
            }
        };
    }
    by_length!(2 3 4 5 6 7 8)
}

#[inline(always)]
fn append<const LENGTH: usize>(
    (mdp, probabilities): (&Mdp, &[f64]),
    first: usize,
    (merged_columns, merged_values): (&mut Vec<u32>, &mut Vec<f64>),
    ends: &mut [usize],
) -> usize {
    let ((starts, columns, values), pair) = (mdp.moves().parts(), mdp.pairs(first).start);
    let mut entry = starts[pair];
    let rows = columns[entry..].as_chunks::<LENGTH>().0.iter().zip(values[entry..].as_chunks::<LENGTH>().0);
    let mut rows = rows.zip(starts[pair + 1..].iter().zip(&probabilities[pair..]));
    for (done, count) in mdp.pair_counts(first..first + ends.len()).enumerate() {
        let Some(shared) = columns[entry..].first_chunk::<LENGTH>() else { return done };
        let mut sums = [0.0; LENGTH];
        for _ in 0..count {
            entry += LENGTH;
            match rows.next() {
                Some(((columns, values), (&end, weight))) if end == entry && columns == shared => {
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                }
                _ => return done,
            }
        }
        if sums.contains(&0.0) {
            return done;
        }
        merged_columns.extend_from_slice(shared);
        merged_values.extend_from_slice(&sums);
        ends[done] = merged_columns.len();
    }
    ends.len()
}
