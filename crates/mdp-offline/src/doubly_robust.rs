//! Per-decision doubly robust estimates, which do not need the Markov property.
//!
//! The *correction* of a row is what its trajectory adds to the model's value of its state: the sum of the following
//! errors, each times the discounted product of the importance ratios up to it. Where a trajectory stops short of
//! termination, the model's value stands for the rest.

use crate::{
    Analysis, Horizon,
    backup::Backup,
    evaluation::Evaluation,
    influence::ErrorSums,
    log::Log,
    model::Mixture,
    uncertainty::{Uncertainty, Variance},
};

/// Under a finite horizon, about this many corrections may pass through one row.
const MAX_OVERLAP: usize = 16;

/// The entries are NaN for rows that were left out.
pub(crate) struct Corrections {
    /// For the value of each row's state.
    pub(crate) by_state: Vec<f64>,
    /// For the value of each row's pair.
    pub(crate) by_pair: Vec<f64>,
    /// The product of the importance ratios from each row on. Discounting counts as a chance of stopping.
    pub(crate) weights: Vec<f64>,
}

/// Returns the importance ratio of a row, and its error times that ratio.
#[inline]
fn weigh_error(log: &Log, backup: &Backup, policy: &Mixture, index: usize) -> (f64, f64) {
    let row = &log.rows[index];
    let (pair, state, target) = (row.pair as usize, log.get_state(row), backup.get_target(row));
    let propensity = log.propensities.get(index).copied().unwrap_or(backup.model.logged[pair]);
    let ratio = if policy.0[pair] > 0.0 { policy.0[pair] / propensity } else { 0.0 };
    let remainder = policy.get_remainder(log.mdp, state);
    (
        ratio + remainder,
        ratio * (target - backup.action_values[pair]) + remainder * (target - backup.logged_values[state]),
    )
}

