//! The words by which users name each choice, in the command and in Python alike.

use mdp_io::{AxisOrder, DecimalMark, LastRow, Layout};

use crate::{BackendChoice, Estimator, Method, RobustSet};

/// Words, each with its meaning.
pub type Words<T> = &'static [(&'static str, T)];

/// For `--axes`.
pub const AXIS_ORDERS: Words<AxisOrder> =
    &[("state-first", AxisOrder::StateFirst), ("action-first", AxisOrder::ActionFirst)];
/// For `--backend`.
pub const BACKENDS: Words<BackendChoice> =
    &[("auto", BackendChoice::Auto), ("dense", BackendChoice::Dense), ("sparse", BackendChoice::Sparse)];
/// For `--decimal`.
pub const DECIMAL_MARKS: Words<DecimalMark> = &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];
/// For `--estimator`.
pub const ESTIMATORS: Words<Estimator> = &[("model", Estimator::Model), ("doubly-robust", Estimator::DoublyRobust)];
/// For `--last-row`.
pub const LAST_ROWS: Words<LastRow> = &[("terminated", LastRow::Terminated), ("truncated", LastRow::Truncated)];
/// For `--layout`.
pub const LAYOUTS: Words<Layout> = &[
    ("log", Layout::Log),
    ("trajectory", Layout::Trajectory),
    ("model", Layout::Model),
    ("matrix", Layout::Matrix),
    ("bandit", Layout::Bandit),
];
/// For `--method`.
pub const METHODS: Words<Method> = &[
    ("adaptive", Method::Adaptive),
    ("value-iteration", Method::ValueIteration),
    ("policy-iteration", Method::PolicyIteration),
    ("modified-policy-iteration", Method::ModifiedPolicyIteration),
];
/// For `--kind`.
#[cfg(feature = "plot")]
pub const PLOT_KINDS: Words<crate::PlotKind> = {
    use crate::PlotKind::*;
    &[
        ("values", Values),
        ("graph", Graph),
        ("successor", Successor),
        ("visits", Visits),
        ("trajectories", Trajectories),
        ("coverage", Coverage),
    ]
};
/// For `--robust`.
pub const ROBUST_SETS: Words<RobustSet> =
    &[("sa-l1", RobustSet::PairL1), ("s-l1", RobustSet::StateL1), ("worst-outcome", RobustSet::WorstOutcome)];
/// For `--weights`: whether they count repeats.
pub const WEIGHTS: Words<bool> = &[("relative", false), ("counts", true)];
