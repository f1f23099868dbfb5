use std::borrow::Borrow;

use mdp_core::{Mdp, ModelError, Next};
use rand::SeedableRng;

use crate::{Random, SimError, dynamics::Dynamics};

/// What one action led to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step<S> {
    /// The next state. Where an episode ends without one, it is the state before.
    pub state: S,
    /// What the action paid.
    pub reward: f64,
    /// Whether the episode is over.
    pub terminated: bool,
}

/// A model, owned or borrowed, to step through. Episodes end as in a [`Simulation`](crate::Simulation).
///
/// ```
/// let domain = mdp_sim::domains::imani()?;
/// let mut environment = mdp_sim::Environment::new(&domain.mdp, Some(&domain.initial), 7)?;
/// assert_eq!(environment.reset(), 0);
/// environment.step(0)?;
/// let last = environment.step(0)?;
/// assert_eq!((last.reward, last.terminated), (2.0, true));
/// # Ok::<(), mdp_sim::SimError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Environment<M> {
    mdp: M,
    dynamics: Dynamics,
    random: Random,
    /// `None` between episodes.
    state: Option<usize>,
}

impl<M: Borrow<Mdp>> Environment<M> {
    /// An environment that awaits its first [`reset`](Self::reset).
    ///
    /// # Errors
    /// If the initial distribution does not fit the model.
    pub fn new(mdp: M, initial: Option<&[f64]>, seed: u64) -> Result<Self, SimError> {
        Ok(Self {
            dynamics: Dynamics::new(mdp.borrow(), initial)?,
            mdp,
            random: Random::seed_from_u64(seed),
            state: None,
        })
    }

    /// Starts the random stream afresh.
    pub fn seed(&mut self, seed: u64) {
        self.random = Random::seed_from_u64(seed);
    }

    /// Begins an episode, and returns its first state.
    pub fn reset(&mut self) -> usize {
        *self.state.insert(self.dynamics.start(&mut self.random))
    }

    /// The present state; `None` between episodes.
    pub fn state(&self) -> Option<usize> {
        self.state
    }

    /// Goes on, or begins an episode, from this state.
    ///
    /// # Errors
    /// If the model has no such state.
    pub fn set_state(&mut self, state: usize) -> Result<(), SimError> {
        SimError::require(state < self.mdp.borrow().state_count(), "the state", "one of the model's")?;
        self.state = Some(state);
        Ok(())
    }

    /// Takes an action. In a terminal state any action ends the episode and pays nothing.
    ///
    /// # Errors
    /// If the episode is over, or the action is not valid here.
    pub fn step(&mut self, action: usize) -> Result<Step<usize>, SimError> {
        let (mdp, state) = (self.mdp.borrow(), self.state.ok_or(SimError::EpisodeOver)?);
        let (next, reward) = match mdp.pair(state, action) {
            Some(pair) => self.dynamics.step(pair, &mut self.random),
            None if mdp.is_terminal(state) => (Next::Terminated(None), 0.0),
            None => return Err(ModelError::InvalidAction { state, action }.into()),
        };
        let step =
            Step { state: next.state().map_or(state, |next| next as usize), reward, terminated: next.is_terminated() };
        self.state = (!step.terminated).then_some(step.state);
        Ok(step)
    }
}
