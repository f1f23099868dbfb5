//! Runs the toolkit on one simulated log, and compares its answers with the truth.

use std::sync::Arc;

use anyhow::Context;
use mdp_core::Policy;
use mdp_io::Column;
use mdp_toolkit::{
    Criterion, Dataset, Discount, Evaluate, Improve, Input, PolicyChoice, PolicySource, Report, Settings, load,
};

use super::process::Process;

const CONFIDENCE: f64 = 0.95;

pub(super) struct Trial {
    /// The estimated return minus the true one.
    pub(super) error: f64,
    pub(super) width: Option<f64>,
    pub(super) is_covered: bool,
    pub(super) state_coverage: Option<f64>,
    pub(super) is_rejected: bool,
    /// `None` if there is no choice of action.
    pub(super) improvement: Option<Outcome>,
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) is_changed: bool,
    pub(super) is_worse: bool,
    pub(super) is_wrong_claim: bool,
    pub(super) true_return: f64,
    pub(super) gain_fraction: Option<f64>,
}

fn get_numbers<'a>(report: &'a Report, header: &str) -> anyhow::Result<&'a [f64]> {
    match report.table.column(header) {
        Some(Column::Numbers(numbers)) => Ok(numbers),
        _ => anyhow::bail!("the report has no numeric column {header}"),
    }
}

/// Returns the log's index of each observation, and of each action.
fn index_labels(process: &Process, log: &Dataset) -> [Vec<Option<usize>>; 2] {
    let find = |labels: &mdp_core::Labels, count: usize| {
        let mut indices = vec![None; count];
        labels
            .iter()
            .enumerate()
            .for_each(|(index, label)| indices[label.parse::<usize>().expect("labels are numbers")] = Some(index));
        indices
    };
    [find(&log.states, process.mdp.state_count()), find(&log.actions, process.mdp.action_count())]
}

pub(super) fn run(process: &Process, seed: u64) -> anyhow::Result<Trial> {
    let mut settings = Settings::default();
    settings.read.keep_rows = true;
    let log = load(&[Input::Table("log".to_owned(), Arc::new(process.simulate(seed)?))], &settings.read)?;
    let [states, actions] = index_labels(process, &log);
    let mut source = PolicySource::Logged;
    if let Some(target) = &process.target {
        let mut weights = vec![0.0; log.mdp.pair_count()];
        for (state, pair) in process.mdp.all_pairs() {
            let indices = states[process.observe(state)].zip(actions[process.mdp.actions()[pair] as usize]);
            indices
                .and_then(|(state, action)| log.mdp.pair(state, action))
                .into_iter()
                .for_each(|index| weights[index] = target[pair].max(1e-300));
        }
        source = PolicySource::Given(vec![Policy::proportional(&log.mdp, |pair| weights[pair])]);
    }
    let policy = PolicyChoice { source, restrict: true };
    let request =
        Evaluate { policy, confidence: Some(CONFIDENCE), ..Evaluate::new(Criterion::discounted(process.discount)?) };
    let report = request.run(&log, &Settings { dead_ends: Some(0.0), ..settings.clone() })?;
    let true_values = process.compute_values(process.target.as_ref().unwrap_or(&process.behavior))?;
    let true_return = process.average_initial(&true_values);
    let (lower, upper) = (get_numbers(&report, "lower")?, get_numbers(&report, "upper")?);
    let check_state = |state: usize| {
        let index = states[state]
            .filter(|&index| process.observations.is_none() && !log.mdp.is_terminal(index) && !lower[index].is_nan())?;
        Some(f64::from((lower[index]..=upper[index]).contains(&true_values[state])))
    };
    let checks: Vec<f64> = (0..true_values.len()).filter_map(check_state).collect();
    Ok(Trial {
        error: report.expected_return.context("there is no return")? - true_return,
        width: report.interval.map(|[lower, upper]| upper - lower),
        is_covered: report.interval.is_none_or(|[lower, upper]| (lower..=upper).contains(&true_return)),
        state_coverage: (!checks.is_empty()).then(|| checks.iter().sum::<f64>() / checks.len() as f64),
        is_rejected: report.markov_p_value.is_some_and(|p_value| p_value < 0.01),
        improvement: (process.mdp.action_count() > 1)
            .then(|| check_improvement(process, &log, &settings))
            .transpose()?,
    })
}

fn check_improvement(process: &Process, log: &Dataset, settings: &Settings) -> anyhow::Result<Outcome> {
    let report = Improve { discount: Discount::new(process.discount)?, confidence: CONFIDENCE }.run(log, settings)?;
    let is_changed = report.policy_changed == Some(true);
    let ([states, actions], policy) = (index_labels(process, log), &report.policies[0]);
    let mut probabilities = process.behavior.clone();
    for (state, pair) in process.mdp.all_pairs().filter(|_| is_changed) {
        // In a state that the log lacks, the logging policy stays.
        if let Some(index) = states[process.observe(state)].filter(|&index| policy.action(index).is_some()) {
            probabilities[pair] =
                actions[process.mdp.actions()[pair] as usize].map_or(0.0, |action| policy.probability(index, action));
        }
    }
    let logged_return = process.average_initial(&process.compute_values(&process.behavior)?);
    let true_return = process.average_initial(&process.compute_values(&probabilities)?);
    let best_return = process.average_initial(&process.solve()?.1);
    Ok(Outcome {
        is_changed,
        is_worse: true_return < logged_return - 1e-9 * logged_return.abs(),
        is_wrong_claim: is_changed
            && report.interval.is_some_and(|[lower, upper]| !(lower..=upper).contains(&true_return)),
        true_return,
        gain_fraction: process
            .observations
            .is_none()
            .then(|| (true_return - logged_return) / (best_return - logged_return)),
    })
}

/// With no event in 100 trials, the exact upper end is 0.036. Returns a message if the reported one is far from that.
pub(super) fn check_eventless_state() -> anyhow::Result<Option<String>> {
    let mut settings = Settings::default();
    settings.read.keep_rows = true;
    settings.read.weights_are_counts = true;
    let log = load(
        &[Input::text("log", "state,next_state,reward,count\na,end,0,100\nb,end,0,990\nb,end,1,10\n")],
        &settings.read,
    )?;
    let report =
        Evaluate { confidence: Some(CONFIDENCE), ..Evaluate::new(Criterion::discounted(1.0)?) }.run(&log, &settings)?;
    let upper = get_numbers(&report, "upper")?[0];
    println!("\nWith 0 events in 100 trials of one state, the upper end is {upper:.3}.");
    Ok((!(0.025..=0.08).contains(&upper)).then(|| format!("0 events in 100 trials: the upper end is {upper}")))
}
