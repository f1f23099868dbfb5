//! Nature's reply in one state after another.

use super::{Operator, mixture::Mixture};
use crate::robust::{
    Budget,
    response::{Item, Responses},
};
use mdp_core::{Branch, Next, SparseRows, cpu::prefetch};
use std::ops::Range;

/// One thread's view of a pass.
pub(super) struct Pass<'a> {
    pub(super) operator: &'a Operator<'a>,
    pub(super) values: &'a [f64],
    pub(super) unseen: Option<Branch>,
    pub(super) responses: Responses,
    /// The nominal values of the pairs from `first_nominal` on.
    pub(super) nominal: Vec<f64>,
    pub(super) first_nominal: usize,
    /// The nominal values and the pairs that may beat a state's first response.
    pub(super) rivals: Vec<(f64, usize)>,
    pub(super) probabilities: Vec<f64>,
}

impl Pass<'_> {
    /// Adds a pair to the responses, and returns its value if nature spends a whole budget on it.
    #[inline(always)]
    fn add(&mut self, state: usize, pair: usize) -> f64 {
        let Self { operator, values, unseen, .. } = *self;
        let (robust, sign, discount) = (operator.robust, operator.sign, operator.discount.get());
        let worth = |branch: Branch| sign * (branch.reward + discount * branch.next.value(values));
        let budget = match operator.budget {
            Budget::Uniform(budget) => *budget,
            Budget::Each(budgets) => budgets[if operator.is_shared { state } else { pair }],
        };
        sign * self.responses.add(
            pair,
            budget,
            robust.weights.is_some(),
            #[inline(always)]
            |items| {
                let (first, positions) =
                    (items.len(), operator.groups.get(pair).cloned().unwrap_or_else(|| robust.mdp.branch_range(pair)));
                if let Some(outcomes) = robust.outcomes.map(|outcomes| outcomes.distributions()) {
                    let value = |outcome: usize| {
                        sign * (outcomes.rewards()[outcome] + discount * outcomes.moves().row(outcome).dot(values))
                    };
                    items.extend(positions.clone().map(|outcome| Item {
                        value: value(outcome),
                        probability: 1.0 / positions.len() as f64,
                        weight: 1.0,
                    }));
                } else {
                    let (row, shared) = (robust.mdp.moves().row(pair), robust.mdp.rewards()[pair]);
                    let rewards = robust.mdp.move_rewards(pair).unwrap_or_default();
                    items.resize(first + row.columns.len(), Item { value: 0.0, probability: 0.0, weight: 1.0 });
                    for (entry, (item, (next, probability))) in items[first..].iter_mut().zip(row.iter()).enumerate() {
                        let reward = rewards.get(entry).copied().unwrap_or(shared);
                        (item.value, item.probability) = (sign * (reward + discount * values[next]), probability);
                    }
                    for &ending in robust.mdp.endings(pair) {
                        items.push(Item { value: worth(ending), probability: ending.probability, weight: 1.0 });
                    }
                }
                if let Some(weights) = robust.weights {
                    items[first..].iter_mut().zip(&weights[positions]).for_each(|(item, &weight)| item.weight = weight);
                }
                if let Some(branch) = unseen {
                    items.push(Item { value: worth(branch), probability: 0.0, weight: 1.0 });
                }
            },
        )
    }

    /// The backup of one state. Unless `wants_all`, pairs that cannot matter are left out of the responses.
    #[inline(always)]
    pub(super) fn respond(&mut self, state: usize, policy: Option<&[f64]>, wants_all: bool) -> f64 {
        let (operator, mdp) = (self.operator, self.operator.robust.mdp);
        self.responses.clear();
        if let Some(policy) = policy.filter(|_| !mdp.is_terminal(state)) {
            for pair in mdp.pairs(state).filter(|&pair| wants_all || policy[pair] > 0.0) {
                self.add(state, pair);
            }
            self.responses.curves.iter_mut().for_each(|curve| curve.share = policy[curve.pair]);
            if let (true, budget) = (operator.is_shared, self.responses.curves.first().map_or(0.0, |curve| curve.spent))
            {
                self.responses.spend_against_policy(budget);
            }
            return operator.sign
                * self.responses.curves.iter().map(|curve| curve.share * self.responses.value(curve)).sum::<f64>();
        }

        // Against nature, an action is worth at most its nominal value, so most need no closer look.
        let pairs = mdp.pairs(state);
        if pairs.is_empty() {
            return 0.0;
        }
        let nominal = self.nominal_values(state, !wants_all && operator.sign > 0.0);
        let mut top = (f64::NEG_INFINITY, 0);
        for (index, &value) in self.nominal[nominal.clone()].iter().enumerate() {
            top = std::hint::select_unpredictable(value > top.0, (value, index), top);
        }
        let mut best = (self.add(state, pairs.start + top.1), 0);
        let mut rivals = std::mem::take(&mut self.rivals);
        rivals.clear();
        for (index, &value) in self.nominal[nominal].iter().enumerate() {
            if (value > best.0) & (index != top.1) {
                rivals.push((value, pairs.start + index));
                let rewards = mdp.move_rewards(pairs.start + index).unwrap_or_default();
                (0..rewards.len().min(64)).step_by(8).for_each(|entry| prefetch(rewards, entry));
            }
        }
        rivals.sort_by(|left, right| right.0.total_cmp(&left.0));
        // The level of some actions is at most that of all, so it rules out more than the best of them does.
        let (budget, is_levelled) = (self.responses.curves[0].spent, operator.is_shared && operator.sign > 0.0);
        let (mut least, mut levelled) = (best.0, 1);
        for &(nominal, pair) in &rivals {
            let count = self.responses.curves.len();
            if is_levelled && nominal > least && 2 * count > 3 * levelled {
                (least, levelled) = (self.responses.level(budget), count);
            }
            if nominal <= least {
                break;
            }
            let value = self.add(state, pair);
            (best, least) = (if value > best.0 { (value, count) } else { best }, least.max(value));
        }
        self.rivals = rivals;
        if is_levelled && self.responses.curves.len() > 1 {
            return if levelled == self.responses.curves.len() { least } else { self.responses.level(budget) };
        }
        // With nature's help, a shared budget all goes to one action.
        for (index, curve) in self.responses.curves.iter_mut().enumerate() {
            curve.share = f64::from(index == best.1);
            curve.spent = if operator.is_shared && index != best.1 { 0.0 } else { curve.spent };
        }
        best.0
    }

    /// Where in `nominal` the values of the state's pairs lie. They are found for several states at once, and are infinite
    /// unless they may be used to skip a pair.
    #[inline(always)]
    fn nominal_values(&mut self, state: usize, may_skip: bool) -> Range<usize> {
        let (mdp, discount) = (self.operator.robust.mdp, self.operator.discount.get());
        let pairs = mdp.pairs(state);
        if pairs.start < self.first_nominal || pairs.end > self.first_nominal + self.nominal.len() {
            let end = mdp.pairs(mdp.state_count().min(state + 16) - 1).end;
            self.nominal.resize(end - pairs.start, 0.0);
            self.first_nominal = pairs.start;
            if may_skip {
                mdp.moves().multiply(pairs.start, self.values, &mut self.nominal);
                self.nominal
                    .iter_mut()
                    .zip(&mdp.rewards()[pairs.start..])
                    .for_each(|(value, reward)| *value = reward + discount * *value);
            } else {
                self.nominal.fill(f64::INFINITY);
            }
        }
        pairs.start - self.first_nominal..pairs.end - self.first_nominal
    }

    /// Appends the row of P that the responses make, and returns the chance of stopping.
    #[inline(always)]
    pub(super) fn push_row(&mut self, rows: &mut SparseRows, mixture: &mut Mixture) -> f64 {
        let (robust, mut stop) = (self.operator.robust, 0.0);
        let sure = self.responses.curves.iter().find(|curve| curve.share == 1.0);
        if let (Some(curve), None, None) = (sure, robust.outcomes, self.unseen) {
            self.responses.probabilities(curve, &mut self.probabilities);
            let columns = robust.mdp.moves().row(curve.pair).columns;
            let (moves, endings) = self.probabilities.split_at(columns.len());
            rows.extend(columns.iter().copied(), moves.iter().copied());
            rows.end_row();
            return endings.iter().sum();
        }
        for index in 0..self.responses.curves.len() {
            let share = self.responses.curves[index].share;
            if share > 0.0 {
                self.for_each_branch(
                    index,
                    #[inline(always)]
                    |branch| match branch.next {
                        Next::State(next) => mixture.add(next, share * branch.probability),
                        Next::Terminated(_) => stop += share * branch.probability,
                    },
                );
            }
        }
        mixture.move_to(rows);
        stop
    }

    /// Visits the branches of one of the responses, with the probabilities that nature gives them.
    #[inline(always)]
    pub(super) fn for_each_branch(&mut self, index: usize, mut visit: impl FnMut(Branch)) {
        let (curve, robust) = (&self.responses.curves[index], self.operator.robust);
        self.responses.probabilities(curve, &mut self.probabilities);
        let mut probabilities = self.probabilities.iter().copied();
        let mut next = || probabilities.next().unwrap_or(0.0);
        if let Some(outcomes) = robust.outcomes {
            for (outcome, weight) in self.operator.groups[curve.pair].clone().map(|outcome| (outcome, next())) {
                outcomes
                    .distributions()
                    .branches(outcome)
                    .for_each(|branch| visit(Branch { probability: weight * branch.probability, ..branch }));
            }
        } else {
            robust.mdp.branches(curve.pair).for_each(|branch| visit(Branch { probability: next(), ..branch }));
        }
        self.unseen
            .map(|branch| Branch { probability: next(), ..branch })
            .filter(|branch| branch.probability > 0.0)
            .into_iter()
            .for_each(visit);
    }
}
