use std::hash::Hash;

use indexmap::IndexSet;
use mdp_core::Sample;
use mdp_sampled::DiscreteSamples;
use rand::SeedableRng;

use crate::{Random, Step};

/// A process of your own, with its own types of state and action.
pub trait Simulator {
    /// Equal states get one number.
    type State: Clone + Eq + Hash;
    /// Equal actions get one number, in whichever state.
    type Action: Eq + Hash;

    /// The first state of an episode.
    fn start(&mut self, random: &mut Random) -> Self::State;

    /// What an action leads to.
    fn step(&mut self, state: &Self::State, action: &Self::Action, random: &mut Random) -> Step<Self::State>;
}

/// Runs a [`Simulator`], and numbers its states and actions as they first come. The numbers hold over all its runs.
///
/// ```
/// use mdp_sim::{Random, Recorder, Simulator, Step};
///
/// struct Countdown;
/// impl Simulator for Countdown {
///     type State = u8;
///     type Action = &'static str;
///     fn start(&mut self, _: &mut Random) -> u8 { 2 }
///     fn step(&mut self, left: &u8, _: &&str, _: &mut Random) -> Step<u8> {
///         Step { state: left - 1, reward: 1.0, terminated: *left == 1 }
///     }
/// }
///
/// let mut recorder = Recorder::new(Countdown, 7);
/// let mut sampled = mdp_sampled::SampledMdp::new();
/// sampled.add_samples(&recorder.run(|_, _| "tick", 10, 100))?;
/// assert_eq!(sampled.state_action_weights(), [[10.0], [10.0], [0.0]]);
/// assert_eq!(recorder.states()[2], 0);
/// # Ok::<(), mdp_sampled::SampleError>(())
/// ```
pub struct Recorder<S: Simulator> {
    simulator: S,
    random: Random,
    states: IndexSet<S::State>,
    actions: IndexSet<S::Action>,
}

impl<S: Simulator> Recorder<S> {
    /// A recorder that has seen nothing.
    pub fn new(simulator: S, seed: u64) -> Self {
        Self { simulator, random: Random::seed_from_u64(seed), states: IndexSet::new(), actions: IndexSet::new() }
    }

    /// Records `episodes` episodes of at most `steps` steps.
    pub fn run(
        &mut self,
        mut policy: impl FnMut(&S::State, &mut Random) -> S::Action,
        episodes: usize,
        steps: usize,
    ) -> DiscreteSamples {
        let mut log = DiscreteSamples::new();
        for _ in 0..episodes {
            let mut state = Some(self.states.insert_full(self.simulator.start(&mut self.random)).0);
            log.add_episode((1..=steps).map_while(|count| {
                let from = state?;
                let action = policy(&self.states[from], &mut self.random);
                let step = self.simulator.step(&self.states[from], &action, &mut self.random);
                let next = self.states.insert_full(step.state).0;
                state = (!step.terminated).then_some(next);
                let sample =
                    Sample::new(from as u32, self.actions.insert_full(action).0 as u32, next as u32, step.reward);
                Some(if step.terminated { sample.terminated() } else { Sample { truncated: count == steps, ..sample } })
            }));
        }
        log
    }

    /// The states seen, by number.
    pub fn states(&self) -> &IndexSet<S::State> {
        &self.states
    }

    /// The actions seen, by number.
    pub fn actions(&self) -> &IndexSet<S::Action> {
        &self.actions
    }
}