impl Analysis<'_> {
    /// Computes the corrections of the rows of `fold` to the values of the first step.
    pub(crate) fn compute_corrections(&self, evaluation: &Evaluation, fold: Option<u8>) -> Corrections {
        let (log, discount) = (&self.log, evaluation.discount);
        let create_unset = || vec![f64::NAN; log.rows.len()];
        let mut corrections =
            Corrections { by_state: create_unset(), by_pair: create_unset(), weights: create_unset() };
        if let Horizon::Steps(step_count) = self.horizon {
            self.correct_forward(evaluation, step_count, &mut corrections);
            return corrections;
        }
        let backup = evaluation.back_up(log, 0);
        for index in (0..log.rows.len()).rev().filter(|&index| fold.is_none_or(|fold| log.rows[index].fold == fold)) {
            let row = &log.rows[index];
            let (ratio, weighted_error) = weigh_error(log, &backup, evaluation.get_policy(0), index);
            let (later, later_weight) = match row.has_successor && !corrections.by_state[index + 1].is_nan() {
                true => (corrections.by_state[index + 1], corrections.weights[index + 1]),
                false => (0.0, 1.0),
            };
            corrections.by_state[index] = weighted_error + ratio * discount * later;
            corrections.by_pair[index] = backup.get_error(row) + discount * later;
            corrections.weights[index] = ratio * (1.0 - discount + discount * later_weight);
        }
        corrections
    }

    /// Follows the trajectories from rows that are evenly spaced within them, one step of the horizon at a time.
    fn correct_forward(&self, evaluation: &Evaluation, step_count: usize, corrections: &mut Corrections) {
        let log = &self.log;
        // The row at which each correction started, and its current product of ratios.
        let mut open: Vec<(usize, f64)> = Vec::new();
        let mut first_row = 0;
        for rows in log.rows.chunk_by(|row, _| row.has_successor) {
            open.extend(
                (first_row..first_row + rows.len()).step_by(step_count.div_ceil(MAX_OVERLAP)).map(|index| (index, 1.0)),
            );
            first_row += rows.len();
        }
        open.iter().for_each(|&(index, _)| corrections.by_state[index] = 0.0);
        for step in 0..step_count {
            let backup = evaluation.back_up(log, step);
            let discounting = evaluation.discount.powi(step as i32);
            open.retain_mut(|(start, product)| {
                let (ratio, weighted_error) = weigh_error(log, &backup, evaluation.get_policy(step), *start + step);
                corrections.by_state[*start] += discounting * *product * weighted_error;
                *product *= ratio;
                corrections.weights[*start] = *product;
                log.rows[*start + step].has_successor && *product > 0.0
            });
        }
    }

    /// Returns the rows of `fold` whose corrections estimate the return, each with a coefficient. They are the first
    /// rows of many episodes, or else all visits to the states of `initial`.
    pub(crate) fn select_anchors(
        &self,
        corrections: &Corrections,
        fold: Option<u8>,
        initial: &[f64],
    ) -> Vec<(usize, f64)> {
        let log = &self.log;
        let mut anchors: Vec<(usize, f64)> = if self.is_initial_sampled() && log.has_many_episodes() {
            let first_rows = log.iterate_episodes(fold).filter_map(|(_, episode)| episode.first_row);
            first_rows.map(|index| (index as usize, log.rows[index as usize].weight)).collect()
        } else {
            let rows = log.iterate_rows(fold).filter(|(_, row)| initial[log.get_state(row)] > 0.0);
            rows.map(|(index, row)| (index, row.weight)).collect()
        };
        anchors.retain(|&(index, _)| !corrections.by_state[index].is_nan());
        let mut state_weights = vec![0.0; initial.len()];
        anchors.iter().for_each(|&(index, weight)| state_weights[log.get_state(&log.rows[index])] += weight);
        for (index, coefficient) in &mut anchors {
            let state = log.get_state(&log.rows[*index]);
            *coefficient *= initial[state] / state_weights[state];
        }
        anchors
    }

    /// Adds `factor` times the error of an estimate to `sums`, and returns that estimate: the mean of `state_values` and
    /// of the anchors' corrections.
    pub(crate) fn add_corrected_return(
        &self,
        sums: &mut ErrorSums,
        (fold, factor): (Option<u8>, f64),
        (state_values, initial): (&[f64], &[f64]),
        anchors: &[(usize, f64)],
        get_correction: impl Fn(usize) -> f64,
    ) -> f64 {
        let mean_correction: f64 =
            anchors.iter().map(|&(index, coefficient)| coefficient * get_correction(index)).sum();
        for &(index, coefficient) in anchors {
            sums.add_row(index, factor * coefficient * (get_correction(index) - mean_correction));
        }
        if self.is_initial_sampled() {
            sums.add_initial_states(fold, factor, state_values);
        }
        mdp_analytic::kernel::dot(state_values, initial) + mean_correction
    }

    /// Returns the mean of the `corrections` of each group of rows, with its uncertainty between clusters.
    pub(crate) fn average_by_group(
        &self,
        corrections: &[f64],
        group_count: usize,
        get_group: impl Fn(usize) -> usize,
    ) -> Vec<(f64, Uncertainty)> {
        #[derive(Clone, Copy, Default)]
        struct Group {
            weight: f64,
            mean: f64,
            /// The latest cluster, and the sum of its terms so far.
            cluster: Option<usize>,
            cluster_sum: f64,
            cluster_count: f64,
            uncertainty: Uncertainty,
        }
        let rows = self.log.iterate_rows(None).filter(|&(index, _)| !corrections[index].is_nan());
        let mut groups = vec![Group::default(); group_count];
        for (index, row) in rows.clone() {
            let group = &mut groups[get_group(index)];
            group.weight += row.weight;
            group.mean += (corrections[index] - group.mean) * row.weight / group.weight;
        }
        for (index, row) in rows {
            let group = &mut groups[get_group(index)];
            let (cluster, repeat_count) = self.log.get_cluster(index);
            if group.cluster.replace(cluster) != Some(cluster) {
                group.cluster_sum = 0.0;
                group.cluster_count += repeat_count;
            }
            let term = (corrections[index] - group.mean) * row.weight / group.weight;
            group.uncertainty.variance.total += term * (2.0 * group.cluster_sum + term) / repeat_count;
            group.uncertainty.tails.observe(term / self.log.get_repeat_count(row).max(1.0));
            group.cluster_sum += term;
        }
        let finish = |group: Group| {
            let degrees_of_freedom = (group.cluster_count - 1.0).max(1.0);
            let total = group.uncertainty.variance.total.max(0.0) * (degrees_of_freedom + 1.0) / degrees_of_freedom;
            (group.mean, Uncertainty { variance: Variance::new(total, degrees_of_freedom), ..group.uncertainty })
        };
        groups.into_iter().map(finish).collect()
    }

    /// The number of on-policy anchors that would be as precise.
    pub(crate) fn count_effective_samples(&self, corrections: &Corrections, anchors: &[(usize, f64)]) -> f64 {
        let (mut sum, mut squares) = (0.0, f64::MIN_POSITIVE);
        for &(index, coefficient) in anchors {
            let weight = coefficient * corrections.weights[index];
            sum += weight;
            squares += weight * weight / self.log.get_repeat_count(&self.log.rows[index]);
        }
        sum * sum / squares
    }
}
