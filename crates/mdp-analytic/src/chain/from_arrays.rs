//! Chains that are given as arrays, and not made from a model.

use super::Chain;
use crate::{SolveError, kernel, moves::Moves};
use mdp_core::{DenseMdp, ModelError, Policy, SUM_TOLERANCE, SparseRows, divisor_to_one, settle_reward};
use std::{borrow::Cow, sync::Arc};

impl Chain<'static> {
    /// The chain of a dense model under a row-major S×A policy, formed densely.
    ///
    /// # Errors
    /// As [`DenseMdp::to_mdp`], [`Policy::from_dense`] and [`Chain::new`].
    pub fn from_dense(model: &DenseMdp, policy: &[f64]) -> Result<Self, SolveError> {
        let by_successor = model.check_shape()?;
        ModelError::check_length("the policy", model.state_count * model.action_count, policy.len())?;
        if !by_successor
            && model.terminated.is_empty()
            && let Some(chain) = Self::from_full_arrays(model, policy)
        {
            return Ok(chain);
        }
        let mdp = model.to_mdp(false)?;
        let chain = Chain::new(&mdp, &Policy::from_dense(model.action_count, policy)?)?;
        let rows = chain.transitions();
        let Chain { stops, rewards, reward_magnitudes, roundings, .. } = chain;
        let longest_sum = rows.longest_row();
        Ok(Self {
            moves: Arc::new(Moves::Sparse(rows.into())),
            stops,
            rewards,
            reward_magnitudes,
            roundings,
            longest_sum,
            validity: Ok(()),
        })
    }

    /// `None` unless the policy and every row that it takes are distributions.
    fn from_full_arrays(model: &DenseMdp, policy: &[f64]) -> Option<Self> {
        let (count, actions) = (model.state_count, model.action_count);
        let mut entries = vec![0.0; count * count];
        let mut states: Vec<_> = entries.chunks_mut(count.max(1)).map(|row| (row, 0.0, 0.0)).collect();
        let all_fit = kernel::fold_blocks(
            [&mut states],
            model.probabilities.len() / 8,
            #[inline(always)]
            |offset, [states]| {
                for (state, (row, reward, magnitude)) in (offset..).zip(states) {
                    let Some(policy_sum) = distribution_sum(&policy[state * actions..][..actions]) else {
                        return false;
                    };
                    for pair in (state * actions..(state + 1) * actions).filter(|&pair| policy[pair] != 0.0) {
                        let part = &model.probabilities[pair * count..][..count];
                        let Some(sum) = distribution_sum(part) else { return false };
                        let share = policy[pair] / policy_sum;
                        kernel::add_scaled(row, share / sum, part);
                        *reward += share * model.rewards[pair];
                        *magnitude += share * model.rewards[pair].abs();
                    }
                }
                true
            },
            |left, right| left && right,
        );
        let (rewards, reward_magnitudes): (Vec<_>, Vec<f64>) =
            states.iter().map(|&(_, reward, magnitude)| (settle_reward(reward, magnitude, actions), magnitude)).unzip();
        (all_fit && kernel::largest(&reward_magnitudes).is_finite()).then(|| Self {
            moves: Arc::new(Moves::dense(count, entries.into())),
            stops: vec![0.0; count],
            rewards,
            reward_magnitudes,
            roundings: 3 * (count + actions) + 4,
            longest_sum: count,
            validity: Ok(()),
        })
    }

    /// A chain that pays nothing, from a row-major S×S matrix P_π. What a row lacks of 1 is the chance of stopping.
    ///
    /// # Errors
    /// If the matrix is not square, has a negative entry, or has a row whose sum exceeds 1 by more than rounding.
    pub fn from_dense_transitions(state_count: usize, entries: Vec<f64>) -> Result<Self, SolveError> {
        Self::of_array(state_count, entries.into())
    }

    /// As [`from_dense_transitions`](Self::from_dense_transitions), from compressed rows.
    ///
    /// # Errors
    /// Also if a row's columns are out of order or range.
    pub fn from_transitions(transitions: &SparseRows) -> Result<Self, SolveError> {
        let count = transitions.row_count();
        let (mut rows, mut stops) = (SparseRows::new(), Vec::new());
        for state in 0..count {
            let row = transitions.row(state);
            if !row.columns.is_sorted_by(|a, b| a < b) || row.columns.last().is_some_and(|&last| last as usize >= count)
            {
                return Err(ModelError::Order { state, action: 0 }.into());
            }
            let (stop, divisor) = settle_row(state, row.values)?;
            stops.push(stop);
            rows.push_row(row.iter().filter(|entry| entry.1 > 0.0).map(|(next, value)| (next as u32, value / divisor)));
        }
        Ok(Self::without_rewards(Moves::Sparse(rows.into()), stops, transitions.longest_row()))
    }
}

