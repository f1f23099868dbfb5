//! Models that come as the arrays of a compressed matrix.

use rayon::prelude::*;

use super::{SortedBuilder, Survey};
use crate::{Branch, Mdp, ModelError, Next, SparseRows, divisor_to_one};

/// The fewest rows or entries that are worth a thread.
const LEAST_SHARE: usize = 1 << 15;

impl Mdp {
    /// Builds a model from P, as compressed rows with one for each state and action, and from row-major S×A rewards. An
    /// empty row, or a reward of −∞, is an invalid action. Probabilities of any sum are rescaled if `normalize` is set.
    ///
    /// # Errors
    /// If the arrays do not fit each other, or as [`SortedBuilder::push`].
    /// ```
    /// let mdp = mdp_core::Mdp::from_compressed(2, 1, (&[0, 2, 3], &[0, 1, 1], &[0.5, 0.5, 1.0]), &[1.0, 0.0], false)?;
    /// assert_eq!(*mdp.to_dense().probabilities, [0.5, 0.5, 0.0, 1.0]);
    /// # Ok::<(), mdp_core::ModelError>(())
    /// ```
    pub fn from_compressed(
        states: usize,
        actions: usize,
        (starts, columns, values): (&[usize], &[u32], &[f64]),
        rewards: &[f64],
        normalize: bool,
    ) -> Result<Self, ModelError> {
        let builder = SortedBuilder::new(states, actions)?.normalizing(normalize);
        ModelError::check_length("R", states.saturating_mul(actions), rewards.len())?;
        ModelError::check_length("the starts of P's rows", rewards.len() + 1, starts.len())?;
        ModelError::check_length("the columns of P", values.len(), columns.len())?;
        if let Some(pair) = starts.array_windows().position(|&[start, end]| start > end || end > values.len()) {
            return Err(ModelError::Order { state: pair / actions, action: pair % actions });
        }
        let branches = |pair: usize| {
            let (row, reward) = (starts[pair]..starts[pair + 1], rewards[pair]);
            let entries = columns[row.clone()].iter().zip(&values[row]);
            entries.map(move |(&next, &probability)| Branch { next: Next::State(next), probability, reward })
        };
        let needs_no_change = |pair: usize| {
            let Survey { count, sum, is_plain, .. } = Survey::of(branches(pair), states);
            is_plain && (count == 0 || divisor_to_one(sum, count) == 1.0)
        };
        if (0..rewards.len()).into_par_iter().with_min_len(LEAST_SHARE).all(needs_no_change) {
            return Ok(builder.copying((starts, columns, values), rewards));
        }
        let mut builder = builder.with_capacity(rewards.len(), values.len());
        let mut restricted_states = Vec::new();
        for (pair, &reward) in rewards.iter().enumerate() {
            if reward == f64::NEG_INFINITY && starts[pair] < starts[pair + 1] {
                restricted_states.push(pair / actions);
            } else {
                builder.push_from(pair / actions, pair % actions, branches(pair))?;
            }
        }
        builder.finish().check_nonterminal(restricted_states)
    }
}

impl SortedBuilder {
    /// The model of rows that are fit to be stored as they are.
    fn copying(mut self, (starts, columns, values): (&[usize], &[u32], &[f64]), rewards: &[f64]) -> Mdp {
        let (entries, mdp) = (starts[0]..starts[rewards.len()], &mut self.mdp);
        let mut own_starts = Vec::with_capacity(starts.len());
        let mut add_pairs = || {
            own_starts.push(0);
            mdp.actions.reserve(rewards.len());
            mdp.rewards.reserve(rewards.len());
            for first in (0..rewards.len()).step_by(mdp.action_count.max(1)) {
                mdp.first_pairs.push(mdp.actions.len());
                for pair in (first..first + mdp.action_count).filter(|&pair| starts[pair] < starts[pair + 1]) {
                    own_starts.push(starts[pair + 1] - entries.start);
                    mdp.actions.push((pair - first) as u32);
                    mdp.rewards.push(rewards[pair]);
                }
            }
            mdp.reward_magnitudes = mdp.rewards.iter().map(|reward| reward.abs()).collect();
        };
        let copy_entries = || (copy(&columns[entries.clone()]), copy(&values[entries.clone()]));
        let ((), (columns, values)) = if entries.len() < LEAST_SHARE {
            (add_pairs(), copy_entries())
        } else {
            rayon::join(add_pairs, copy_entries)
        };
        mdp.moves = SparseRows::from_parts(own_starts, columns, values);
        mdp.most_branches = mdp.moves.longest_row();
        self.finish()
    }
}

fn copy<T: Copy + Send + Sync>(items: &[T]) -> Vec<T> {
    items.par_iter().with_min_len(LEAST_SHARE).copied().collect()
}
