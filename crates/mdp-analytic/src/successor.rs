use std::borrow::Cow;

use mdp_core::{Discount, ModelError, relative_error};

use crate::{
    Backend, Bounded, Chain, LongRun, Options, Side, SolveError, certified::Certified, classes::Classes, kernel,
    moves::Moves,
};

const GAINS: u8 = 1;
const LOSES: u8 = 2;

/// The successor representation Φ = (I − γP_π)⁻¹ as an operator. It keeps its factors, so later solves are cheaper.
///
/// At discount 1 a closed class is worth 0 if it pays nothing, and ±∞ if its gain is provably not 0; visits to it are ∞.
///
/// ```
/// # use {mdp_analytic::{Auto, Chain, Options, Successor}, mdp_core::Discount};
/// let chain = Chain::from_dense_transitions(2, vec![0.0, 1.0, 0.5, 0.5])?;
/// let mut successor = Successor::new(&chain, Discount::new(0.5)?, &Auto, &Options::default());
/// let from_first = successor.row(0)?;
/// assert!((from_first.values[1] - 0.8).abs() <= from_first.error_bound + 1e-16);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Successor<'a> {
    pub(crate) chain: &'a Chain<'a>,
    pub(crate) backend: &'a dyn Backend,
    pub(crate) options: Options,
    pub(crate) certified: Certified<'a>,
    /// Present at discount 1, if any class is closed.
    pub(crate) classes: Option<Classes>,
    /// The chain's graph, once a result has needed it.
    paths: Option<(Cow<'a, Moves<'a>>, Classes)>,
}

impl<'a> Successor<'a> {
    /// Prepares to solve. The work is done by the first product.
    pub fn new(chain: &'a Chain<'a>, discount: Discount, backend: &'a dyn Backend, options: &Options) -> Self {
        let (certified, classes) = if discount < Discount::ONE {
            (Certified::discounted(chain, discount, backend, &options.monitor), None)
        } else {
            let moves = chain.moves.formed();
            let classes = Classes::new(chain, &moves);
            let certified = Certified::stopped(chain, &moves, |s| classes.is_recurrent(s), backend, &options.monitor);
            (certified, Some(classes).filter(|classes| !classes.closed.is_empty()))
        };
        Self { chain, backend, options: options.clone(), certified, classes, paths: None }
    }

    /// Changes the tolerance and the monitor of later solves, and keeps the factors.
    pub fn set_options(&mut self, options: &Options) {
        (self.options, self.certified.monitor) = (options.clone(), options.monitor.clone());
    }

