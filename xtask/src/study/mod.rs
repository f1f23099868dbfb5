//! Checks intervals, the Markov test and `improve` against the truth, on logs simulated from known processes.

mod benchmarks;
mod process;
mod scenarios;
mod sepsis;
mod trial;

use mdp_toolkit::rounded;
use rayon::prelude::*;
use trial::Trial;
use xshell::Shell;

#[derive(clap::Args)]
pub struct Options {
    /// The number of logs for each scenario
    #[arg(long, default_value_t = 200)]
    seeds: u64,
    /// Only the scenarios whose names contain this; may be repeated
    #[arg(long)]
    only: Vec<String>,
}

/// A mean over the logs of a scenario. All but the last three are fractions of the logs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    /// The return's interval holds the truth, or there is none.
    Coverage,
    /// The same, of all states' intervals.
    StateCoverage,
    /// The Markov test rejects, in `evaluate`.
    Rejected,
    Changed,
    /// `improve` gives a policy that is truly worse.
    Worse,
    /// `improve` changes the policy, and its interval misses the truth.
    WrongClaim,
    /// The interval's width over what the true spread of the estimates needs.
    Width,
    /// The fraction of the possible gain that `improve` reaches.
    Gain,
    /// The true return after `improve`.
    Return,
}

const METRICS: [(Metric, &str); 9] = [
    (Metric::Coverage, "covers, %"),
    (Metric::Width, "width"),
    (Metric::StateCoverage, "states cover, %"),
    (Metric::Rejected, "test rejects, %"),
    (Metric::Changed, "policy changes, %"),
    (Metric::Worse, "is worse, %"),
    (Metric::WrongClaim, "wrong claim, %"),
    (Metric::Gain, "gain"),
    (Metric::Return, "true return"),
];

#[derive(Clone, Copy)]
enum Requirement {
    AtLeast(Metric, f64),
    AtMost(Metric, f64),
}

impl Metric {
    /// Returns NaN if no trial has it.
    fn measure(self, trials: &[Trial]) -> f64 {
        let average = |get: &dyn Fn(&Trial) -> Option<f64>| {
            let values: Vec<f64> = trials.iter().filter_map(get).collect();
            values.iter().sum::<f64>() / values.len() as f64
        };
        match self {
            Self::Coverage => average(&|trial| Some(trial.is_covered.into())),
            Self::StateCoverage => average(&|trial| trial.state_coverage),
            Self::Rejected => average(&|trial| Some(trial.is_rejected.into())),
            Self::Changed => average(&|trial| Some(trial.improvement?.is_changed.into())),
            Self::Worse => average(&|trial| Some(trial.improvement?.is_worse.into())),
            Self::WrongClaim => average(&|trial| Some(trial.improvement?.is_wrong_claim.into())),
            Self::Width => {
                average(&|trial| trial.width) / (2.0 * 1.96 * average(&|trial| Some(trial.error.powi(2))).sqrt())
            }
            Self::Gain => average(&|trial| trial.improvement?.gain_fraction),
            Self::Return => average(&|trial| Some(trial.improvement?.true_return)),
        }
    }

    fn format(self, value: f64) -> String {
        match self {
            _ if !value.is_finite() => "–".to_owned(),
            Self::Width | Self::Gain => format!("{value:.2}"),
            Self::Return => rounded(value, 4),
            _ => format!("{:.1}", 100.0 * value),
        }
    }
}

/// Prints a row for each scenario, with its required figures in bold, and fails if one is missed.
pub fn run(shell: &Shell, options: &Options) -> anyhow::Result<()> {
    println!("| scenario | {} |", METRICS.map(|metric| metric.1).join(" | "));
    println!("| --- |{}", " ---: |".repeat(METRICS.len()));
    let is_selected = |name: &str| options.only.is_empty() || options.only.iter().any(|part| name.contains(part));
    let mut misses = Vec::new();
    for scenario in scenarios::list(shell).iter().filter(|scenario| is_selected(&scenario.name)) {
        let create_process = (scenario.prepare)()?;
        let run_trial = |seed| trial::run(&create_process(seed)?, seed);
        let trials = (0..options.seeds).into_par_iter().map(run_trial).collect::<anyhow::Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        for (metric, header) in METRICS {
            let value = metric.measure(&trials);
            let mut cell = metric.format(value);
            for &requirement in &scenario.requirements {
                let (limit, holds) = match requirement {
                    Requirement::AtLeast(required, limit) if required == metric => (limit, value >= limit),
                    Requirement::AtMost(required, limit) if required == metric => (limit, value <= limit),
                    _ => continue,
                };
                misses.extend(
                    (!holds).then(|| format!("{}: {header} is {cell}, not {}", scenario.name, metric.format(limit))),
                );
                cell = format!("**{cell}**");
            }
            cells.push(cell);
        }
        println!("| {} | {} |", scenario.name, cells.join(" | "));
    }
    misses.extend(trial::check_eventless_state()?);
    anyhow::ensure!(misses.is_empty(), "missed requirements:\n{}", misses.join("\n"));
    Ok(())
}
