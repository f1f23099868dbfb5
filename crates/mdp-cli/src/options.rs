//! The groups of options that commands share, and what they mean to the toolkit.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use mdp_toolkit::{
    BackendChoice, Criterion, Discount, Error, InitialSource, Input, PolicyChoice, PolicySource, ReadOptions, Robust,
    RobustSet, Settings, Tolerance,
    io::{AxisOrder, DecimalMark, LastRow, Layout, Role},
    words,
};

pub(crate) fn discount(text: &str) -> Result<Discount, String> {
    Discount::new(text.parse().map_err(|_| "the discount must be a number from 0 to 1")?)
        .map_err(|error| error.to_string())
}

pub(crate) fn seconds(text: &str) -> Result<std::time::Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok())
        .ok_or("it must be a number of seconds")
}

fn column(text: &str) -> Result<(Role, String), String> {
    let (role, name) = text.split_once('=').ok_or("write it as ROLE=NAME, such as state=page")?;
    Ok((role.parse()?, name.trim().to_owned()))
}

/// Parses one of some words into what it stands for.
pub(crate) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl clap::builder::TypedValueParser<Value = T> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    let meaning = |word: String| choices.iter().find(|choice| choice.0 == word).expect("clap checked the word").1;
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).map(meaning)
}

#[derive(Args)]
pub(crate) struct Inputs {
    /// Logs or a model: .csv, .tsv (either also .gz or .zst), .parquet, .npz, .npy, a directory of them, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub(crate) paths: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) reading: ReadingOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub(crate) struct ReadingOptions {
    /// Assign a column to a role, as in state=page; or declare a role absent, as in episode=
    #[arg(long, value_name = "ROLE=NAME", value_parser = column)]
    column: Vec<(Role, String)>,
    /// What the rows of a table are [default: detected from its columns]
    #[arg(long, value_parser = one_of(words::LAYOUTS))]
    layout: Option<Layout>,
    /// The columns of a matrix are its source states
    #[arg(long)]
    transpose: bool,
    /// The order of the axes of an array P: S×A×S or A×S×S [default: state-first]
    #[arg(long, value_name = "ORDER", value_parser = one_of(words::AXIS_ORDERS))]
    axes: Option<AxisOrder>,
    /// A marker for a missing state, besides an empty cell; may be repeated
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The strftime pattern of the time column, where the values do not show it
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,
    /// Make each state of a log the last K states of its episode, joined as a>b
    #[arg(long, value_name = "K")]
    order: Option<usize>,
    /// Rescale a model's probabilities whatever their sum
    #[arg(long)]
    normalize: bool,
    /// What a trajectory's last row means, where no column says
    #[arg(long, value_name = "KIND", value_parser = one_of(words::LAST_ROWS))]
    last_row: Option<LastRow>,
    /// The decimal mark, where the numbers do not show it
    #[arg(long, value_name = "MARK", value_parser = one_of(words::DECIMAL_MARKS))]
    decimal: Option<DecimalMark>,
    /// Whether a row is one observation whatever its weight, or its weight counts repeats
    #[arg(long, value_name = "KIND", default_value = "relative", action = clap::ArgAction::Set, value_parser = one_of(words::WEIGHTS))]
    weights: bool,
}

impl ReadingOptions {
    pub(crate) fn apply(&self, read: &mut ReadOptions) {
        read.columns.clone_from(&self.column);
        (read.normalize, read.last_row, read.decimal_mark) = (self.normalize, self.last_row, self.decimal);
        read.order = self.order;
        read.layout = self.layout;
        read.transpose = self.transpose;
        read.axis_order = self.axes;
        read.missing.clone_from(&self.missing);
        read.time_format.clone_from(&self.time_format);
        read.weights_are_counts = self.weights;
    }
}

#[derive(Args)]
pub(crate) struct CriterionOptions {
    /// The discount factor, from 0 to 1; 1 is total reward
    #[arg(long, value_name = "G", value_parser = discount, allow_negative_numbers = true)]
    discount: Option<Discount>,
    /// Stop after this many steps, with discount 1 unless given
    #[arg(long, value_name = "N")]
    horizon: Option<usize>,
    /// Use the long-run reward per step, and give gain and bias
    #[arg(long)]
    average: bool,
}

impl CriterionOptions {
    pub(crate) fn is_given(&self) -> bool {
        self.discount.is_some() || self.horizon.is_some() || self.average
    }
    pub(crate) fn get(&self) -> Result<Criterion, Error> {
        Criterion::new(self.discount.map(Discount::get), self.horizon, self.average)
    }
}

