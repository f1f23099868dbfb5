//! The model of some rows of a log. Its pairs and branches are numbered as those of the whole log.

use mdp_analytic::{Chain, SolveError};
use mdp_core::{Branch, Discount, Mdp, Next, Policy, SortedBuilder};

use crate::log::{Log, Row};

/// The sums of the rows of one pair.
#[derive(Clone, Copy, Default)]
pub(crate) struct PairSums {
    pub(crate) weight: f64,
    /// The number of equal samples that would be as precise; 0 if there are no rows.
    pub(crate) count: f64,
    /// The variance of the reward that the next state does not explain.
    pub(crate) reward_variance: f64,
}

pub(crate) struct Model {
    /// A pair without rows ends with a fallback value, unless the whole log has none either and it is known.
    pub(crate) mdp: Mdp,
    pub(crate) pairs: Vec<PairSums>,
    /// The probability and the mean reward of each branch; 0 without rows.
    pub(crate) branches: Vec<(f64, f64)>,
    /// The probability of each pair under the logged policy.
    pub(crate) logged: Vec<f64>,
    /// Whether each row's weight is divided by its propensity.
    pub(crate) is_reweighted: bool,
    /// Whether policies are blended with the logged one where samples are few, which then needs no wider prior.
    pub(crate) is_held_out: bool,
}

/// A policy as a probability for each pair. What a state's probabilities lack of 1 follows the logged policy, whose
/// choice of action is sampling noise too.
#[derive(Clone)]
pub(crate) struct Mixture(pub(crate) Vec<f64>);

impl Model {
    /// `get_weight` returns 0 for a row that is left out. A state without rows ends with its `fallback_values` entry.
    pub(crate) fn fit(
        log: &Log,
        get_weight: impl Fn(usize, &Row) -> f64,
        fallback_values: &[f64],
    ) -> Result<Self, SolveError> {
        let whole = log.mdp;
        // Rewards are summed as deviations from the whole log's means, so that their squares do not cancel.
        let mut branches: Vec<(f64, f64)> = vec![(0.0, 0.0); whole.branch_count()];
        let mut pairs = vec![PairSums::default(); whole.pair_count()];
        for (index, row) in log.rows.iter().enumerate() {
            let weight = get_weight(index, row);
            if weight > 0.0 {
                let deviation = row.reward - whole.rewards()[row.pair as usize] / log.scale;
                let (branch, pair) = (&mut branches[row.branch as usize], &mut pairs[row.pair as usize]);
                *branch = (branch.0 + weight, branch.1 + weight * deviation);
                pair.weight += weight;
                pair.count += weight * weight / log.get_repeat_count(row);
                pair.reward_variance += weight * deviation * deviation;
            }
        }
        let mut builder = SortedBuilder::new(whole.state_count(), whole.action_count())?.normalizing(true);
        let mut entries = Vec::new();
        for (state, pair) in whole.all_pairs() {
            let sums = &mut pairs[pair];
            entries.clear();
            if sums.weight > 0.0 {
                for index in whole.branch_range(pair) {
                    let (weight, deviation_sum) = branches[index];
                    if weight > 0.0 {
                        sums.reward_variance -= deviation_sum * deviation_sum / weight;
                        let reward = whole.rewards()[pair] / log.scale + deviation_sum / weight;
                        branches[index] = (weight / sums.weight, reward);
                        entries.push(Branch {
                            next: log.next_states[index],
                            probability: weight / sums.weight,
                            reward,
                        });
                    }
                }
                sums.count = sums.weight * sums.weight / sums.count.max(f64::MIN_POSITIVE);
                sums.reward_variance = sums.reward_variance.max(0.0) / sums.weight;
            } else if log.is_sampled[pair] {
                let reward = fallback_values.get(state).copied().unwrap_or(0.0);
                entries.push(Branch { next: Next::Terminated(None), probability: 1.0, reward });
            } else {
                entries
                    .extend(whole.branches(pair).map(|branch| Branch { reward: branch.reward / log.scale, ..branch }));
            }
            builder.push(state, whole.actions()[pair] as usize, &entries)?;
        }
        let logged = compute_frequencies(whole, &pairs.iter().map(|sums| sums.weight).collect::<Vec<_>>());
        Ok(Self { mdp: builder.finish(), pairs, branches, logged, is_reweighted: false, is_held_out: false })
    }

