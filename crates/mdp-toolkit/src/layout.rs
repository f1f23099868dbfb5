//! Lays values and policies out as a table.

use mdp_core::{Mdp, Policy};
use mdp_io::{Column, Dataset, MISSING, Table};

/// What a table of values shows.
pub(crate) struct Layout<'a> {
    pub(crate) has_steps: bool,
    pub(crate) has_bias: bool,
    /// The policy of each step, if it is shown.
    pub(crate) policies: Option<&'a [Policy]>,
    /// Whether the values are those of pairs.
    pub(crate) shows_pairs: bool,
}

/// The rows of a table: a step, state, action and probability, and where to look the values up.
struct Rows {
    steps: Vec<i64>,
    states: Vec<u32>,
    actions: Vec<u32>,
    probabilities: Vec<f64>,
    sources: Vec<u32>,
}

impl Rows {
    fn with_capacity(count: usize) -> Self {
        Self {
            steps: Vec::with_capacity(count),
            states: Vec::with_capacity(count),
            actions: Vec::with_capacity(count),
            probabilities: Vec::with_capacity(count),
            sources: Vec::new(),
        }
    }
}

impl Layout<'_> {
    /// `shown` has the values of each step, or the gain and the bias. `mdp` is the model that was solved.
    pub(crate) fn table(&self, shown: &[&[f64]], dataset: &Dataset, mdp: &Mdp) -> Table {
        let names = if self.has_bias { &["gain", "bias"][..] } else { &["value"] };
        let least = shown.iter().step_by(names.len()).map(|values| values.len()).sum();
        let mut rows = Rows::with_capacity(least);
        let mut columns: Vec<_> = names.iter().map(|_| Vec::with_capacity(least)).collect();
        for (step, values) in shown.chunks(names.len()).enumerate() {
            self.add_rows(&mut rows, step, dataset, mdp);
            for (column, values) in columns.iter_mut().zip(values) {
                column.extend(rows.sources.iter().map(|&source| values[source as usize]));
            }
            rows.steps.resize(if self.has_steps { rows.states.len() } else { 0 }, step as i64);
        }
        let has_policy = self.policies.is_some();
        let table = Table::default()
            .with_optional("step", self.has_steps.then_some(Column::Integers(rows.steps)))
            .with("state", Column::Labels(rows.states, dataset.states.clone()))
            .with_optional(
                "action",
                (has_policy || self.shows_pairs).then(|| Column::Labels(rows.actions, dataset.actions.clone())),
            )
            .with_optional("probability", has_policy.then_some(Column::Numbers(rows.probabilities)));
        names.iter().zip(columns).fold(table, |table, (name, column)| table.with(name, Column::Numbers(column)))
    }

    fn add_rows(&self, rows: &mut Rows, step: usize, dataset: &Dataset, mdp: &Mdp) {
        rows.sources.clear();
        let policy = self.policies.and_then(|policies| policies.get(step));
        // A dead end's one action only stands for its worth.
        let (states, acts) = (0..mdp.state_count(), |state: usize| !dataset.mdp.is_terminal(state));
        let is_sure =
            |policy: &Policy| states.clone().all(|state| policy.choices(state).values == [1.0] || !acts(state));
        if !self.shows_pairs && policy.is_none_or(is_sure) {
            rows.sources.extend(0..states.end as u32);
            rows.states.extend(&rows.sources);
            if let Some(policy) = policy {
                rows.actions
                    .extend(states.map(|state| if acts(state) { policy.choices(state).columns[0] } else { MISSING }));
                rows.probabilities.resize(rows.states.len(), 1.0);
            }
            return;
        }
        let mut add = |state: usize, action: u32, probability: f64, source: usize| {
            rows.states.push(state as u32);
            rows.actions.push(action);
            rows.probabilities.push(probability);
            rows.sources.push(source as u32);
        };
        for state in states {
            let acts = acts(state);
            match (policy, self.shows_pairs) {
                (_, true) => mdp.pairs(state).filter(|_| acts).for_each(|pair| {
                    let action = mdp.actions()[pair];
                    add(state, action, policy.map_or(0.0, |policy| policy.probability(state, action as usize)), pair);
                }),
                (Some(policy), false) if acts => {
                    policy.choices(state).iter().for_each(|(action, share)| add(state, action as u32, share, state))
                }
                _ => add(state, MISSING, 1.0, state),
            }
        }
    }
}
