use mdp_core::Policy;
use mdp_io::{Column, Dataset, Table, quoted};

use crate::layout::Layout;

/// What a verb found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The result. A value that the data leaves unknown is NaN.
    pub table: Table,
    /// A proven bound on the solver's error in every finite value. It says nothing of sampling error.
    pub error_bound: Option<f64>,
    /// The value from the initial distribution, if that is known.
    pub expected_return: Option<f64>,
    /// A confidence interval for the return, from sampling error alone; `None` where the log supports none.
    pub interval: Option<[f64; 2]>,
    /// The logged policy's return, beside an improved one's.
    pub logged_return: Option<f64>,
    /// The return minus a baseline's; from an improvement, the held-out gain over the logged policy.
    pub gain: Option<f64>,
    /// A confidence interval for that gain.
    pub gain_interval: Option<[f64; 2]>,
    /// From an improvement, whether the policy differs from the logged one.
    pub policy_changed: Option<bool>,
    /// The p-value of the test of the Markov property, which rejects below 0.01.
    pub markov_p_value: Option<f64>,
    /// The effective sample size of a doubly robust estimate.
    pub effective_sample_size: Option<f64>,
    /// The states' values by number: at each step, or their gain and their bias. Empty if the verb finds none.
    pub values: Vec<Vec<f64>>,
    /// The policy that they are of, for all steps or for each.
    pub policies: Vec<Policy>,
    /// The model that nature picked, if it was asked for.
    pub chosen_model: Option<Box<Dataset>>,
    /// How the result was reached, as names and texts.
    pub facts: Vec<(&'static str, String)>,
    /// What a user should know before relying on it.
    pub notes: Vec<String>,
}

impl Report {
    /// A few aligned lines for people: what `input` says of what was read, then how far this result can be trusted.
    pub fn summary(&self, input: &Self) -> String {
        let mut lines: Vec<(&str, String)> = input.facts.iter().chain(&self.facts).cloned().collect();
        // Rounded up, so that what is printed is still a bound.
        lines.extend(self.error_bound.map(|bound| ("error bound", rounded(bound * 1.05, 2))));
        lines.extend(self.expected_return.map(|value| ("return", rounded(value, 10))));
        lines.extend(self.interval.map(|interval| ("interval", format_interval(interval))));
        let gain_interval =
            self.gain_interval.map_or(String::new(), |interval| format!(" ({})", format_interval(interval)));
        lines.extend(self.gain.map(|gain| ("gain", rounded(gain, 5) + &gain_interval)));
        lines.extend(input.notes.iter().chain(&self.notes).map(|note| ("note", note.clone())));
        let width = lines.iter().map(|line| line.0.len()).max().unwrap_or(0);
        lines.iter().map(|(name, value)| format!("{name:width$}  {value}\n")).collect()
    }

    /// The table that [`Solve::run_without_plan_table`](crate::Solve::run_without_plan_table) left out of this report.
    pub fn plan_table(&self, dataset: &Dataset) -> Table {
        let layout = Layout { has_steps: true, has_bias: false, policies: Some(&self.policies), shows_pairs: false };
        layout.table(&self.values.iter().map(Vec::as_slice).collect::<Vec<_>>(), dataset, &dataset.mdp)
    }

    pub(crate) fn fact(&mut self, name: &'static str, text: impl Into<String>) {
        self.facts.push((name, text.into()));
    }
}

/// A number to at most `digits` significant digits, for people to read.
///
/// ```
/// assert_eq!(mdp_toolkit::rounded(2.0 / 3.0, 3), "0.667");
/// assert_eq!(mdp_toolkit::rounded(1.26e-12, 2), "1.3e-12");
/// ```
pub fn rounded(number: f64, digits: usize) -> String {
    let short: f64 = format!("{number:.*e}", digits.max(1) - 1).parse().unwrap_or(number);
    if short == 0.0 || (1e-4..1e15).contains(&short.abs()) { (short + 0.0).to_string() } else { format!("{short:e}") }
}

pub(crate) fn format_interval([lower, upper]: [f64; 2]) -> String {
    format!("{} to {}", rounded(lower, 5), rounded(upper, 5))
}

pub(crate) fn state_column(dataset: &Dataset, states: impl IntoIterator<Item = usize>) -> Column {
    Column::Labels(states.into_iter().map(|state| state as u32).collect(), dataset.states.clone())
}

/// The first few of some states by label, and how many more there are.
pub(crate) fn name_states(dataset: &Dataset, states: impl IntoIterator<Item = usize>) -> String {
    let mut states = states.into_iter();
    let named: Vec<String> = states.by_ref().take(5).map(|state| quoted(dataset.states.get(state))).collect();
    match states.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A count and its noun.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 3))
}