impl<'a> Chain<'a> {
    /// As [`from_dense_transitions`](Chain::from_dense_transitions), with no copy unless a row must be rescaled.
    ///
    /// # Errors
    /// As that function.
    pub fn borrowing_dense_transitions(state_count: usize, entries: &'a [f64]) -> Result<Self, SolveError> {
        Self::of_array(state_count, entries.into())
    }

    fn of_array(count: usize, mut entries: Cow<'a, [f64]>) -> Result<Self, SolveError> {
        ModelError::check_length("P", count.saturating_mul(count), entries.len())?;
        let (mut stops, mut divisors) = (vec![0.0; count], vec![1.0; count]);
        kernel::fold_blocks(
            [&mut stops, &mut divisors],
            entries.len() / 8,
            #[inline(always)]
            |offset, [stops, divisors]| {
                for (state, (stop, divisor)) in (offset..).zip(stops.iter_mut().zip(divisors)) {
                    (*stop, *divisor) = settle_row(state, &entries[state * count..][..count])?;
                }
                Ok::<_, ModelError>(())
            },
            Result::and,
        )?;
        for (state, divisor) in divisors.into_iter().enumerate().filter(|entry| entry.1 > 1.0) {
            entries.to_mut()[state * count..][..count].iter_mut().for_each(|value| *value /= divisor);
        }
        Ok(Self::without_rewards(Moves::dense(count, entries), stops, count))
    }

    pub(crate) fn without_rewards(moves: Moves<'a>, stops: Vec<f64>, longest_sum: usize) -> Self {
        let (rewards, reward_magnitudes) = (vec![0.0; stops.len()], vec![0.0; stops.len()]);
        Self {
            moves: Arc::new(moves),
            stops,
            rewards,
            reward_magnitudes,
            roundings: 3 * longest_sum + 2,
            longest_sum,
            validity: Ok(()),
        }
    }
}

/// The sum, or NaN if an entry is negative.
#[inline(always)]
fn checked_sum(row: &[f64]) -> f64 {
    kernel::sum_by(row, row, |value, _| if value >= 0.0 { value } else { f64::NAN })
}

#[inline(always)]
fn distribution_sum(row: &[f64]) -> Option<f64> {
    Some(checked_sum(row)).filter(|sum| (sum - 1.0).abs() <= SUM_TOLERANCE)
}

/// What the row lacks of 1, and what to divide it by if it sums to a little over 1.
#[inline(always)]
fn settle_row(state: usize, row: &[f64]) -> Result<(f64, f64), ModelError> {
    let sum = checked_sum(row);
    if sum.is_nan() || sum > 1.0 + SUM_TOLERANCE {
        row.iter().try_for_each(|&value| ModelError::check_probability(state, 0, value))?;
        return Err(ModelError::Sum { state, action: 0, sum });
    }
    let divisor = divisor_to_one(sum, row.len());
    if divisor >= 1.0 {
        return Ok((0.0, divisor));
    }
    // Compensated, because a small chance of stopping is what is left after cancellation.
    let (mut left, mut lost) = (1.0, 0.0);
    for &value in row {
        let next = left - value;
        lost += (left - next) - value;
        left = next;
    }
    Ok((left + lost, 1.0))
}
