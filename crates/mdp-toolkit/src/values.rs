//! Makes a report of values and policies.

use mdp_analytic::{Bounded, SolveError, action_values};
use mdp_core::{Mdp, Policy};
use mdp_io::Dataset;
use mdp_offline::Margins;

use crate::{
    Criterion, Error, Report, Settings, dead_ends, error::Labelled, inference::compute_ends, layout::Layout,
    report::name_states,
};

/// A step, a state, an action, a probability and a value.
const TABLE_ROW_BYTES: usize = 32;

/// What a solver found, in the numbers of the model that it solved.
pub(crate) struct Values {
    pub(crate) criterion: Criterion,
    /// The states' values at each step; or their gain and their bias.
    pub(crate) states: Vec<Bounded>,
    /// The policy of each step, or one for all.
    pub(crate) policies: Vec<Policy>,
    pub(crate) shows_policy: bool,
    /// Whether to show the values of pairs instead.
    pub(crate) shows_pairs: bool,
    /// Whether to leave the table empty.
    pub(crate) defers_table: bool,
    /// For each step, the margins of the values that are shown; or empty.
    pub(crate) margins: Vec<Vec<Margins>>,
}

impl Values {
    /// To show the states' values alone.
    pub(crate) fn new(criterion: Criterion, states: Vec<Bounded>, policies: Vec<Policy>) -> Self {
        Self {
            criterion,
            states,
            policies,
            shows_policy: false,
            shows_pairs: false,
            defers_table: false,
            margins: Vec::new(),
        }
    }

    /// `mdp` is the dataset's model, or the same with its dead ends valued.
    pub(crate) fn into_report(
        mut self,
        mut report: Report,
        dataset: &Dataset,
        mdp: &Mdp,
        settings: &Settings,
    ) -> Result<Report, Error> {
        let unknown = if settings.dead_ends.is_some() { &[][..] } else { &dataset.dead_ends };
        if let Some(initial) = settings.initial(dataset)? {
            dead_ends::refuse_any(
                dataset,
                unknown.iter().map(|&state| state as usize).filter(|&state| initial[state] > 0.0).collect(),
            )?;
            report.expected_return = Some(self.states[0].expected_return(&initial).labelled(dataset)?.0);
        }
        self.note_infinities(dataset, mdp, &mut report);
        let pairs = self.shows_pairs.then(|| self.action_values(dataset, mdp)).transpose()?;
        for values in &mut self.states {
            unknown.iter().for_each(|&state| values.values[state as usize] = f64::NAN);
        }
        let shown = pairs.as_ref().unwrap_or(&self.states);
        report.error_bound = Some(shown.iter().fold(0.0, |bound, values| values.error_bound.max(bound)));

        if !self.defers_table {
            let row_count: usize = shown.iter().map(|values| values.values.len()).sum();
            SolveError::check_allocation(row_count * TABLE_ROW_BYTES)?;
            let Self { criterion, shows_policy, shows_pairs, .. } = self;
            let layout = Layout {
                has_steps: matches!(criterion, Criterion::Horizon(..)),
                has_bias: criterion == Criterion::Average,
                policies: shows_policy.then_some(&self.policies[..]),
                shows_pairs,
            };
            report.table =
                layout.table(&shown.iter().map(|values| &values.values[..]).collect::<Vec<_>>(), dataset, mdp);
            if !self.margins.is_empty() {
                let layout = Layout { has_bias: false, ..layout };
                report.add_intervals([0, 1].map(|side| {
                    let ends: Vec<Vec<f64>> = shown
                        .iter()
                        .zip(&self.margins)
                        .map(|(step, margins)| compute_ends(&step.values, margins, side))
                        .collect();
                    let table = layout.table(&ends.iter().map(Vec::as_slice).collect::<Vec<_>>(), dataset, mdp);
                    table.column("value").cloned().expect("a table without a bias has values")
                }));
            }
        }
        let real = |policy: Policy| match dataset.dead_ends.is_empty() {
            true => Ok(policy),
            false => Policy::stochastic(
                (0..mdp.state_count())
                    .map(|state| policy.choices(state).iter().filter(move |_| !dataset.is_dead_end(state))),
            ),
        };
        report.policies = self.policies.into_iter().map(real).collect::<Result<_, _>>()?;
        report.values = self.states.into_iter().map(|values| values.values).collect();
        Ok(report)
    }

    fn action_values(&self, dataset: &Dataset, mdp: &Mdp) -> Result<Vec<Bounded>, Error> {
        let end = Bounded { values: vec![0.0; mdp.state_count()], error_bound: 0.0 };
        match self.criterion {
            Criterion::Discounted(discount) => {
                Ok(vec![action_values(mdp, &self.states[0], discount).labelled(dataset)?])
            }
            Criterion::Horizon(_, discount) => {
                self.states[1..].iter().chain([&end]).map(|next| Ok(action_values(mdp, next, discount)?)).collect()
            }
            Criterion::Average => Err(Error::Usage("--q takes --discount or --horizon".to_owned())),
        }
    }

    /// Names a state on a loop that gains without end, and one on a loop that loses.
    fn note_infinities(&self, dataset: &Dataset, mdp: &Mdp, report: &mut Report) {
        let values = &self.states[0].values;
        for limit in [f64::INFINITY, f64::NEG_INFINITY].into_iter().filter(|limit| values.contains(limit)) {
            let moves = |state: usize| {
                let is_taken = |&pair: &usize| {
                    self.policies[0].probability(state, mdp.actions()[pair] as usize) > 0.0
                        || mdp.pairs(state).len() == 1
                };
                mdp.pairs(state)
                    .filter(is_taken)
                    .flat_map(|pair| mdp.moves().row(pair).columns)
                    .copied()
                    .filter(|&next| values[next as usize] == limit)
                    .collect()
            };
            let successors: Vec<Vec<u32>> = (0..values.len()).map(moves).collect();
            let components = mdp_analytic::graph::Components::new(values.len(), |state| &successors[state]);
            let infinite = || (0..values.len()).filter(|&state| values[state] == limit);
            let on_loop = infinite().min_by_key(|&state| components.of(state));
            report.notes.push(format!(
                "the total is {limit} in {} of the states, through the loop at {}",
                infinite().count(),
                name_states(dataset, on_loop)
            ));
        }
    }
}
