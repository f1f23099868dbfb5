//! A copy of P in `f32`, whose products take about two thirds of the time. They serve for the last seven digits of a
//! solve. Vectors and sums stay in `f64`, because BiCGStab needs a product that is exactly linear.
//!
//! Rows of like length lie side by side in fours (SELL-C-σ; Kreutzer and others, 2014). Few loops then end where the
//! processor did not expect it.

use std::ops::Range;

use mdp_core::{Row, cpu::prefetch};

use crate::{Side, System, kernel, moves::Moves, system::Product};

/// The factor by which the residual may fall before the copy's rounding shows in it.
pub(super) const MOST_GAIN: f64 = 1e7;
/// The copy costs two products. It wins them back in a solve whose residual has yet to fall by this factor.
pub(super) const LEAST_GAIN: f64 = 1e3;
/// The work for which the copy pays. The most of it adds about 270 MB.
const WORTHWHILE: Range<usize> = 1 << 15..1 << 25;
const LANES: usize = 4;
/// Rows are sorted by length among this many.
const WINDOW: usize = 128;
/// How many fours of entries before they are needed they are asked for.
const AHEAD: usize = 64;

/// [`LEAST_GAIN`] for plain steps, of which it takes six. On random rows of k entries, each may gain a factor of 0.75·√k.
pub(super) fn least_plain_gain(system: &System) -> f64 {
    (0.56 * system.moves.work() as f64 / system.size() as f64).powi(3).max(LEAST_GAIN)
}

pub(super) struct Narrow {
    discount: f64,
    block_length: usize,
    blocks: Vec<Block>,
}

#[derive(Clone, Default)]
struct Block {
    /// The places of four rows in their window, and the length of the longest.
    groups: Vec<([u8; LANES], u32)>,
    /// One entry of each row of a group; 0 where a row has ended.
    entries: Vec<([u32; LANES], [f32; LANES])>,
    /// What stands for 1 on the diagonal, so that each rounded row keeps its leak, however small.
    ones: Vec<f64>,
}

impl Narrow {
    pub(super) fn suits(system: &System, side: Side) -> bool {
        side == Side::Direct
            && !matches!(*system.moves, Moves::Dense { .. } | Moves::Runs(_) | Moves::Mixed { distinct: Some(_), .. })
            && WORTHWHILE.contains(&system.moves.work())
    }

    pub(super) fn new(system: &System) -> Self {
        let (count, discount) = (system.size(), system.discount);
        let block_length = kernel::block_length(count, system.moves.work());
        let mut blocks = vec![Block::default(); count.div_ceil(block_length)];
        kernel::fold_each(
            blocks.iter_mut().zip(system.leaks.chunks(block_length)),
            #[inline(always)]
            |index, (block, leaks)| {
                *block = Block::new(&system.moves, index * block_length..index * block_length + leaks.len());
                let mut sums = vec![0.0; leaks.len()];
                block.multiply(|_| 1.0, &mut sums);
                block.ones = sums.iter().zip(leaks).map(|(sum, leak)| leak + discount * sum).collect();
            },
            |(), ()| (),
        );
        Self { discount, block_length, blocks }
    }
}

impl Product for Narrow {
    fn write(&self, x: &[f64], _: &[f64], first: usize, product: &mut [f64]) {
        let block = &self.blocks[first / self.block_length];
        kernel::vectorized(
            #[inline(always)]
            move || {
                block.multiply(|column| x[column], product);
                for ((entry, own), one) in product.iter_mut().zip(&x[first..]).zip(&block.ones) {
                    *entry = one * own - self.discount * *entry;
                }
            },
        );
    }
}

