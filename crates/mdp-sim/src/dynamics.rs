//! Draws from a model.

use mdp_core::{Mdp, ModelError, Next};
use rand::RngExt;

use crate::{Random, SimError};

/// Running sums of probabilities, a row after another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lottery {
    sums: Vec<f64>,
}

impl Lottery {
    pub(crate) fn push_row(&mut self, probabilities: impl IntoIterator<Item = f64>) {
        let first = self.sums.len();
        self.sums.extend(probabilities.into_iter().scan(0.0, |sum, probability| {
            *sum += probability;
            Some(*sum)
        }));
        // The last possible entry then reaches exactly 1, which no draw does.
        let total = self.sums.last().copied().unwrap_or(1.0);
        self.sums[first..].iter_mut().for_each(|sum| *sum /= total);
    }

    /// One of the positions of a row.
    #[inline]
    pub(crate) fn draw(&self, row: std::ops::Range<usize>, random: &mut Random) -> usize {
        if row.len() == 1 {
            return row.start;
        }
        let draw: f64 = random.random();
        row.start + self.sums[row].partition_point(|&sum| sum <= draw)
    }
}

/// A model's branches, ready to draw.
#[derive(Clone, Debug)]
pub(crate) struct Dynamics {
    first_branches: Vec<usize>,
    branches: Lottery,
    /// An arrival where nothing more can happen is terminated.
    results: Vec<(Next, f64)>,
    initial: Lottery,
    state_count: usize,
}

impl Dynamics {
    /// Without `initial`, episodes begin uniformly in the states where something can happen.
    pub(crate) fn new(mdp: &Mdp, initial: Option<&[f64]>) -> Result<Self, SimError> {
        let state_count = mdp.state_count();
        let is_over: Vec<bool> = (0..state_count)
            .map(|state| mdp.is_idle(state) && mdp.pairs(state).all(|pair| mdp.terminated_mass(pair) == 0.0))
            .collect();
        let result = |branch: mdp_core::Branch| match branch.next {
            Next::State(next) if is_over[next as usize] => (Next::Terminated(Some(next)), branch.reward),
            next => (next, branch.reward),
        };
        let (mut branches, mut starts) = (Lottery::default(), Lottery::default());
        (0..mdp.pair_count()).for_each(|pair| branches.push_row(mdp.branches(pair).map(|branch| branch.probability)));
        let uniform: Vec<f64> = is_over.iter().map(|&is_over| f64::from(!is_over)).collect();
        let initial = initial.unwrap_or(&uniform);
        ModelError::check_length("the initial distribution", state_count, initial.len())?;
        let is_distribution = initial.iter().all(|&share| share >= 0.0) && initial.iter().sum::<f64>().is_normal();
        SimError::require(is_distribution, "the initial probabilities", "finite, not negative and not all 0")?;
        starts.push_row(initial.iter().copied());
        let first_branches =
            [0].into_iter().chain((0..mdp.pair_count()).map(|pair| mdp.branch_range(pair).end)).collect();
        Ok(Self { first_branches, branches, results: mdp.map_branches(result), initial: starts, state_count })
    }

    pub(crate) fn start(&self, random: &mut Random) -> usize {
        self.initial.draw(0..self.state_count, random)
    }

    #[inline]
    pub(crate) fn step(&self, pair: usize, random: &mut Random) -> (Next, f64) {
        self.results[self.branches.draw(self.first_branches[pair]..self.first_branches[pair + 1], random)]
    }
}