    /// The model of the rows that `is_included`, had their actions been chosen by the state alone.
    pub(crate) fn fit_reweighted(
        log: &Log,
        is_included: impl Fn(&Row) -> bool,
        fallback_values: &[f64],
    ) -> Result<Self, SolveError> {
        let get_weight =
            |index: usize, row: &Row| if is_included(row) { row.weight / log.propensities[index] } else { 0.0 };
        let mut weights = vec![0.0; log.mdp.pair_count()];
        log.rows.iter().filter(|row| is_included(row)).for_each(|row| weights[row.pair as usize] += row.weight);
        let logged = compute_frequencies(log.mdp, &weights);
        Ok(Self { logged, is_reweighted: true, ..Self::fit(log, get_weight, fallback_values)? })
    }

    /// The weight that the row has in this model, if it is included.
    #[inline]
    pub(crate) fn get_weight(&self, log: &Log, index: usize) -> f64 {
        log.rows[index].weight / if self.is_reweighted { log.propensities[index] } else { 1.0 }
    }
}

/// Returns each pair's fraction of its state's weight; equal fractions where that is 0.
fn compute_frequencies(mdp: &Mdp, weights: &[f64]) -> Vec<f64> {
    let mut frequencies = Vec::with_capacity(weights.len());
    for state in 0..mdp.state_count() {
        let weights = &weights[mdp.pairs(state)];
        let total: f64 = weights.iter().sum();
        frequencies
            .extend(weights.iter().map(|weight| if total > 0.0 { weight / total } else { 1.0 / weights.len() as f64 }));
    }
    frequencies
}

impl Mixture {
    pub(crate) fn logged(mdp: &Mdp) -> Self {
        Self(vec![0.0; mdp.pair_count()])
    }

    /// One for each of `policies`; the logged policy if there are none.
    pub(crate) fn from_policies(mdp: &Mdp, policies: &[Policy]) -> Result<Vec<Self>, SolveError> {
        if policies.is_empty() {
            return Ok(vec![Self::logged(mdp)]);
        }
        policies.iter().map(|policy| Ok(Self(policy.pair_probabilities(mdp)?))).collect()
    }

    /// The probability of following the logged policy in `state`.
    #[inline]
    pub(crate) fn get_remainder(&self, mdp: &Mdp, state: usize) -> f64 {
        let remainder = 1.0 - self.0[mdp.pairs(state)].iter().sum::<f64>();
        if remainder > 1e-9 { remainder } else { 0.0 }
    }

    pub(crate) fn is_logged(&self) -> bool {
        self.0.iter().all(|&probability| probability == 0.0)
    }

    /// The total probability of each pair.
    pub(crate) fn resolve(&self, model: &Model) -> Vec<f64> {
        let mut probabilities = self.0.clone();
        for state in 0..model.mdp.state_count() {
            let remainder = self.get_remainder(&model.mdp, state);
            model.mdp.pairs(state).for_each(|pair| probabilities[pair] += remainder * model.logged[pair]);
        }
        probabilities
    }

    /// At discount 1, makes the states of any closed class follow the logged policy. A few samples of an action may all
    /// happen to stay within some states, and a policy that takes only such actions would never end.
    pub(crate) fn open_closed_classes(&mut self, model: &Model, discount: Discount) {
        let mut has_changed = discount == Discount::ONE;
        while std::mem::take(&mut has_changed) {
            for state in Chain::mixing(&model.mdp, self.resolve(model)).closed_classes().concat() {
                let probabilities = &mut self.0[model.mdp.pairs(state)];
                has_changed |= probabilities.iter().any(|&probability| probability > 0.0);
                probabilities.fill(0.0);
            }
        }
    }
}
