//! The verbs that count visits: the successor representation and occupancy.

use std::path::Path;

use mdp_analytic::{Bounded, Gradients, LongRun, MAX_DENSE_STATES, SolveError, Successor};
use mdp_core::{Discount, Labels, Progress};
use mdp_io::{Column, Dataset, Table, normalize_label, quoted, save_matrix};

use crate::{
    BackendChoice, Criterion, Error, PolicyChoice, Report, Settings,
    error::Labelled,
    inference::{Request, compute_ends},
    preconditions::check_rewards,
    report::state_column,
};

/// Two state indices and a value.
const TABLE_ROW_BYTES: usize = 16;

/// The successor representation Φ, or one of its rows or columns.
#[derive(Clone, Debug)]
pub struct SuccessorQuery {
    /// γ.
    pub discount: Discount,
    /// The policy.
    pub policy: PolicyChoice,
    /// Only the row of the state with this label.
    pub from: Option<String>,
    /// Only the column of the state with this label.
    pub to: Option<String>,
}

/// A block of Φ.
#[derive(Clone, Debug, PartialEq)]
pub struct Visits {
    /// The states of the rows.
    pub from: Vec<usize>,
    /// The states of the columns.
    pub to: Vec<usize>,
    entries: Entries,
    /// The bound and the summary. Its table is empty until [`into_report`](Self::into_report).
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq)]
enum Entries {
    /// Row-major.
    Dense(Vec<f64>),
    /// The row-major positions of those that are not 0, and their values.
    Sparse(Vec<(usize, f64)>),
}

pub(crate) fn find_state(dataset: &Dataset, label: &str) -> Result<usize, Error> {
    dataset
        .states
        .position(&normalize_label(label))
        .ok_or_else(|| Error::Model(format!("the model has no state {}", quoted(label))))
}

fn note_dead_ends(dataset: &Dataset, report: &mut Report) {
    if !dataset.dead_ends.is_empty() {
        report.notes.push("visits are counted up to a dead end; what followed it was not recorded".to_owned());
    }
}

impl SuccessorQuery {
    /// Computes the visits.
    ///
    /// # Errors
    /// If all of Φ is asked for and is too large, a label or the policy does not fit, or the bound cannot be proven.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<Visits, Error> {
        let count = dataset.mdp.state_count();
        let [from, to] =
            [&self.from, &self.to].map(|label| label.as_deref().map(|label| find_state(dataset, label)).transpose());
        let (from, to) = (from?, to?);
        if from.is_none() && to.is_none() && count > MAX_DENSE_STATES {
            return Err(Error::TooLarge(format!(
                "all of Φ for {count} states would take {:.1} GB, and the limit is {MAX_DENSE_STATES} states; \
                 ask for one row with --from STATE, or one column with --to STATE",
                8e-9 * (count as f64).powi(2)
            )));
        }
        let mut report = Report::default();
        let chain = self.policy.build_chain(dataset, settings, Criterion::Discounted(self.discount), &mut report)?;
        let mut successor = Successor::new(&chain, self.discount, settings.backend(), &settings.options()?);
        let dense = |found: Bounded| (Entries::Dense(found.values), found.error_bound);
        let is_inverted = from.is_none() && to.is_none() && settings.backend != BackendChoice::Sparse;
        let (entries, error_bound) = match (from, to) {
            (Some(from), None) => successor.row(from).map(dense),
            (None, Some(to)) => successor.column(to).map(dense),
            (Some(from), Some(to)) => {
                successor.column(to).map(|found| (Entries::Dense(vec![found.values[from]]), found.error_bound))
            }
            (None, None) if is_inverted => successor.matrix().map(dense),
            (None, None) => (0..count)
                .try_fold((Vec::new(), 0.0_f64), |(mut entries, bound), to| {
                    settings.read.monitor.report(Progress::Parts(to, count))?;
                    let column = successor.column(to)?;
                    entries.extend((to..).step_by(count).zip(column.values).filter(|entry| entry.1 != 0.0));
                    Ok((entries, bound.max(column.error_bound)))
                })
                .map(|(mut entries, bound)| {
                    entries.sort_unstable_by_key(|entry| entry.0);
                    (Entries::Sparse(entries), bound)
                }),
        }
        .labelled(dataset)?;
        // The entries go on to a table or a matrix, whose allocation would abort if it failed.
        SolveError::check_allocation(match &entries {
            Entries::Dense(entries) => entries.iter().filter(|&&entry| entry != 0.0).count() * TABLE_ROW_BYTES,
            Entries::Sparse(entries) => (entries.len() * TABLE_ROW_BYTES).max(count * count * size_of::<f64>()),
        })?;
        report.fact("method", if is_inverted { "dense block inversion" } else { successor.method() });
        report.error_bound = Some(error_bound);
        note_dead_ends(dataset, &mut report);
        let states = |only: Option<usize>| only.map_or_else(|| (0..count).collect(), |state| vec![state]);
        Ok(Visits { from: states(from), to: states(to), entries, report })
    }
}

impl Visits {
    /// Takes the entries out, row-major with zeros.
    pub fn take_matrix(&mut self) -> Vec<f64> {
        match std::mem::replace(&mut self.entries, Entries::Sparse(Vec::new())) {
            Entries::Dense(entries) => entries,
            Entries::Sparse(entries) => {
                let mut matrix = vec![0.0; self.from.len() * self.to.len()];
                entries.into_iter().for_each(|(position, visits)| matrix[position] = visits);
                matrix
            }
        }
    }

