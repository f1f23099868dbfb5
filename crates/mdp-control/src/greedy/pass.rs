//! One block's part of a backup.

use std::ops::Range;

use mdp_analytic::{PolicyBlock, kernel};
use mdp_core::{Mdp, cpu::prefetch};

use super::ranking::{Ranking, WINDOW, greatest_below};
use crate::bellman::Extent;

/// From this many actions, those whose reward alone rules them out are worth looking for.
const MANY_ACTIONS: usize = 16;
/// How many open states ahead their rows are asked for.
const AHEAD: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub(super) mdp: &'a Mdp,
    pub(super) discount: f64,
    pub(super) values: &'a [f64],
    /// Where pairs share rows: the place of each pair's, and the product of each with the values.
    pub(super) shared: Option<(&'a [u32], &'a [f64])>,
    /// The extent of the values that the block can reach.
    pub(super) ahead: Extent,
    /// What rounding may add to the difference of two action values.
    pub(super) margin: f64,
    /// The block's first state.
    pub(super) first: usize,
}

/// What a backup finds for each state of a block.
pub(super) struct Choices<'a> {
    pub(super) pairs: &'a mut [u32],
    pub(super) leads: &'a mut [f64],
    pub(super) backups: &'a mut [f64],
}

/// What ranking one state leaves for the next.
#[derive(Default)]
struct Scratch {
    worths: Vec<f64>,
    rivals: Vec<usize>,
    /// Whether rewards have failed to rule out most of some state's actions.
    has_too_many_rivals: bool,
}

impl Choices<'_> {
    /// Records the rankings of the states at `indices`, and returns how many changed their pair.
    #[inline(always)]
    fn record(&mut self, indices: Range<usize>, margin: f64, mut rank: impl FnMut(usize) -> Ranking) -> usize {
        let (pairs, leads) = (&mut self.pairs[indices.clone()], &mut self.leads[indices.clone()]);
        let (backups, mut changed) = (&mut self.backups[indices], 0);
        for index in 0..pairs.len() {
            changed += rank(index).record(margin, &mut pairs[index], &mut leads[index], &mut backups[index]);
        }
        changed
    }
}

