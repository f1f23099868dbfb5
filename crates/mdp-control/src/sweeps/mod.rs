//! Gauss-Seidel sweeps, which carry value across a whole model at once.

mod schedule;
mod update;

use mdp_analytic::{graph, kernel};
use mdp_core::Mdp;

pub(crate) use schedule::Sweeper;
use update::{Shape, Updater};

/// States are taken in groups of this many, each by the loop that suits it.
const GROUP: usize = 16;

/// Whether a pass over all actions costs about as little as a step of a linear solver.
pub(crate) fn has_short_rows(mdp: &Mdp) -> bool {
    mdp.branch_count() <= 64 * mdp.state_count()
}

#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    Plain,
    /// It solves for the time that each action stays put. That costs twice as much, and carries value further.
    Waiting,
}

/// The order of Gauss-Seidel sweeps.
pub(crate) enum SweepOrder {
    /// The states' own, with the shape of each group that has one.
    Own(Vec<Option<Shape>>),
    /// A banded one.
    Banded(Vec<u32>),
}

impl SweepOrder {
    /// `None` if value spreads fast enough without sweeps. It does not on a deep graph, or along sure moves.
    pub(crate) fn new(mdp: &Mdp) -> Option<Self> {
        let (count, successors) = (mdp.state_count(), |state| mdp.successors(state));
        let is_deep = graph::is_deep(count, successors);
        if is_deep && !graph::is_banded(count, successors) {
            return Some(Self::Banded(graph::banded_order(count, successors)));
        }
        (is_deep || 2 * mdp.branch_count() <= 3 * mdp.pair_count()).then(|| Self::Own(shapes(mdp)))
    }

    /// An order of the graph of each pair's likeliest move, which may be deep where rare jumps make the whole shallow.
    fn along_likely_moves(mdp: &Mdp) -> Self {
        let likeliest = |(state, pair): (usize, usize)| {
            let others = mdp.moves().row(pair).iter().filter(|entry| entry.0 != state);
            others.max_by(|left, right| left.1.total_cmp(&right.1)).map_or(state, |entry| entry.0) as u32
        };
        let successors: Vec<u32> = mdp.all_pairs().map(likeliest).collect();
        Self::Banded(graph::banded_order(mdp.state_count(), |state| &successors[mdp.pairs(state)]))
    }

    /// Visits the states forward, then backward, so that value can cross the whole model either way.
    #[inline(always)]
    pub(crate) fn there_and_back(&self, count: usize, mut visit: impl FnMut(usize)) {
        kernel::vectorized(
            #[inline(always)]
            || {
                for turn in 0..2 * count {
                    let place = turn.min(2 * count - 1 - turn);
                    visit(self.state(place));
                }
            },
        );
    }

    /// Sweeps one copy of the values forward and another backward, at once, and keeps the better of each.
    fn sweep(&self, sweep: Sweep, mdp: &Mdp, discount: f64, values: &mut [f64]) {
        let (count, mut backward) = (values.len(), values.to_vec());
        kernel::fold_each(
            [&mut *values, &mut backward].into_iter(),
            #[inline(always)]
            |direction, values| {
                let (mut updater, is_backward) = (Updater { mdp, discount, values }, direction == 1);
                for group in in_turn(0..count.div_ceil(GROUP), is_backward) {
                    let places = group * GROUP..count.min((group + 1) * GROUP);
                    let shape = if let Self::Own(shapes) = self { shapes[group] } else { Shape::of_all(mdp) };
                    updater.update(self, places, shape, (sweep, is_backward));
                }
            },
            |(), ()| (),
        );
        kernel::for_blocks(
            [values],
            count,
            #[inline(always)]
            |offset, [values]| {
                values.iter_mut().zip(&backward[offset..]).for_each(|(value, backward)| *value = value.max(*backward));
            },
        );
    }

    #[inline(always)]
    fn state(&self, place: usize) -> usize {
        if let Self::Banded(order) = self { order[place] as usize } else { place }
    }
}

#[inline(always)]
fn in_turn(range: std::ops::Range<usize>, is_backward: bool) -> impl Iterator<Item = usize> {
    (0..range.len()).map(move |turn| if is_backward { range.end - 1 - turn } else { range.start + turn })
}

fn shapes(mdp: &Mdp) -> Vec<Option<Shape>> {
    let mut shapes = vec![None; mdp.state_count().div_ceil(GROUP)];
    kernel::for_blocks(
        [&mut shapes],
        mdp.pair_count(),
        #[inline(always)]
        |offset, [shapes]| {
            for (group, shape) in (offset..).zip(shapes) {
                *shape = Shape::of(mdp, group * GROUP..mdp.state_count().min((group + 1) * GROUP));
            }
        },
    );
    shapes
}

#[cfg(test)]
mod tests {
    use mdp_core::MdpBuilder;
    use mdp_sim::{Grid, domains};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Grid::new(23, 41).success(0.8).step_reward(-1.0).terminal((22, 40)).build().unwrap())]
    #[case(domains::garnet(500, 4, 1, 1).unwrap())]
    #[case(domains::queue(100).unwrap())]
    #[case(uneven(2))]
    #[case(uneven(5))]
    #[case(uneven(7))]
    fn every_loop_gives_what_the_definition_does(
        #[case] mdp: Mdp,
        #[values(Sweep::Plain, Sweep::Waiting)] sweep: Sweep,
    ) {
        let count = mdp.state_count();
        assert!(shapes(&mdp).iter().any(Option::is_some));
        let first: Vec<f64> = (0..count).map(|state| (state as f64).sin()).collect();
        for order in [
            SweepOrder::Own(shapes(&mdp)),
            SweepOrder::Banded((0..count as u32).map(|place| place ^ u32::from(place < 64)).collect()),
        ] {
            let [forward, backward] = [false, true].map(|is_backward| {
                let mut values = first.clone();
                for state in in_turn(0..count, is_backward).map(|place| order.state(place)) {
                    let worth = |pair: usize| {
                        let row = mdp.moves().row(pair);
                        let stays: f64 = row
                            .iter()
                            .filter(|entry| sweep == Sweep::Waiting && entry.0 == state)
                            .map(|entry| entry.1)
                            .sum();
                        (mdp.rewards()[pair] + 0.9 * (row.dot(&values) - stays * values[state])) / (1.0 - 0.9 * stays)
                    };
                    values[state] = mdp.pairs(state).map(worth).reduce(f64::max).unwrap_or(0.0);
                }
                values
            });
            let mut values = first.clone();
            order.sweep(sweep, &mdp, 0.9, &mut values);
            assert!((0..count).all(|state| (values[state] - forward[state].max(backward[state])).abs() < 1e-11));
        }
    }

    /// From none to three actions, whose rows have from none to `longest` moves.
    fn uneven(longest: usize) -> Mdp {
        let mut builder = MdpBuilder::new();
        for (state, action) in (0..200).flat_map(|state| (0..state % 4).map(move |action| (state, action))) {
            let (length, reward) =
                ((state / 3 + action) % (longest.min(1 + state / 16) + 1), ((state + action) as f64).cos());
            (0..length).for_each(|entry| _ = builder.add_row(state, action, (state + entry * 17) % 200, 1.0, reward));
            if length == 0 {
                builder.transition(state, action).add_terminated(1.0, reward);
            }
        }
        builder.build_normalized().unwrap()
    }
}