    /// Saves the block as a matrix in an `.npz`, and returns the report.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save_matrix(mut self, dataset: &Dataset, path: &Path) -> Result<Report, Error> {
        let [from, to]: [Labels; 2] =
            [&self.from, &self.to].map(|states| states.iter().map(|&state| dataset.states.get(state)).collect());
        save_matrix(&self.take_matrix(), [&from, &to], self.report.error_bound.unwrap_or(f64::NAN), path)?;
        Ok(self.report)
    }

    /// The report, with a row for each entry that is not 0. A single entry is given even if it is.
    pub fn into_report(self, dataset: &Dataset) -> Report {
        let (width, is_single) = (self.to.len(), self.from.len() * self.to.len() == 1);
        let mut columns: (Vec<u32>, Vec<u32>, Vec<f64>) = Default::default();
        let row = |(position, visits): (usize, f64)| {
            (self.from[position / width] as u32, self.to[position % width] as u32, visits)
        };
        match self.entries {
            Entries::Dense(entries) => {
                let row_count = entries.iter().filter(|&&entry| entry != 0.0).count();
                columns = (Vec::with_capacity(row_count), Vec::with_capacity(row_count), Vec::with_capacity(row_count));
                columns.extend(entries.into_iter().enumerate().filter(|entry| entry.1 != 0.0 || is_single).map(row))
            }
            Entries::Sparse(entries) => columns.extend(entries.into_iter().map(row)),
        }
        let table = Table::default()
            .with("state", Column::Labels(columns.0, dataset.states.clone()))
            .with("next_state", Column::Labels(columns.1, dataset.states.clone()))
            .with("visits", Column::Numbers(columns.2));
        Report { table, ..self.report }
    }
}

/// How the return changes with the policy, the rewards and the transitions.
///
/// # Errors
/// If the initial distribution is unknown, the policy does not fit, or a value is infinite or depends on a dead end.
pub fn gradients(
    dataset: &Dataset,
    settings: &Settings,
    (discount, policy): (Discount, &PolicyChoice),
) -> Result<Gradients, Error> {
    check_rewards(dataset, Criterion::Discounted(discount))?;
    if !dataset.dead_ends.is_empty() {
        return Err(Error::Undefined(
            "a model with dead ends has no gradients, as their values are unknown".to_owned(),
        ));
    }
    let (policy, initial) =
        (policy.stationary(dataset, settings, &mut Report::default())?, settings.required_initial(dataset)?);
    mdp_analytic::gradients(&dataset.mdp, &policy, discount, &initial, settings.backend(), &settings.options()?)
        .labelled(dataset)
}

/// The visits to each state from the initial distribution; under [`Criterion::Average`], the long-run share of time.
#[derive(Clone, Debug)]
pub struct Occupancy {
    /// How visits add up.
    pub criterion: Criterion,
    /// The policy.
    pub policy: PolicyChoice,
}

impl Occupancy {
    /// Computes the visits.
    ///
    /// # Errors
    /// If the initial distribution is unknown and matters, the policy does not fit, or the bound cannot be proven.
    pub fn run(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        self.report(dataset, settings, None)
    }

    /// As [`run`](Self::run), with the columns `lower` and `upper`. The dataset must have kept its rows.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the confidence is out of range.
    pub fn run_with_confidence(
        &self,
        confidence: f64,
        dataset: &Dataset,
        settings: &Settings,
    ) -> Result<Report, Error> {
        self.report(dataset, settings, Some(confidence))
    }

    fn report(&self, dataset: &Dataset, settings: &Settings, confidence: Option<f64>) -> Result<Report, Error> {
        let mut report = Report::default();
        let chain = self.policy.build_chain(dataset, settings, self.criterion, &mut report)?;
        let (backend, options) = (settings.backend(), settings.options()?);
        let (visits, method) = match self.criterion {
            Criterion::Discounted(discount) => {
                let mut successor = Successor::new(&chain, discount, backend, &options);
                (successor.occupancy(&settings.required_initial(dataset)?), successor.method())
            }
            Criterion::Average => {
                let mut long_run = LongRun::new(&chain, backend, &options)?;
                let initial = match (settings.required_initial(dataset), long_run.forgets_its_start()) {
                    (Err(Error::Undefined(_)), true) => {
                        (0..chain.state_count()).map(|state| f64::from(state == 0)).collect()
                    }
                    (initial, _) => initial?,
                };
                (long_run.distribution(&initial), long_run.method())
            }
            Criterion::Horizon(..) => return Err(Error::Usage("occupancy takes --discount or --average".to_owned())),
        };
        let visits = visits.labelled(dataset)?;
        report.fact("method", method);
        report.error_bound = Some(visits.error_bound);
        note_dead_ends(dataset, &mut report);
        let states = state_column(dataset, 0..chain.state_count());
        report.table = Table::default().with("state", states).with("visits", Column::Numbers(visits.values.clone()));
        if let Some(confidence) = confidence {
            let policy = self.policy.resolve_unless_logged(dataset, settings)?;
            let request = Request { purpose: "--confidence", mdp: &dataset.mdp, criterion: self.criterion, confidence };
            let (margins, test) = request
                .analyze(dataset, settings, |analysis| analysis.bound_occupancy(policy.as_ref()).labelled(dataset))?;
            report.add_intervals([0, 1].map(|side| Column::Numbers(compute_ends(&visits.values, &margins, side))));
            report.set_confidence(confidence);
            report.set_markov_test(test, "only the logged policy's undiscounted visits get intervals");
        }
        Ok(report)
    }
}