impl Block {
    #[inline(always)]
    fn new(moves: &Moves, states: Range<usize>) -> Self {
        let (mut groups, mut keys) = (Vec::with_capacity(states.len().div_ceil(LANES)), Vec::with_capacity(WINDOW));
        for first in states.clone().step_by(WINDOW) {
            keys.clear();
            for place in 0..WINDOW.min(states.end - first) {
                let mut length = 0;
                for_each_part(moves, first + place, |_, row| length += row.columns.len());
                keys.push(length * WINDOW + place);
            }
            keys.sort_unstable();
            // A short group repeats its last row.
            groups.extend(keys.chunks(LANES).map(|keys| {
                let places = std::array::from_fn(|lane| (keys[lane.min(keys.len() - 1)] % WINDOW) as u8);
                (places, (keys[keys.len() - 1] / WINDOW) as u32)
            }));
        }
        let mut entries = vec![([0; LANES], [0.0; LANES]); groups.iter().map(|group| group.1 as usize).sum()];
        let mut start = 0;
        for (index, &(places, length)) in groups.iter().enumerate() {
            let first = states.start + index * LANES / WINDOW * WINDOW;
            for (lane, place) in places.into_iter().enumerate() {
                let mut end = start;
                for_each_part(
                    moves,
                    first + usize::from(place),
                    #[inline(always)]
                    |weight, row| {
                        for (entry, (next, probability)) in entries[end..].iter_mut().zip(row.iter()) {
                            (entry.0[lane], entry.1[lane]) = (next as u32, (weight * probability) as f32);
                        }
                        end += row.columns.len();
                    },
                );
            }
            start += length as usize;
        }
        Self { groups, entries, ones: Vec::new() }
    }

    #[inline(always)]
    fn multiply(&self, x: impl Fn(usize) -> f64, products: &mut [f64]) {
        let mut later = &self.entries[..];
        for (groups, products) in self.groups.chunks(WINDOW / LANES).zip(products.chunks_mut(WINDOW)) {
            for (places, length) in groups {
                let mut sums = [0.0; LANES];
                for entry @ (columns, values) in later.split_off(..*length as usize).expect("each group has entries") {
                    prefetch(std::slice::from_ref(entry), AHEAD);
                    for lane in 0..LANES {
                        sums[lane] += f64::from(values[lane]) * x(columns[lane] as usize);
                    }
                }
                places.iter().zip(sums).for_each(|(&place, sum)| products[usize::from(place)] = sum);
            }
        }
    }
}

/// The order of a row's entries does not matter here, so a joined one is taken whole.
#[inline(always)]
fn for_each_part<'a>(moves: &'a Moves, state: usize, mut visit: impl FnMut(f64, Row<'a>)) {
    if let Moves::Joined(rows) = moves { visit(1.0, rows.row(state)) } else { moves.for_each_part(state, visit) }
}

#[cfg(test)]
mod tests {
    use mdp_core::{Discount, Mdp, Policy};
    use mdp_sim::domains;
    use rstest::rstest;

    use super::*;
    use crate::Chain;

    /// Rounding `f32` probabilities must cost digits of the differences of x, and none of x's far larger level.
    #[rstest]
    #[case::mixed(domains::garnet(3_001, 3, 12, 1).unwrap())]
    #[case::joined(domains::garnet(9_003, 4, 1, 1).unwrap())]
    #[case::uneven(domains::popular(2_050, 4, 8, 1).unwrap())]
    #[case::merged(domains::queue(20_001).unwrap())]
    fn its_product_is_the_exact_one_to_seven_digits(#[case] mdp: Mdp) {
        let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(0.999_999).unwrap());
        let (narrow, x): (_, Vec<f64>) =
            (Narrow::new(&system), (0..system.size()).map(|state| 1e6 + kernel::noise(state)).collect());
        let [mut exact, mut found] = [(); 2].map(|()| vec![0.0; x.len()]);
        system.multiply(Side::Direct, &x, &mut exact);
        kernel::for_blocks([&mut found], system.moves.work(), |first, [block]| narrow.write(&x, &x, first, block));
        kernel::add_scaled(&mut found, -1.0, &exact);
        assert!(narrow.blocks.len() > 1 && kernel::largest(&found) < 1.0 / MOST_GAIN, "{}", kernel::largest(&found));
    }
}