#[derive(Args)]
pub(crate) struct PolicyOptions {
    /// A table of state, action and probability; or uniform; or logged [default: logged, if there are weights]
    #[arg(long, value_name = "FILE|uniform|logged")]
    policy: Option<PathBuf>,
    /// Move the policy's probability from actions that the input lacks to the sampled ones
    #[arg(long)]
    restrict_policy: bool,
}

impl PolicyOptions {
    pub(crate) fn get_path(&self) -> Option<&PathBuf> {
        self.policy.as_ref().filter(|_| matches!(self.get().source, PolicySource::File(_)))
    }

    pub(crate) fn get(&self) -> PolicyChoice {
        self.parse_policy(self.policy.as_ref())
    }

    pub(crate) fn parse_policy(&self, argument: Option<&PathBuf>) -> PolicyChoice {
        let source = match argument {
            None => PolicySource::Default,
            Some(word) if word.as_os_str() == "uniform" => PolicySource::Uniform,
            Some(word) if word.as_os_str() == "logged" => PolicySource::Logged,
            Some(path) => PolicySource::File(path.clone().into()),
        };
        PolicyChoice { source, restrict: self.restrict_policy }
    }
}

#[derive(Args)]
pub(crate) struct MarkovOptions {
    /// Skip the test of the Markov property
    #[arg(long)]
    assume_markov: bool,
}

impl MarkovOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        settings.assume_markov = self.assume_markov;
    }
}

pub(crate) fn initial_source(path: Option<&PathBuf>) -> InitialSource {
    path.map_or(InitialSource::Data, |path| InitialSource::File(Input::from(path.clone())))
}

#[derive(Args)]
pub(crate) struct WorthOptions {
    /// A table of initial states, for the return [default: each episode's first state]
    #[arg(long, value_name = "FILE")]
    pub(crate) initial: Option<PathBuf>,
    /// What a state is worth where recording merely stopped
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    dead_ends: Option<f64>,
    /// Read rewards as costs
    #[arg(long)]
    minimize: bool,
}

impl WorthOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        (settings.dead_ends, settings.minimize) = (self.dead_ends, self.minimize);
        settings.initial = initial_source(self.initial.as_ref());
        settings.read.needs_rewards = true;
    }
}

#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub(crate) struct SolverOptions {
    /// The linear algebra to use; all give the same result within the bound
    #[arg(long, default_value = "auto", value_parser = one_of(words::BACKENDS))]
    backend: BackendChoice,
    /// The absolute error bound to prove, or else fail [default: 1e-9 of the largest value]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    tolerance: Option<f64>,
}

impl SolverOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        settings.backend = self.backend;
        settings.tolerance = self.tolerance.map_or_else(Tolerance::default, Tolerance::Absolute);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Robust models")]
pub(crate) struct RobustOptions {
    /// Let nature pick the worst model: within an L1 budget for each pair, or for each state, or among outcomes
    #[arg(long, value_name = "SET", value_parser = one_of(words::ROBUST_SETS))]
    robust: Option<RobustSet>,
    /// The L1 budget; moving a probability of p costs 2p
    #[arg(long, value_name = "B", requires = "robust", allow_negative_numbers = true)]
    budget: Option<f64>,
    /// A table of state, budget and perhaps action; --budget covers the rest
    #[arg(long, value_name = "FILE", requires = "robust")]
    pub(crate) budgets: Option<PathBuf>,
    /// A table of state, action, next_state and weight: what changing each probability costs [default: 1]
    #[arg(long, value_name = "FILE", requires = "robust")]
    pub(crate) l1_weights: Option<PathBuf>,
    /// Let nature pick the best model instead
    #[arg(long, requires = "robust")]
    optimistic: bool,
    /// Save the model that nature picks
    #[arg(long, value_name = "FILE", requires = "robust")]
    pub(crate) save_model: Option<PathBuf>,
}

impl RobustOptions {
    pub(crate) fn get(&self) -> Option<Robust> {
        let (budgets, weights) = (self.budgets.clone().map(Input::from), self.l1_weights.clone().map(Input::from));
        Some(Robust {
            set: self.robust?,
            budget: self.budget,
            budgets,
            weights,
            optimistic: self.optimistic,
            keeps_model: self.save_model.is_some(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Style {
    Table,
    Csv,
    Json,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// Write to a file, whole or not at all: .csv, .tsv (either also .gz or .zst), .parquet, .npz or .json
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub(crate) path: Option<PathBuf>,
    /// How to print [default: a table on a terminal, CSV in a pipe]
    #[arg(long)]
    pub(crate) format: Option<Style>,
}
