//! The Bellman operator for a search whose values settle. It passes over the actions that a bound rules out.
//!
//! If the values that a state can reach have moved by amounts that span d, then no action has gained more than γ·d on
//! another (Hastings, 1976). So a state whose best action still leads needs only that action's row. The leads allow for
//! rounding, so the result is as exact as a full pass, and certificates may rest on it.

mod pass;
mod ranking;

use std::{cell::OnceCell, ops::Range};

use mdp_analytic::{DistinctRows, NO_PAIR, PolicySystem, System, graph, kernel};
use mdp_core::{Discount, Mdp};

use crate::{
    bellman::{BackupError, Extent},
    step_costs::nearly_one,
};
use pass::{Choices, Pass};

pub(crate) struct Greedy<'a> {
    mdp: &'a Mdp,
    discount: f64,
    pub(crate) error: BackupError,
    /// The largest reward magnitude of all pairs.
    max_reward: f64,
    /// The first best pair of each state, at the last backup.
    pub(crate) pairs: Vec<u32>,
    /// A lower bound on how far that pair beat the others.
    leads: Vec<f64>,
    /// The values that the last backup was given.
    values: Vec<f64>,
    /// The blocks of states that each block can move to. Empty if the model is not banded.
    reaches: Vec<Range<usize>>,
    /// Looked for by the first backup that needs products.
    distinct: OnceCell<Option<DistinctRows>>,
    system: PolicySystem<'a>,
    /// Whether every backup is followed by a call of [`system`](Self::system). The rows of the best pairs are then copied
    /// at once, while they are in the cache.
    pub(crate) is_solved: bool,
}

impl<'a> Greedy<'a> {
    pub(crate) fn new(mdp: &'a Mdp, discount: Discount) -> Self {
        let count = mdp.state_count();
        let system = PolicySystem::new(mdp, if discount == Discount::ONE { nearly_one() } else { discount });
        Self {
            mdp,
            discount: discount.get(),
            error: BackupError::new(mdp),
            max_reward: kernel::largest(mdp.reward_magnitudes()),
            pairs: vec![NO_PAIR; count],
            leads: vec![0.0; count],
            values: vec![0.0; count],
            reaches: reaches(mdp, system.block_length()),
            distinct: OnceCell::new(),
            system,
            is_solved: false,
        }
    }

