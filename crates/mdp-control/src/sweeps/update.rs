//! Gives states their best action value, one after another.

use std::{hint::select_unpredictable, ops::Range};

use mdp_core::{Mdp, Row, cpu::prefetch};

use super::{Sweep, SweepOrder, in_turn};

/// Longer waits would magnify rounding.
const LONGEST_WAIT: f64 = 20.0;
/// How many entries ahead a sweep asks for.
const AHEAD: isize = 256;
/// The longest row that has loops of its own.
const SHORT: usize = 5;

/// What consecutive states with short rows have in common.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// Their number of actions, if they have as many and all rows are equally long; or else 0.
    actions: u32,
    longest: u8,
}

impl Shape {
    #[inline(always)]
    pub(super) fn of(mdp: &Mdp, states: Range<usize>) -> Option<Self> {
        let pairs = mdp.pairs_of(states.clone());
        let starts = &mdp.moves().parts().0[pairs.start..=pairs.end];
        let longest = starts[1..].iter().zip(starts).fold(0, |longest, (end, start)| longest.max(end - start));
        let is_even = starts[pairs.len()] - starts[0] == longest * pairs.len();
        let actions = mdp.even_pair_count(states).filter(|_| is_even).unwrap_or(0) as u32;
        (1..=SHORT).contains(&longest).then_some(Self { actions, longest: longest as u8 })
    }

    /// That of any states of the model, in any order. Only consecutive ones may have a number of `actions`.
    pub(super) fn of_all(mdp: &Mdp) -> Option<Self> {
        (1..=SHORT).contains(&mdp.most_branches()).then_some(Self { actions: 0, longest: mdp.most_branches() as u8 })
    }
}

pub(super) struct Updater<'a> {
    pub(super) mdp: &'a Mdp,
    pub(super) discount: f64,
    pub(super) values: &'a mut [f64],
}

/// From `SHORT - length` on, they keep the first `length` terms.
const MASKS: [u64; 2 * SHORT] = [!0, !0, !0, !0, !0, 0, 0, 0, 0, 0];

#[inline(always)]
fn masked(number: f64, mask: u64) -> f64 {
    f64::from_bits(number.to_bits() & mask)
}

impl Updater<'_> {
    /// Updates the states at some `places` of an order. It is faster if they have a `shape`.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        order: &SweepOrder,
        places: Range<usize>,
        shape: Option<Shape>,
        (sweep, backward): (Sweep, bool),
    ) {
        macro_rules! by_length {
            ($($length:literal)*) => {
                match (shape.map_or((0, 0), |shape| (shape.longest, shape.actions as usize)), sweep) {
                    $((($length, 0), Sweep::Plain) => self.update_each::<$length, false>(order, places, backward),
                    (($length, actions), Sweep::Plain) => self.update_fixed::<$length>(places, actions, backward),
                    (($length, _), Sweep::Waiting) => self.update_each::<$length, true>(order, places, backward),)*
                    (_, Sweep::Plain) => self.update_each::<0, false>(order, places, backward),
                    (_, Sweep::Waiting) => self.update_each::<0, true>(order, places, backward),
                }
            };
        }
        by_length!(1 2 3 4 5);
    }

    /// Unless `LONGEST` is 0, each row is read as that long and the surplus is masked, so that no branch tells its end.
    #[inline(always)]
    fn update_each<const LONGEST: usize, const WAITS: bool>(
        &mut self,
        order: &SweepOrder,
        places: Range<usize>,
        is_backward: bool,
    ) {
        let lead = if is_backward { -AHEAD } else { AHEAD }.cast_unsigned();
        let (mdp, discount, values) = (self.mdp, self.discount, &mut *self.values);
        let ((starts, columns, probabilities), rewards) = (mdp.moves().parts(), mdp.rewards());
        let probabilities = &probabilities[..columns.len()];
        for place in in_turn(places, is_backward) {
            let state = order.state(place);
            let (pairs, own) = (mdp.pairs(state), values[state]);
            prefetch(rewards, pairs.start.wrapping_add(lead));
            prefetch(starts, pairs.start.wrapping_add(lead));
            let mut best = if pairs.is_empty() { 0.0 } else { f64::NEG_INFINITY };
            for (reward, &[start, end]) in rewards[pairs.clone()].iter().zip(starts[pairs.start..].array_windows()) {
                prefetch(probabilities, start.wrapping_add(lead));
                prefetch(columns, start.wrapping_add(lead));
                let (mut ahead, mut stays) = (-0.0, 0.0);
                if LONGEST > 0
                    && let Some(own_columns) = columns[start..].first_chunk::<LONGEST>()
                {
                    let masks = &MASKS[SHORT - (end - start).min(SHORT)..][..LONGEST];
                    for ((&column, &probability), &mask) in
                        own_columns.iter().zip(&probabilities[start..][..LONGEST]).zip(masks)
                    {
                        ahead += masked(probability * values[column as usize], mask);
                        stays += masked(probability, mask & u64::from(column as usize == state).wrapping_neg());
                    }
                } else {
                    let row = Row { columns: &columns[start..end], values: &probabilities[start..end] };
                    ahead = row.dot(values);
                    if WAITS {
                        stays =
                            row.iter().fold(0.0, |stays, entry| select_unpredictable(entry.0 == state, entry.1, stays));
                    }
                }
                let mut value = reward + discount * ahead;
                if WAITS {
                    value = own + (value - own) * (1.0 - discount * stays).max(LONGEST_WAIT.recip()).recip();
                }
                best = if value > best { value } else { best };
            }
            values[state] = best;
        }
    }

    /// For consecutive states whose rows are all alike, which is up to twice as fast for not looking where each starts.
    #[inline(always)]
    fn update_fixed<const LENGTH: usize>(&mut self, states: Range<usize>, actions: usize, is_backward: bool) {
        let (mdp, discount, values) = (self.mdp, self.discount, &mut *self.values);
        let (pairs, (starts, columns, probabilities)) = (mdp.pairs_of(states.clone()), mdp.moves().parts());
        let (first, rewards) = (starts[pairs.start], &mdp.rewards()[pairs]);
        let columns = &columns[first..].as_chunks::<LENGTH>().0[..rewards.len()];
        let probabilities = &probabilities[first..].as_chunks::<LENGTH>().0[..rewards.len()];
        let ahead = if is_backward { -AHEAD } else { AHEAD }.cast_unsigned();
        for index in in_turn(0..states.len(), is_backward) {
            let mut best = f64::NEG_INFINITY;
            for pair in index * actions..(index + 1) * actions {
                prefetch(&probabilities[pair], ahead);
                prefetch(&columns[pair], ahead);
                let mut value = rewards[pair];
                for (&column, probability) in columns[pair].iter().zip(&probabilities[pair]) {
                    value += discount * probability * values[column as usize];
                }
                best = if value > best { value } else { best };
            }
            values[states.start + index] = best;
        }
    }
}
