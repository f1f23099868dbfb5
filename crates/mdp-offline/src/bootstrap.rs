//! A multiplier bootstrap for any function of the model: each cluster's weight is perturbed a little, up or down.

use mdp_analytic::SolveError;
use mdp_core::Progress;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::{Analysis, log::BLOCK_COUNT, model::Model, propagation::PROBE_COUNT, uncertainty::Variance};

/// Small enough for the function to be linear, and far above its solver's error.
const PERTURBATION: f64 = 1e-3;
/// The number of replicates that are held at once.
const BATCH_SIZE: usize = 8;

impl Analysis<'_> {
    /// Returns the variance of each number that `compute` finds from a model and an initial distribution.
    pub(crate) fn resample(
        &self,
        compute: impl Fn(&Model, Option<&[f64]>) -> Result<Vec<f64>, SolveError> + Sync,
    ) -> Result<Vec<Variance>, SolveError> {
        let log = &self.log;
        let estimates = compute(&self.model, self.get_initial(None).as_deref())?;
        let cluster_count = log.count_clusters().max(log.episodes.len());
        let compute_replicate = |seed: usize| {
            let mut random = ChaCha8Rng::seed_from_u64(seed as u64);
            let signs: Vec<bool> = (0..cluster_count + log.episodes.len()).map(|_| random.random()).collect();
            let get_factor = |(cluster, repeat_count): (usize, f64)| {
                1.0 + if signs[cluster] { PERTURBATION } else { -PERTURBATION } / repeat_count.max(1e-4).sqrt()
            };
            let model = Model::fit(log, |index, row| row.weight * get_factor(log.get_cluster(index)), &[])?;
            let first_episode = if log.has_many_episodes() { 0 } else { cluster_count };
            let resample_initial = || {
                log.estimate_initial(None, |episode| {
                    get_factor((first_episode + episode, log.episodes[episode].repeat_count))
                })
            };
            compute(&model, self.question.initial.map(<[f64]>::to_vec).or_else(resample_initial).as_deref())
        };
        let mut squares = vec![0.0; estimates.len()];
        for first in (0..PROBE_COUNT).step_by(BATCH_SIZE) {
            self.question.options.monitor.report(Progress::Parts(first, PROBE_COUNT))?;
            for replicate in
                (first..first + BATCH_SIZE).into_par_iter().map(compute_replicate).collect::<Result<Vec<_>, _>>()?
            {
                for ((square, estimate), value) in squares.iter_mut().zip(&estimates).zip(replicate) {
                    *square += if estimate.is_finite() { ((value - estimate) / PERTURBATION).powi(2) } else { 0.0 };
                }
            }
        }
        let unit_count = match (log.has_many_episodes(), log.is_chronological) {
            (true, _) => log.effective_episode_count,
            (false, true) => BLOCK_COUNT as f64,
            (false, false) => f64::INFINITY,
        };
        let degrees_of_freedom = ((unit_count - 1.0).recip() + (PROBE_COUNT as f64).recip()).recip();
        let factor = (1.0 + (unit_count - 1.0).recip()) / PROBE_COUNT as f64;
        Ok(squares.into_iter().map(|square| Variance::new(factor * square, degrees_of_freedom)).collect())
    }
}
