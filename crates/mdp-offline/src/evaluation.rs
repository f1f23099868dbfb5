//! The values of a policy in a model, and the influence of the rows on its return.

use mdp_analytic::{Chain, LongRun, Options, SolveError, Successor, Tolerance};
use mdp_core::Discount;

use crate::{
    Analysis, Horizon,
    backup::Backup,
    influence::Influence,
    log::Log,
    model::{Mixture, Model},
};

/// The tolerance of the solves that only feed a variance.
pub(crate) const VARIANCE_TOLERANCE: Tolerance = Tolerance::Relative(1e-7);

pub(crate) struct Evaluation<'a> {
    pub(crate) model: &'a Model,
    /// One for all steps, or one for each.
    pub(crate) policies: &'a [Mixture],
    /// The values of each step and the zeros after the last; or the values twice; or the gain and the bias.
    pub(crate) values: Vec<Vec<f64>>,
    pub(crate) discount: f64,
    pub(crate) error_bound: f64,
    pub(crate) method: &'static str,
    pub(crate) influence: Option<Influence<'a>>,
}

impl Evaluation<'_> {
    pub(crate) fn get_policy(&self, step: usize) -> &Mixture {
        &self.policies[step.min(self.policies.len() - 1)]
    }

    pub(crate) fn count_steps(&self) -> usize {
        self.values.len() - 1
    }

    pub(crate) fn back_up<'a>(&'a self, log: &'a Log<'a>, step: usize) -> Backup<'a> {
        Backup::new(log, self.model, &self.values[step + 1], self.discount)
    }
}

/// A closed class is visited without end, but has no rewards if the values are finite.
fn drop_infinite(visits: Vec<f64>) -> Vec<f64> {
    visits.into_iter().map(|visits| if visits.is_finite() { visits } else { 0.0 }).collect()
}

impl Analysis<'_> {
    pub(crate) fn get_variance_options(&self) -> Options {
        Options { tolerance: VARIANCE_TOLERANCE, monitor: self.question.options.monitor.clone() }
    }

    /// Evaluates `policies`; with an `initial` distribution, also the influence on their return.
    pub(crate) fn evaluate<'a>(
        &self,
        model: &'a Model,
        policies: &'a [Mixture],
        initial: Option<&[f64]>,
    ) -> Result<Evaluation<'a>, SolveError> {
        let (log, backend, options) = (&self.log, self.question.backend, &self.question.options);
        let discount = if self.horizon == Horizon::Average { 1.0 } else { self.question.discount.get() };
        let mut evaluation = Evaluation {
            model,
            policies,
            values: Vec::new(),
            discount,
            error_bound: 0.0,
            method: "backward induction",
            influence: None,
        };
        if let Horizon::Steps(step_count) = self.horizon {
            self.induct_backward(&mut evaluation, step_count, initial)?;
            return Ok(evaluation);
        }
        let chain = Chain::mixing(&model.mdp, policies[0].resolve(model));
        let mut visits = Vec::new();
        if self.horizon == Horizon::Average {
            let mut long_run = LongRun::new(&chain, backend, options)?;
            let solution = long_run.gain_and_bias()?;
            evaluation.values = vec![solution.gain.values, solution.bias.values];
            if let Some(initial) = initial {
                visits.push(long_run.distribution(initial)?.values);
                if !long_run.forgets_its_start() {
                    let mut successor = Successor::new(&chain, Discount::ONE, backend, &self.get_variance_options());
                    visits.push(drop_infinite(successor.occupancy(initial)?.values));
                }
            }
        } else {
            let mut successor = Successor::new(&chain, self.question.discount, backend, options);
            let solution = successor.values()?;
            if let Some(state) = solution.values.iter().position(|value| value.is_infinite()) {
                return Err(SolveError::Endless { state });
            }
            evaluation.values = vec![solution.values; 2];
            evaluation.error_bound = solution.error_bound;
            evaluation.method = successor.method();
            successor.set_options(&self.get_variance_options());
            if let Some(initial) = initial {
                visits.push(drop_infinite(successor.occupancy(initial)?.values));
            }
        }
        let mut influence = initial.map(|initial| Influence::new(model, evaluation.values[0].clone(), initial));
        // The second backup is of the gains: before a closed class is reached, the transitions decide which one it is.
        for ((visits, next_values), reward_factor) in visits.iter().zip(evaluation.values.iter().rev()).zip([1.0, 0.0])
        {
            let backup = Backup::with_reward_factor(log, model, next_values, discount, reward_factor);
            influence.iter_mut().for_each(|influence| {
                influence.add_backup(&backup, &backup.measure_dispersion(), &policies[0], visits)
            });
        }
        evaluation.influence = influence;
        Ok(evaluation)
    }

    fn induct_backward(
        &self,
        evaluation: &mut Evaluation,
        step_count: usize,
        initial: Option<&[f64]>,
    ) -> Result<(), SolveError> {
        let (log, model) = (&self.log, evaluation.model);
        let state_count = model.mdp.state_count();
        SolveError::check_allocation(step_count.saturating_mul(state_count * size_of::<f64>()))?;
        evaluation.values = vec![vec![0.0; state_count]; step_count + 1];
        for step in (0..step_count).rev() {
            evaluation.values[step] = evaluation.back_up(log, step).compute_values(evaluation.get_policy(step));
        }
        let Some(initial) = initial else { return Ok(()) };
        let mut influence = Influence::new(model, evaluation.values[0].clone(), initial);
        let mut visits = initial.to_vec();
        for step in 0..step_count {
            let (backup, policy) = (evaluation.back_up(log, step), evaluation.get_policy(step));
            influence.add_backup(&backup, &backup.measure_dispersion(), policy, &visits);
            let mut next_visits = vec![0.0; state_count];
            for ((state, pair), probability) in model.mdp.all_pairs().zip(policy.resolve(model)) {
                let flow = evaluation.discount * visits[state] * probability;
                model
                    .mdp
                    .moves()
                    .row(pair)
                    .iter()
                    .for_each(|(next, probability)| next_visits[next] += flow * probability);
            }
            visits = next_visits;
        }
        evaluation.influence = Some(influence);
        Ok(())
    }
}