impl Pass<'_> {
    /// Writes the value of each state's present pair.
    #[inline(always)]
    pub(super) fn follow(&self, rows: &mut PolicyBlock, choices: &mut Choices) {
        if let Some((of_pair, products)) = self.shared {
            for (backup, &pair) in choices.backups.iter_mut().zip(&*choices.pairs) {
                *backup = of_pair.get(pair as usize).map_or(0.0, |&place| products[place as usize]);
            }
        } else {
            rows.choose(choices.pairs);
            rows.multiply(self.values, choices.backups);
        }
        for (backup, &pair) in choices.backups.iter_mut().zip(&*choices.pairs) {
            *backup = self.mdp.rewards().get(pair as usize).map_or(0.0, |reward| reward + self.discount * *backup);
        }
    }

    /// Finds the best pair of each `open` state afresh, or of every state, and returns how many changed.
    #[inline(always)]
    pub(super) fn choose(&self, open: Option<&[usize]>, choices: &mut Choices) -> usize {
        let (Self { mdp, first, margin, .. }, count) = (*self, choices.pairs.len());
        let has_many = mdp.pairs_of(first..first + count).len() >= MANY_ACTIONS * count;
        if open.is_none() && !has_many {
            return self.choose_all(choices);
        }
        let (mut changed, mut scratch) = (0, Scratch::default());
        for position in 0..open.map_or(count, <[_]>::len) {
            if let Some(open) = open.filter(|_| !has_many && self.shared.is_none()) {
                self.ask_for(&open[position..]);
            }
            let index = open.map_or(position, |open| open[position]);
            changed += choices.record(
                index..index + 1,
                margin,
                #[inline(always)]
                |_| self.rank(mdp.pairs(first + index), &mut scratch),
            );
        }
        changed
    }

    /// Asks for the rows of a state soon to come, and for where those of a later one are.
    #[inline(always)]
    fn ask_for(&self, coming: &[usize]) {
        let (Self { mdp, first, .. }, (starts, columns, values)) = (*self, self.mdp.moves().parts());
        if let Some(later) = coming.get(3 * AHEAD) {
            let pairs = mdp.pairs(first + later);
            prefetch(starts, pairs.start);
            prefetch(starts, pairs.end);
            prefetch(mdp.rewards(), pairs.start);
        }
        if let Some(soon) = coming.get(AHEAD) {
            let pairs = mdp.pairs(first + soon);
            for entry in (starts[pairs.start]..starts[pairs.end]).step_by(8).take(16) {
                prefetch(columns, entry);
                prefetch(values, entry);
            }
        }
    }

    /// The same for every state, from every row.
    #[inline(always)]
    fn choose_all(&self, choices: &mut Choices) -> usize {
        const GROUP: usize = 64;
        let (Self { mdp, first, margin, .. }, count) = (*self, choices.pairs.len());
        let (mut changed, mut worths) = (0, Vec::new());
        for from in (0..count).step_by(GROUP) {
            let indices = from..count.min(from + GROUP);
            let states = first + indices.start..first + indices.end;
            let pairs = mdp.pairs_of(states.clone());
            kernel::ask_after(mdp, &pairs, mdp.rewards());
            self.worths(pairs.clone(), &mut worths);
            let worths = &worths[..];
            // States with equally few actions are ranked side by side, by vector instructions.
            macro_rules! by_actions {
                ($($actions:literal)*) => {
                    match mdp.even_pair_count(states.clone()) {
                        $(Some($actions) => {
                            let worths = &worths.as_chunks::<$actions>().0[..indices.len()];
                            choices.record(indices, margin, #[inline(always)] |index| {
                                Ranking::of(pairs.start + $actions * index, &worths[index])
                            })
                        })*
                        _ if mdp.pair_counts(states.clone()).fold(0, usize::max) <= WINDOW => {
                            choices.record(indices, margin, #[inline(always)] |index| {
                                let own = mdp.pairs(states.start + index);
                                let window = worths[own.start - pairs.start..].first_chunk().expect("they are padded");
                                Ranking::of_window(own, window)
                            })
                        }
                        _ => {
                            choices.record(indices, margin, #[inline(always)] |index| {
                                let own = mdp.pairs(states.start + index);
                                Ranking::of(own.start, &worths[own.start - pairs.start..own.end - pairs.start])
                            })
                        }
                    }
                };
            }
            changed += by_actions!(2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        }
        changed
    }

    /// The action values of consecutive pairs. A [`WINDOW`] of other numbers follows them in the vector.
    #[inline(always)]
    fn worths<'b>(&self, pairs: Range<usize>, worths: &'b mut Vec<f64>) -> &'b [f64] {
        if worths.len() < pairs.len() + WINDOW {
            worths.resize(pairs.len() + WINDOW, 0.0);
        }
        let worths = &mut worths[..pairs.len()];
        if self.ahead.low == self.ahead.high {
            worths.fill(self.ahead.high);
        } else if let Some((of_pair, products)) = self.shared {
            worths
                .iter_mut()
                .zip(&of_pair[pairs.clone()])
                .for_each(|(worth, &place)| *worth = products[place as usize]);
        } else {
            self.mdp.moves().multiply(pairs.start, self.values, worths);
        }
        for (worth, reward) in worths.iter_mut().zip(&self.mdp.rewards()[pairs]) {
            *worth = reward + self.discount * *worth;
        }
        worths
    }

    #[inline(always)]
    fn rank(&self, pairs: Range<usize>, scratch: &mut Scratch) -> Ranking {
        let Self { mdp, discount, values, ahead, margin, .. } = *self;
        let (rewards, mut found) = (&mdp.rewards()[pairs.clone()], Ranking::before(&pairs));
        if self.shared.is_some() {
            return Ranking::of(pairs.start, self.worths(pairs, &mut scratch.worths));
        } else if pairs.len() < MANY_ACTIONS {
            for ((pair, reward), row) in pairs.clone().zip(rewards).zip(mdp.moves().rows(pairs)) {
                found.offer(pair, reward + discount * row.dot(values));
            }
            return found;
        }
        let Scratch { worths, rivals, has_too_many_rivals } = scratch;
        if *has_too_many_rivals || ahead.low == ahead.high {
            return Ranking::of(pairs.start, self.worths(pairs, worths));
        }
        // A pair that pays less than this cannot be the best, wherever it leads.
        let floor = (greatest_below(f64::INFINITY, rewards) - discount * ahead.width() - margin).max(f64::MIN);
        list_at_least(floor, rewards, rivals);
        *has_too_many_rivals = 3 * rivals.len() > 2 * pairs.len();
        let (starts, columns, probabilities) = mdp.moves().parts();
        for &index in &*rivals {
            prefetch(columns, starts[pairs.start + index]);
            prefetch(probabilities, starts[pairs.start + index]);
        }
        for &index in &*rivals {
            found.offer(
                pairs.start + index,
                rewards[index] + discount * mdp.moves().row(pairs.start + index).dot(values),
            );
        }
        found.pass_over(greatest_below(floor, rewards) + discount * ahead.high);
        found
    }
}

/// Lists where `rewards` reach `floor`.
#[inline(always)]
fn list_at_least(floor: f64, rewards: &[f64], places: &mut Vec<usize>) {
    places.clear();
    for (index, rewards) in rewards.chunks(64).enumerate() {
        let mut marks =
            (0..).zip(rewards).fold(0_u64, |marks, (bit, &reward): (u64, _)| marks | u64::from(reward >= floor) << bit);
        while marks != 0 {
            places.push(64 * index + marks.trailing_zeros() as usize);
            marks &= marks - 1;
        }
    }
}