    /// The linear system of the best pairs.
    pub(crate) fn system(&mut self) -> &System<'static> {
        self.system.choose(&self.pairs)
    }

    /// Whether, on a sample of states, the best action was mostly no better than another.
    pub(crate) fn has_many_ties(&self) -> bool {
        let sample = || self.leads.iter().step_by((self.leads.len() / 64) | 1);
        2 * sample().filter(|&&lead| lead <= 0.0).count() > sample().count()
    }

    /// Writes Tv to `backups`, and returns how many states changed their pair.
    pub(crate) fn backup(&mut self, values: &[f64], backups: &mut [f64]) -> usize {
        if values.is_empty() {
            return 0;
        }
        let (extents, step) = (self.take_values(values), self.system.block_length());
        let (mdp, discount, uses_leads) = (self.mdp, self.discount, !self.has_many_ties());
        // A pair that ends the episode moves to a value of 0.
        let least = if mdp.has_endings() { [Extent::ZERO; 2] } else { [Extent::EMPTY; 2] };
        let joined =
            |extents: &[[Extent; 2]]| extents.iter().fold(least, |all, own| [all[0].join(own[0]), all[1].join(own[1])]);
        let everywhere = joined(&extents);
        let find = || DistinctRows::find(mdp);
        let distinct = if everywhere[0].width() > 0.0 { self.distinct.get_or_init(find).as_ref() } else { None };
        let shared = distinct.map(|rows| (rows.of_pair(), rows.products(values)));
        kernel::fold_each(
            backups
                .chunks_mut(step)
                .zip(self.pairs.chunks_mut(step).zip(self.leads.chunks_mut(step)))
                .zip(self.system.blocks()),
            #[inline(always)]
            |block, ((backups, (pairs, leads)), mut rows)| {
                let [ahead, moved] =
                    self.reaches.get(block).map_or(everywhere, |reach| joined(&extents[reach.clone()]));
                // Each end of the change is rounded once, and its width, the product and the sum once more.
                let gained = discount * moved.width() + 8.0 * f64::EPSILON * moved.largest();
                let open = if uses_leads { open_states(leads, gained) } else { None };
                // Each of two action values may be off by a backup's error, and so may their difference.
                let pass = Pass {
                    mdp,
                    discount,
                    values,
                    shared: shared.as_ref().map(|(of_pair, products)| (*of_pair, &products[..])),
                    ahead,
                    margin: 4.0 * self.error.bound(self.max_reward, ahead.largest()),
                    first: block * step,
                };
                let mut choices = Choices { pairs, leads, backups };
                if open.is_some() {
                    pass.follow(&mut rows, &mut choices);
                }
                let changed = pass.choose(open.as_deref(), &mut choices);
                if self.is_solved && changed > 0 {
                    rows.choose(choices.pairs);
                }
                changed
            },
            |left, right| left + right,
        )
    }

    /// Keeps the values. Returns, for each block, their extent and that of their change.
    fn take_values(&mut self, values: &[f64]) -> Vec<[Extent; 2]> {
        let step = self.system.block_length();
        let mut extents = vec![[Extent::EMPTY; 2]; values.len().div_ceil(step)];
        kernel::fold_each(
            self.values.chunks_mut(step).zip(values.chunks(step)).zip(&mut extents),
            #[inline(always)]
            |_, ((kept, values), extents)| {
                kernel::add_scaled(kept, -1.0, values);
                *extents = [Extent::of(values), Extent::of(kept)];
                kept.copy_from_slice(values);
            },
            |(), ()| (),
        );
        extents
    }
}

fn reaches(mdp: &Mdp, block_length: usize) -> Vec<Range<usize>> {
    let (count, (starts, columns, _)) = (mdp.state_count(), mdp.moves().parts());
    let mut reaches = Vec::new();
    if count > 4 * block_length && graph::is_banded(count, |state| mdp.successors(state)) {
        reaches.resize(count.div_ceil(block_length), 0..0);
        kernel::fold_each(
            reaches.iter_mut(),
            #[inline(always)]
            |block, reach| {
                let first = block * block_length;
                let pairs = mdp.pairs_of(first..count.min(first + block_length));
                let successors = &columns[starts[pairs.start]..starts[pairs.end]];
                let own = (first as u32, first as u32);
                let (low, high) = successors.iter().fold(own, |(low, high), &next| (low.min(next), high.max(next)));
                *reach = low as usize / block_length..high as usize / block_length + 1;
            },
            |(), ()| (),
        );
    }
    reaches
}

/// Lowers the leads by what others may have gained, and lists the states that have none left, unless most have none.
#[inline(always)]
fn open_states(leads: &mut [f64], gained: f64) -> Option<Vec<usize>> {
    let (mut open, mut count) = (vec![0; leads.len()], 0);
    for (index, lead) in leads.iter_mut().enumerate() {
        // The factor covers the rounding of this line.
        *lead = *lead * (1.0 - 2.0 * f64::EPSILON) - gained;
        open[count] = index;
        count += 1 - usize::from(*lead > 0.0);
    }
    open.truncate(count);
    // Rows that are read in order cost less than half of them scattered.
    (2 * count <= leads.len()).then_some(open)
}

#[cfg(test)]
mod tests {
    use mdp_core::MdpBuilder;
    use mdp_sim::domains;
    use rstest::rstest;

    use super::*;