    /// The linear method last used, in a few words.
    pub fn method(&self) -> &'static str {
        self.certified.solver.method()
    }

    /// Bounds the discounted steps from any state. At discount 1 it counts only moves to another state, up to a closed
    /// class.
    ///
    /// # Errors
    /// If there are too many to bound in `f64`.
    pub fn most_steps(&mut self) -> Result<f64, SolveError> {
        self.certified.steps()
    }

    /// V_π = Φ r_π.
    ///
    /// # Errors
    /// If the tolerance cannot be proven, or a total reward has no limit.
    pub fn values(&mut self) -> Result<Bounded, SolveError> {
        self.times_uncertain((&self.chain.rewards).into(), self.chain.reward_errors())
    }

    /// Φ·`rewards`: the value of any reward on the states.
    ///
    /// # Errors
    /// As [`values`](Self::values), and if the length is wrong.
    pub fn times(&mut self, rewards: &[f64]) -> Result<Bounded, SolveError> {
        ModelError::check_length("the reward vector", self.chain.state_count(), rewards.len())?;
        check_finite(rewards)?;
        self.times_uncertain(rewards.into(), vec![0.0; rewards.len()])
    }

    /// The discounted visits to each state from an initial distribution, Φᵀ·`initial`.
    ///
    /// # Errors
    /// If the tolerance cannot be proven, the length is wrong, or at discount 1 a negative entry meets a closed class.
    pub fn occupancy(&mut self, initial: &[f64]) -> Result<Bounded, SolveError> {
        let count = self.chain.state_count();
        ModelError::check_length("the initial distribution", count, initial.len())?;
        check_finite(initial)?;
        let is_recurrent = |state| self.classes.as_ref().is_some_and(|classes| classes.is_recurrent(state));
        let transient = (0..count).map(|state| if is_recurrent(state) { 0.0 } else { initial[state] }).collect();
        let mut visits = self.certified.solve(Side::Transposed, transient, vec![0.0; count], self.options.tolerance)?;
        if let Some(classes) = &self.classes {
            let mut marks = vec![0; classes.components.count()];
            initial.iter().enumerate().for_each(|(state, &share)| marks[classes.components.of(state)] |= sign(share));
            classes.mark_downstream(&self.certified.system.moves, &mut marks);
            for state in (0..count).filter(|&state| classes.is_recurrent(state)) {
                visits.values[state] = infinity(marks[classes.components.of(state)], state)?.unwrap_or(0.0);
            }
        }
        if initial.iter().all(|&share| share >= 0.0) {
            self.clear_unreachable(&mut visits, initial, Classes::mark_downstream);
        }
        Ok(visits)
    }

    /// Makes visits exactly 0 where no path links a state with the `ends`, and never negative.
    fn clear_unreachable(&mut self, visits: &mut Bounded, ends: &[f64], spread: fn(&Classes, &Moves, &mut [u8])) {
        if visits.values.iter().all(|&value| value > visits.error_bound || value == 0.0) {
            return;
        }
        let chain = self.chain;
        let (moves, classes) = self.paths.get_or_insert_with(|| {
            let moves = chain.moves.formed();
            let classes = Classes::new(chain, &moves);
            (moves, classes)
        });
        let mut marks = vec![0; classes.components.count()];
        ends.iter().enumerate().for_each(|(state, &share)| marks[classes.components.of(state)] |= sign(share));
        spread(classes, moves, &mut marks);
        for (state, value) in visits.values.iter_mut().enumerate() {
            *value = if marks[classes.components.of(state)] == 0 { 0.0 } else { value.max(0.0) };
        }
    }

    /// Φ(`state`, ·): the visits to each state from this one.
    ///
    /// # Errors
    /// If the tolerance cannot be proven, or there is no such state.
    pub fn row(&mut self, state: usize) -> Result<Bounded, SolveError> {
        self.occupancy(&self.indicator(state)?)
    }

    /// Φ(·, `state`): the visits to this state from each.
    ///
    /// # Errors
    /// As [`row`](Self::row).
    pub fn column(&mut self, state: usize) -> Result<Bounded, SolveError> {
        let indicator = self.indicator(state)?;
        let mut visits = self.times(&indicator)?;
        self.clear_unreachable(&mut visits, &indicator, Classes::mark_upstream);
        Ok(visits)
    }

    fn indicator(&self, state: usize) -> Result<Vec<f64>, SolveError> {
        let mut indicator = vec![0.0; self.chain.state_count()];
        *indicator.get_mut(state).ok_or(SolveError::UnknownState { state })? = 1.0;
        Ok(indicator)
    }

    fn times_uncertain(&mut self, mut rewards: Cow<[f64]>, mut errors: Vec<f64>) -> Result<Bounded, SolveError> {
        let mut infinite = Vec::new();
        if let Some(classes) = &self.classes {
            let mut marks = self.mark_gains(classes, &rewards, &errors)?;
            classes.mark_upstream(&self.certified.system.moves, &mut marks);
            for state in 0..rewards.len() {
                let limit = infinity(marks[classes.components.of(state)], state)?;
                infinite.extend(limit.map(|limit| (state, limit)));
                if limit.is_some() || classes.is_recurrent(state) {
                    (rewards.to_mut()[state], errors[state]) = (0.0, 0.0);
                }
            }
        }
        let (certified, tolerance) = (&mut self.certified, self.options.tolerance);
        let mut found = kernel::in_pool(certified.system.moves.work(), || {
            let mut found = certified.solve(Side::Direct, (&*rewards).into(), errors, tolerance)?;
            clear_dust(&mut found, &rewards, &certified.system.moves);
            Ok::<_, SolveError>(found)
        })?;
        infinite.into_iter().for_each(|(state, limit)| found.values[state] = limit);
        Ok(found)
    }

    /// Marks each closed class with the sign of its gain.
    fn mark_gains(&self, classes: &Classes, rewards: &[f64], errors: &[f64]) -> Result<Vec<u8>, SolveError> {
        let mut marks = vec![0; classes.components.count()];
        for &class in &classes.closed {
            marks[class] = classes.components.members(class).fold(0, |mark, state| mark | sign(rewards[state]));
        }
        if marks.contains(&(GAINS | LOSES)) {
            let mut long_run = LongRun::new(self.chain, self.backend, &self.options)?;
            for (&class, (gain, bound)) in classes.closed.iter().zip(long_run.class_means(rewards, errors, 0.0)?) {
                if marks[class] == GAINS | LOSES {
                    let state = classes.components.members(class).min().expect("a class has a state");
                    marks[class] = (gain.abs() > bound).then(|| sign(gain)).ok_or(SolveError::NoLimit { state })?;
                }
            }
        }
        Ok(marks)
    }
}

impl Chain<'_> {
    /// Bounds the rounding error of each entry of r_π.
    pub(crate) fn reward_errors(&self) -> Vec<f64> {
        let rounding = relative_error(2 * self.roundings);
        self.reward_magnitudes.iter().map(|magnitude| rounding * magnitude).collect()
    }
}

/// Makes values exactly 0 in states that pay nothing and lead to no other, where iteration leaves dust.
fn clear_dust(Bounded { values, error_bound }: &mut Bounded, rewards: &[f64], moves: &Moves) {
    kernel::for_blocks(
        [values],
        rewards.len(),
        #[inline(always)]
        |offset, [values]| {
            for (first, values) in (offset..).step_by(64).zip(values.chunks_mut(64)) {
                // Which states are in question follows no pattern, so they are found without a branch.
                let mut are_dust =
                    values.iter().zip(&rewards[first..]).enumerate().fold(0_u64, |bits, (place, own)| {
                        bits | u64::from((own.0.abs() <= *error_bound) & (*own.1 == 0.0)) << place
                    });
                while are_dust != 0 {
                    let place = are_dust.trailing_zeros() as usize;
                    are_dust &= are_dust - 1;
                    if moves.only_stays(first + place) {
                        values[place] = 0.0;
                    }
                }
            }
        },
    );
}

/// The entries of recurrent states do not reach the linear solver, which checks the others.
fn check_finite(entries: &[f64]) -> Result<(), SolveError> {
    if kernel::largest(entries).is_finite() { Ok(()) } else { Err(SolveError::Overflow) }
}

fn sign(value: f64) -> u8 {
    u8::from(value > 0.0) * GAINS + u8::from(value < 0.0) * LOSES
}

fn infinity(mark: u8, state: usize) -> Result<Option<f64>, SolveError> {
    match mark {
        0 => Ok(None),
        GAINS => Ok(Some(f64::INFINITY)),
        LOSES => Ok(Some(f64::NEG_INFINITY)),
        _ => Err(SolveError::BothInfinities { state }),
    }
}
