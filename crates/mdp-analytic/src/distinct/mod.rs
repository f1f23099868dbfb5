//! The distinct rows of a model whose pairs share them.
//!
//! Often an action has a sure effect, and chance acts on the result: stock is ordered and then sold. All pairs with the
//! same *post-decision state* (Powell, 2011) then have the same row, and one product serves them all.

mod dictionary;
mod estimate;

use mdp_core::{Mdp, SparseRows};

use crate::{graph, kernel};
use dictionary::Dictionary;

/// The entries from which the sample that tells whether rows are shared costs little beside a solve.
const LEAST_ENTRIES: usize = 1 << 17;
/// Shorter rows are multiplied about as fast as they are looked up.
const LEAST_LENGTH: usize = 6;
/// How many pairs must share a row on average for a search, which makes few passes.
const LEAST_SHARING_IN_SEARCH: f64 = 14.0;
/// The same for a chain, which makes many.
const LEAST_SHARING_IN_CHAIN: f64 = 7.0;
/// Each thread that finds them may keep a copy of the distinct rows.
const MOST_PARTS: usize = 8;

/// Each row of a model once, or nearly so, and the one that each pair has.
#[derive(Clone, Debug)]
pub struct DistinctRows {
    rows: SparseRows,
    of_pair: Vec<u32>,
}

impl DistinctRows {
    /// Those for a search, or `None` unless a sample shows that they repay the two or three passes that finding them costs.
    /// Pairs share a row only if theirs are equal in every entry.
    pub fn find(mdp: &Mdp) -> Option<Self> {
        Self::expected_count(mdp, LEAST_SHARING_IN_SEARCH).map(|expected| Self::new(mdp, expected))
    }

    /// Those for the chain of a random policy, or `None` if its rows are better merged: where they must overlap for want
    /// of room, or where the chain is deep, and so likely to be factored.
    pub(crate) fn for_chain(mdp: &Mdp) -> Option<Self> {
        let count = mdp.state_count();
        let expected = (count * count > mdp.moves().entry_count())
            .then(|| Self::expected_count(mdp, LEAST_SHARING_IN_CHAIN))??;
        (!graph::is_deep(count, |state| mdp.successors(state))).then(|| Self::new(mdp, expected))
    }

    /// About how many there are, if each serves at least so many pairs.
    fn expected_count(mdp: &Mdp, least_sharing: f64) -> Option<usize> {
        let are_few = |distinct: &f64| least_sharing * distinct <= mdp.pair_count() as f64;
        let is_large = mdp.moves().entry_count() >= LEAST_ENTRIES.max(LEAST_LENGTH * mdp.pair_count());
        // Models seldom have far fewer distinct rows than states, so most are spared the sample.
        let may_be_few = is_large && are_few(&(0.75 * mdp.state_count() as f64));
        may_be_few.then(|| estimate::distinct_count(mdp.moves())).filter(are_few).map(|count| count as usize)
    }

    fn new(mdp: &Mdp, expected: usize) -> Self {
        let (mut of_pair, parts) = (vec![0; mdp.pair_count()], rayon::current_num_threads().min(MOST_PARTS));
        Self { rows: Dictionary::of(mdp.moves(), 0, &mut of_pair, expected, parts).rows, of_pair }
    }

    /// Where each pair's product lies among the [`products`](Self::products).
    pub fn of_pair(&self) -> &[u32] {
        &self.of_pair
    }

    /// The product of each row with `vector`.
    pub fn products(&self, vector: &[f64]) -> Vec<f64> {
        let mut products = vec![0.0; self.rows.row_count()];
        kernel::for_blocks([&mut products], self.rows.entry_count(), |first, [products]| {
            self.rows.multiply(first, vector, products);
        });
        products
    }

    /// Writes the mean of the pairs' `products` for each state from `first` on. [`Row::dot`](mdp_core::Row::dot) would not
    /// do, since it needs columns that increase.
    #[inline(always)]
    pub(crate) fn mix(&self, (mdp, probabilities): (&Mdp, &[f64]), products: &[f64], first: usize, means: &mut [f64]) {
        let mut pair = mdp.pairs_of(first..first).start;
        for (count, mean) in mdp.pair_counts(first..first + means.len()).zip(means) {
            let (places, last_places) = self.of_pair[pair..pair + count].as_chunks::<4>();
            let (weights, last_weights) = probabilities[pair..pair + count].as_chunks::<4>();
            let mut sums = [0.0; 4];
            for (places, weights) in places.iter().zip(weights) {
                (0..4).for_each(|lane| sums[lane] += weights[lane] * products[places[lane] as usize]);
            }
            for (lane, (&place, weight)) in (0..3).zip(last_places.iter().zip(last_weights)) {
                sums[lane] += weight * products[place as usize];
            }
            (*mean, pair) = ((sums[0] + sums[2]) + (sums[1] + sums[3]), pair + count);
        }
    }
}

#[cfg(test)]
mod tests {
    use mdp_core::MdpBuilder;
    use mdp_sim::domains;
    use rstest::rstest;

    use super::*;

    /// Rows of every length up to `longest`, in kinds that differ in one column or probability, wherever that lies.
    fn nearly_equal(longest: usize) -> Mdp {
        let mut builder = MdpBuilder::new();
        for (state, action) in (0..300).flat_map(|state| (0..12).map(move |action| (state, action))) {
            let (length, odd, kind) = (state % (longest + 1), action % 4 + state / 150 * 14, action / 4);
            for entry in 0..length {
                let next = 2 * entry + usize::from(kind == 1 && entry == odd);
                let shift = if kind == 2 && odd + 1 < length {
                    f64::from(entry == odd) - f64::from(entry == odd + 1)
                } else {
                    0.0
                };
                builder.add_row(state, action, next, (1.0 + shift / 2.0) / 64.0, 0.0);
            }
            builder.transition(state, action).add_terminated(1.0 - length as f64 / 64.0, 0.0);
        }
        builder.build().unwrap()
    }

    /// A table that is far too small must cost only repeats.
    #[rstest]
    fn each_pair_keeps_its_own_row(
        #[values(9, 40)] longest: usize,
        #[values(1, 2, 5)] parts: usize,
        #[values(0, 2_000)] expected: usize,
    ) {
        let mdp = nearly_equal(longest);
        let mut places = vec![0; mdp.pair_count()];
        let rows = Dictionary::of(mdp.moves(), 0, &mut places, expected, parts).rows;
        assert!(places.iter().enumerate().all(|(pair, &place)| rows.row(place as usize) == mdp.moves().row(pair)));
        assert!(expected == 0 || 2 * rows.row_count() < places.len(), "{}", rows.row_count());
    }

    #[test]
    fn they_are_found_where_pairs_share_rows_and_nowhere_else() {
        let found = DistinctRows::find(&domains::inventory(1_000, 20, 12).unwrap()).unwrap();
        assert_eq!(found.rows.row_count(), 1_000);
        assert!(DistinctRows::find(&domains::garnet(1_000, 20, 12, 1).unwrap()).is_none());
    }
}