    /// The second action is the safer, since the first may end the episode.
    fn with_endings() -> Mdp {
        let mut builder = MdpBuilder::new();
        for state in 0..50 {
            builder.transition(state, 0).add_sample(state + 1, 0.5, state as f64).add_terminated(0.5, state as f64);
            builder.add_row(state, 1, state, 1.0, 0.0);
        }
        builder.build().unwrap()
    }

    /// From none to eight actions, and up to ten in later states.
    fn with_uneven_actions() -> Mdp {
        let mut builder = MdpBuilder::new();
        for state in 0..400 {
            for action in 0..state * 7 % if state < 300 { 9 } else { 11 } {
                builder.add_row(state, action, (state * 31 + action * 57) % 400, 1.0, ((state + action) as f64).cos());
            }
        }
        builder.build().unwrap()
    }

    /// A dozen actions, each of which leads to one of 200 positions, but none in a few states.
    fn with_shared_rows() -> Mdp {
        let mut builder = MdpBuilder::new();
        for (state, action) in (0..1_500).flat_map(|state| (0..12).map(move |action| (state, action))) {
            let (position, reward) = ((state * 7 + action * 31) % 200, ((state + action) as f64).cos());
            for entry in (0..8).filter(|_| state % 97 != 5) {
                builder.add_row(state, action, position * 6 + entry * 41, 0.125, reward);
            }
        }
        let mdp = builder.build().unwrap();
        assert!(DistinctRows::find(&mdp).is_some());
        mdp
    }

    #[test]
    fn a_lead_too_large_for_a_float_wears_away() {
        let mut builder = MdpBuilder::new();
        builder
            .add_row(0, 0, 1, 1.0, 9e307)
            .add_row(0, 1, 2, 1.0, -9e307)
            .add_row(1, 0, 1, 1.0, -1e307)
            .add_row(2, 0, 2, 1.0, 1e307);
        let plan = crate::solve_horizon(&builder.build().unwrap(), 15, Discount::ONE, &Default::default()).unwrap();
        assert!((plan.values[0].values[0] - 5e307).abs() <= plan.values[0].error_bound);
    }

    #[rstest]
    #[case(domains::garnet(2_000, 4, 6, 1).unwrap())]
    #[case(domains::garnet(100, 40, 3, 1).unwrap())]
    #[case(domains::inventory(1_500, 20, 12).unwrap())]
    #[case(domains::inventory(400, 20, 12).unwrap())]
    #[case(with_shared_rows())]
    #[case(with_endings())]
    #[case(domains::garnet(200, 11, 3, 1).unwrap())]
    #[case(with_uneven_actions())]
    #[case({ let mut mdp = domains::garnet(300, 70, 2, 1).unwrap(); mdp.clear_rewards(); mdp })]
    fn gives_what_a_full_pass_gives(#[case] mdp: Mdp) {
        let (count, mut greedy) = (mdp.state_count(), Greedy::new(&mdp, Discount::new(0.9).unwrap()));
        let (mut values, mut backups) = (vec![0.0; count], vec![0.0; count]);
        for round in 0..60 {
            greedy.backup(&values, &mut backups);
            for state in (0..count).filter(|&state| !mdp.is_terminal(state)) {
                let worth = |pair: usize| mdp.rewards()[pair] + 0.9 * mdp.moves().row(pair).dot(&values);
                let best = mdp.pairs(state).map(worth).fold(f64::NEG_INFINITY, f64::max);
                assert!((backups[state] - best).abs() < 1e-10 && best - worth(greedy.pairs[state] as usize) < 1e-10);
            }
            // Small rough changes, a jump of all values, and a jump of a few.
            for (state, value) in values.iter_mut().enumerate() {
                *value += match round % 6 {
                    2 => 7.0,
                    4 => f64::from(state.abs_diff(round * 97 % count) < 3) * 30.0,
                    _ => 0.02 * ((state * state + round / 20) as f64).sin(),
                };
            }
        }
    }
}
