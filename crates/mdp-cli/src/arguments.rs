//! The commands, as they are typed.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use mdp_toolkit::{DOMAINS, Estimator, Method, PlotKind, words};

use crate::options::{
    CriterionOptions, Inputs, MarkovOptions, Output, PolicyOptions, ReadingOptions, RobustOptions, SolverOptions,
    WorthOptions, discount, one_of, seconds,
};

const EXAMPLES: &str = "\
A log is a table with the columns state, action, next_state and reward; a model also has probability.
Every command that takes a model takes logs too, and estimates first.

Examples:
  mdp inspect log.csv
  mdp evaluate log.csv --discount 0.95 --confidence 0.95
  mdp improve log.csv --discount 0.95 -o policy.csv
  mdp estimate monday.csv tuesday.csv -o model.npz
  mdp generate four-rooms | mdp plot - --discount 0.95 --optimal -o rooms.png";

/// From logged transitions to values and policies that can be trusted.
#[derive(Parser)]
#[command(name = "mdp", bin_name = "mdp", version, after_help = EXAMPLES, max_term_width = 110)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), display_order = 100)]
    pub(crate) threads: Option<u16>,
    /// Print no summary and no progress
    #[arg(short, long, global = true, display_order = 100)]
    pub(crate) quiet: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Tell the size of a log or model, how thin its data is, and where it has gaps
    Inspect(Inspect),
    /// Estimate a model from logs; give it back with more logs to resume
    Estimate(Estimate),
    /// Find what a policy is worth in each state, with a proven error bound
    Evaluate(Evaluate),
    /// Find the best policy of a model, and prove what it earns
    Solve(Solve),
    /// Find a better policy than the logged one, and show on held-out episodes that it is
    Improve(Improve),
    /// Count the discounted visits from each state to each: the successor representation
    Successor(Successor),
    /// Count the visits to each state from the initial distribution
    Occupancy(Occupancy),
    /// Save a log, model or policy in another format
    Convert(Convert),
    /// Build a model to try things on
    #[command(after_help = domains())]
    Generate(Generate),
    /// Run a policy in a model, and write the log
    Simulate(Simulate),
    /// Draw a grid, a graph, values, the successor representation or coverage
    Plot(Plot),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct Inspect {
    /// On a log, rank the pairs by their part of the variance of the return at this discount
    #[arg(long, value_name = "G", value_parser = discount, allow_negative_numbers = true)]
    pub(crate) discount: Option<mdp_toolkit::Discount>,
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    /// For that ranking, the value of a state where recording merely stopped
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, requires = "discount")]
    pub(crate) dead_ends: Option<f64>,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    /// A table of initial states, to judge what is reachable [default: each episode's first state]
    #[arg(long, value_name = "FILE")]
    pub(crate) initial: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Estimate {
    /// On a log, add intervals for sampling error at this level, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub(crate) confidence: Option<f64>,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Evaluate {
    #[command(flatten)]
    pub(crate) criterion: CriterionOptions,
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    /// Give the value of each state and action
    #[arg(long)]
    pub(crate) q: bool,
    /// On a log, add intervals for sampling error at this level, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub(crate) confidence: Option<f64>,
    /// Also give the gain over this policy; on a log, with an interval
    #[arg(long, value_name = "FILE|uniform|logged")]
    pub(crate) baseline: Option<PathBuf>,
    /// On a log, the estimator of the return [default: the model, unless the Markov test or the propensities contradict it]
    #[arg(long, value_parser = one_of(words::ESTIMATORS))]
    pub(crate) estimator: Option<Estimator>,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    #[command(flatten)]
    pub(crate) worth: WorthOptions,
    #[command(flatten)]
    pub(crate) robust: RobustOptions,
    #[command(flatten)]
    pub(crate) solver: SolverOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Solve {
    #[command(flatten)]
    pub(crate) criterion: CriterionOptions,
    /// Give the value of every action, and probability 0 to those not chosen
    #[arg(long)]
    pub(crate) q: bool,
    /// A policy for some states, to keep while the others are optimised
    #[arg(long, value_name = "FILE")]
    pub(crate) fix: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) worth: WorthOptions,
    #[command(flatten)]
    pub(crate) solver: SolverOptions,
    /// The search, at a discount below 1; the plain ones are for teaching and comparison
    #[arg(long, default_value = "adaptive", value_parser = one_of(words::METHODS))]
    pub(crate) method: Method,
    /// A table of state and value to start from, such as an earlier solution
    #[arg(long, value_name = "FILE")]
    pub(crate) warm_start: Option<PathBuf>,
    /// Fail after this long, and tell the bound reached
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) time_limit: Option<Duration>,
    #[command(flatten)]
    pub(crate) robust: RobustOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Successor {
    /// The discount factor, from 0 to 1
    #[arg(long, value_name = "G", value_parser = discount, allow_negative_numbers = true)]
    pub(crate) discount: mdp_toolkit::Discount,
    /// Only the visits from this state: one row, for a model of any size
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    pub(crate) from: Option<String>,
    /// Only the visits to this state: one column, for a model of any size
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    pub(crate) to: Option<String>,
    /// Multiply by each column of a table of state and numbers: successor features, or many rewards at once
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "to"])]
    pub(crate) features: Option<PathBuf>,
    /// Give this many leading eigenvalues and eigenvectors
    #[arg(long, value_name = "K", conflicts_with_all = ["from", "to", "features"])]
    pub(crate) eigen: Option<usize>,
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    #[command(flatten)]
    pub(crate) solver: SolverOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Occupancy {
    /// The discount factor, from 0 to 1
    #[arg(long, value_name = "G", value_parser = discount, allow_negative_numbers = true, required_unless_present = "average")]
    pub(crate) discount: Option<mdp_toolkit::Discount>,
    /// Give the long-run share of time in each state
    #[arg(long, conflicts_with = "discount")]
    pub(crate) average: bool,
    /// On a log, add intervals for sampling error at this level, such as 0.95
    #[arg(long, value_name = "LEVEL")]
    pub(crate) confidence: Option<f64>,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    /// A table of initial states, with probabilities or equally likely [default: each episode's first state]
    #[arg(long, value_name = "FILE")]
    pub(crate) initial: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    #[command(flatten)]
    pub(crate) solver: SolverOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Convert {
    /// A log, model, policy or initial distribution; - is standard input
    pub(crate) input: PathBuf,
    /// The new file: .csv, .tsv (either also .gz or .zst), .parquet, or .npz, which holds a log's estimated model
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
    /// Write an .npz as dense arrays P (S×A×S) and R (S×A)
    #[arg(long)]
    pub(crate) dense: bool,
    #[command(flatten)]
    pub(crate) reading: ReadingOptions,
}

#[derive(Args)]
pub(crate) struct Improve {
    /// The discount factor, from 0 to 1; 1 is total reward
    #[arg(long, value_name = "G", value_parser = discount, allow_negative_numbers = true)]
    pub(crate) discount: mdp_toolkit::Discount,
    /// The level of the intervals, and of the test for a gain
    #[arg(long, value_name = "LEVEL", default_value_t = 0.95)]
    pub(crate) confidence: f64,
    /// Give the candidate policy even if held-out data does not certify its gain
    #[arg(long)]
    pub(crate) uncertified: bool,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    #[command(flatten)]
    pub(crate) worth: WorthOptions,
    #[command(flatten)]
    pub(crate) solver: SolverOptions,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

fn domains() -> String {
    let lines = DOMAINS.map(|(name, options, about)| {
        format!("  {name:21}{about}{}{options}", if options.is_empty() { "" } else { "\n                         " })
    });
    format!(
        "Domains, with their options and defaults:\n{}\n\nOnly an .npz file keeps the initial distribution.",
        lines.join("\n")
    )
}

#[derive(Args)]
pub(crate) struct Generate {
    /// One of the domains below
    pub(crate) name: String,
    /// The number of states
    #[arg(long, value_name = "N")]
    pub(crate) states: Option<usize>,
    /// The number of actions
    #[arg(long, value_name = "N")]
    pub(crate) actions: Option<usize>,
    /// The number of successors of each pair
    #[arg(long, value_name = "N")]
    pub(crate) successors: Option<usize>,
    /// The side of a square grid or room, or the states of a cluster
    #[arg(long, value_name = "N")]
    pub(crate) size: Option<usize>,
    /// The rows of a grid
    #[arg(long, value_name = "N")]
    pub(crate) rows: Option<usize>,
    /// The columns of a grid
    #[arg(long, value_name = "N")]
    pub(crate) columns: Option<usize>,
    /// The probability that a move goes as chosen
    #[arg(long, value_name = "P")]
    pub(crate) success: Option<f64>,
    /// The domain's small parameter
    #[arg(long, value_name = "E")]
    pub(crate) epsilon: Option<f64>,
    /// The discount that the domain is built for
    #[arg(long, value_name = "G")]
    pub(crate) discount: Option<f64>,
    /// The same seed gives the same random model
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// A text map
    #[arg(long, value_name = "FILE")]
    pub(crate) map: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) output: Output,
}

#[derive(Args)]
pub(crate) struct Simulate {
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    /// The number of episodes
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub(crate) episodes: u32,
    /// The most steps of each; one that reaches it is truncated
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub(crate) steps: u32,
    /// The same seed gives the same log, on any number of threads
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// A table of initial states [default: the model's own, or else uniform]
    #[arg(long, value_name = "FILE")]
    pub(crate) initial: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}

#[derive(Args)]
pub(crate) struct Plot {
    /// The picture: .svg or .png
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: PathBuf,
    /// What to show; visits and trajectories are for grids [default: values, or the graph of a small model]
    #[arg(long, value_parser = one_of(words::PLOT_KINDS))]
    pub(crate) kind: Option<PlotKind>,
    #[command(flatten)]
    pub(crate) criterion: CriterionOptions,
    #[command(flatten)]
    pub(crate) policy: PolicyOptions,
    /// Show the best policy
    #[arg(long, conflicts_with = "policy")]
    pub(crate) optimal: bool,
    /// The state whose successor field is shown [default: the likeliest initial one]
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    pub(crate) from: Option<String>,
    /// The width of the grid whose cells the states number, where the moves do not show it
    #[arg(long, value_name = "N")]
    pub(crate) columns: Option<usize>,
    #[command(flatten)]
    pub(crate) markov: MarkovOptions,
    #[command(flatten)]
    pub(crate) worth: WorthOptions,
    #[command(flatten)]
    pub(crate) inputs: Inputs,
}
