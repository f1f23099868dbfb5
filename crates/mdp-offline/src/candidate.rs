//! An empirical-Bayes policy: in each state the logged policy, or one action whose shrunken advantage is positive.
//!
//! An action with n samples scores n/(n + k) times its advantage over the logged policy less a fraction of a standard
//! error. The prior weight k is fitted to the log, so a lucky few samples do not beat a steady many.

use mdp_analytic::{Chain, Options, SolveError, Successor, Tolerance};
use mdp_core::Discount;

use crate::{
    Analysis,
    backup::Backup,
    model::{Mixture, Model},
};

const MAX_ITERATIONS: usize = 50;
/// The iteration stops when at most one state in this many changes.
const STATES_PER_NEGLIGIBLE_CHANGE: usize = 200;
/// Far below any sampling error.
const TOLERANCE: Tolerance = Tolerance::Relative(1e-6);
/// The prior is refitted in this many iterations, and then fixed so that the iteration converges.
const PRIOR_ITERATIONS: usize = 5;
/// Every policy needs finite values, even one that closes a loop.
const MAX_DISCOUNT: f64 = 1.0 - 1e-6;
/// The standard errors that are subtracted from each advantage.
const PESSIMISM: f64 = 0.3;
/// The number of samples that the pooled variance counts as in each state's.
const POOLED_VARIANCE_WEIGHT: f64 = 20.0;
/// With fewer samples, a held-out fold would rarely have the action, and could not show that it does harm.
const MIN_SAMPLE_COUNT: f64 = 5.0;

/// For each pair, the factor on its advantage and the penalty.
struct Shrinkage {
    factors: Vec<f64>,
    penalties: Vec<f64>,
}

impl Shrinkage {
    fn fit(backup: &Backup) -> Self {
        let (model, dispersion) = (backup.model, backup.measure_dispersion());
        let mdp = &model.mdp;
        let estimate_variance = |state: usize| {
            let (mut squares, mut count) =
                (POOLED_VARIANCE_WEIGHT * dispersion.pooled_variance, POOLED_VARIANCE_WEIGHT);
            for pair in mdp.pairs(state).filter(|&pair| model.pairs[pair].count > 0.0) {
                squares += model.pairs[pair].count * dispersion.variances[pair];
                count += (model.pairs[pair].count - 1.0).max(0.0);
            }
            squares / count
        };
        let variances: Vec<f64> = (0..mdp.state_count()).map(estimate_variance).collect();
        // The variance of an action's advantage, per unit of 1/k + 1/n.
        let get_unit = |state: usize, pair: usize| variances[state] * (1.0 - model.logged[pair]).max(0.0);
        let standardize = |(state, pair): (usize, usize)| {
            let advantage = backup.action_values[pair] - backup.logged_values[state];
            let (count, unit) = (model.pairs[pair].count, get_unit(state, pair));
            (count > 0.0 && unit > 0.0).then(|| (count.recip(), advantage * advantage / unit))
        };
        let prior_weight = fit_prior_weight(&mdp.all_pairs().filter_map(standardize).collect::<Vec<_>>());
        let shrink = |(state, pair): (usize, usize)| {
            let total = model.pairs[pair].count + prior_weight;
            (
                model.pairs[pair].count / total,
                PESSIMISM * (get_unit(state, pair) * model.pairs[pair].count).sqrt() / total,
            )
        };
        let (factors, penalties) = mdp.all_pairs().map(shrink).unzip();
        Self { factors, penalties }
    }
}

/// Returns the k that maximizes the marginal likelihood. Each observation is 1/n and a squared standardized advantage,
/// whose mean is 1/k + 1/n.
fn fit_prior_weight(observations: &[(f64, f64)]) -> f64 {
    const MAX_OBSERVATIONS: usize = 1 << 13;
    let sample = observations.iter().step_by(observations.len().div_ceil(MAX_OBSERVATIONS).max(1));
    let compute_deviance = |weight: f64| {
        let get_term = |&(inverse_count, square): &(f64, f64)| {
            let variance = weight.recip() + inverse_count;
            variance.ln() + square / variance
        };
        (sample.clone().map(get_term).sum::<f64>(), weight)
    };
    let deviances = (-8..=28).map(|exponent| compute_deviance((f64::from(exponent) / 2.0).exp2()));
    deviances.min_by(|left, right| left.0.total_cmp(&right.0)).map_or(1.0, |best| best.1)
}

impl Analysis<'_> {
    /// Runs policy iteration on the scores. Each probability of the result is 0 or 1.
    pub(crate) fn fit_candidate(&self, model: &Model) -> Result<Mixture, SolveError> {
        let mdp = &model.mdp;
        let discount = Discount::new(self.question.discount.get().min(MAX_DISCOUNT))?;
        let options = Options { tolerance: TOLERANCE, ..self.get_variance_options() };
        let mut shrinkage = Shrinkage { factors: Vec::new(), penalties: Vec::new() };
        let mut selected_pairs: Vec<Option<usize>> = vec![None; mdp.state_count()];
        let create_mixture = |selected_pairs: &[Option<usize>], get_probability: &dyn Fn(usize) -> f64| {
            let mut mixture = Mixture::logged(mdp);
            selected_pairs.iter().flatten().for_each(|&pair| mixture.0[pair] = get_probability(pair));
            mixture
        };
        for iteration in 0..MAX_ITERATIONS {
            // The next values blend each selected action with the logged policy. The square root of its factor lies
            // between the posterior mean, which undervalues the policy, and the estimate, which overfits.
            let chain = Chain::mixing(
                mdp,
                create_mixture(&selected_pairs, &|pair| shrinkage.factors[pair].sqrt()).resolve(model),
            );
            let values = Successor::new(&chain, discount, self.question.backend, &options).values()?;
            let backup = Backup::new(&self.log, model, &values.values, discount.get());
            if iteration < PRIOR_ITERATIONS {
                shrinkage = Shrinkage::fit(&backup);
            }
            let mut change_count = 0;
            for (state, selected) in selected_pairs.iter_mut().enumerate() {
                let get_score = |choice: Option<usize>| {
                    choice.map_or(0.0, |pair| {
                        let advantage = self.sign * (backup.action_values[pair] - backup.logged_values[state]);
                        shrinkage.factors[pair] * advantage - shrinkage.penalties[pair]
                    })
                };
                let choices = mdp.pairs(state).filter(|&pair| model.pairs[pair].count >= MIN_SAMPLE_COUNT - 1e-6);
                for choice in choices.map(Some).chain([None]) {
                    if get_score(choice) > get_score(*selected) + 4.0 * values.error_bound + 1e-12 {
                        *selected = choice;
                        change_count += 1;
                    }
                }
            }
            if change_count == 0 || (iteration > 0 && change_count <= mdp.state_count() / STATES_PER_NEGLIGIBLE_CHANGE)
            {
                break;
            }
        }
        let mut candidate = create_mixture(&selected_pairs, &|_| 1.0);
        candidate.open_closed_classes(model, self.question.discount);
        Ok(candidate)
    }
}
