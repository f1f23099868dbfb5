//! The proof that no policy earns much more than the one found.

use super::ShortestPath;
use mdp_analytic::{NO_PAIR, SolveError, Tolerance, graph, kernel};
use mdp_core::{Discount, relative_error};

impl ShortestPath<'_> {
    /// Bounds how far the optimal values exceed `values`, and leaves in `pairs` the policy that exceeds them most.
    pub(super) fn gap(
        &mut self,
        values: &[f64],
        pairs: &mut [u32],
        caps: &[f64],
        goal: f64,
        mut slack: f64,
    ) -> Result<f64, SolveError> {
        let (mdp, advantages) = (self.advantages.mdp, self.advantages);
        let upper = |(state, pair)| {
            let (advantage, error) = advantages.of(values, state, pair);
            advantage + error
        };
        let rewards: Vec<f64> = mdp.all_pairs().map(upper).collect();
        // Where the values already touch a cap, all actions may tie and some may dawdle for ages; the cap settles those.
        let headroom = |state: usize| {
            caps.get(state)
                .map(|cap| (cap - values[state]).max(0.0) * (1.0 + f64::EPSILON))
                .filter(|&room| room <= goal / 2.0)
        };
        let mut open: Vec<u32> =
            (0..pairs.len()).map(|state| if headroom(state).is_some() { NO_PAIR } else { pairs[state] }).collect();
        let excess = |gaps: &[f64], state, pair: usize| {
            advantages.with_reward(gaps, state, pair, (rewards[pair], rewards[pair].abs()))
        };
        for _ in 0..1000 {
            let mut per_move: f64 = slack;
            let mut reward = |state: usize| match open[state] {
                NO_PAIR if pairs[state] == NO_PAIR => 0.0,
                NO_PAIR => headroom(state).unwrap_or(0.0),
                pair => {
                    per_move = per_move.max(rewards[pair as usize].abs() / self.leaving[pair as usize]);
                    rewards[pair as usize] + slack * self.leaving[pair as usize]
                }
            };
            let taken: Vec<f64> = (0..open.len()).map(&mut reward).collect();
            let share = slack / (16.0 * per_move.max(kernel::largest(&taken)));
            let mut gaps = self.evaluate(&open, Some(&taken), Tolerance::Relative(share))?.0.values;
            (0..open.len()).filter(|&state| open[state] == NO_PAIR).for_each(|state| gaps[state] = taken[state]);
            if !kernel::largest(&gaps).is_finite() {
                break;
            }
            let holds = |(state, pair): (usize, usize)| {
                let (excess, error) = excess(&gaps, state, pair);
                open[state] == NO_PAIR || !self.is_allowed(pair) || excess + error <= 0.0
            };
            if mdp.all_pairs().all(holds) {
                pairs.iter_mut().zip(open).filter(|pair| pair.1 != NO_PAIR).for_each(|(pair, best)| *pair = best);
                return Ok(gaps.into_iter().fold(0.0, f64::max));
            }
            let leaving = self.leaving.clone();
            let gain = |gaps: &[f64], state, pair: usize| {
                let (excess, error) = excess(gaps, state, pair);
                excess - error + slack * leaving[pair]
            };
            let noise = slack / 2.0 + 4.0 * f64::EPSILON * kernel::largest(&gaps);
            if !self.improve(&gaps, &mut open, noise, gain) {
                slack = (16.0 * slack).max(4.0 * noise);
            }
        }
        Err(SolveError::IllConditioned)
    }

    /// At discount 1, an upper bound on the values that is constant on each strongly connected component: the most that
    /// any way out of it can earn, if nothing within it pays.
    pub(super) fn caps(&self) -> Vec<f64> {
        let mdp = self.advantages.mdp;
        if self.discount < Discount::ONE {
            return Vec::new();
        }
        let components = graph::Components::new(mdp.state_count(), |state| mdp.successors(state));
        let rounding = relative_error(4 * mdp.roundings() + 2 * mdp.most_branches() + 4);
        let mut caps: Vec<f64> = Vec::with_capacity(components.count());
        for component in 0..components.count() {
            let way_out = |pair: usize| {
                let (mut earned, mut magnitude, mut mass) =
                    (mdp.rewards()[pair], mdp.reward_magnitudes()[pair], mdp.terminated_mass(pair));
                for (next, probability) in
                    mdp.moves().row(pair).iter().filter(|entry| components.of(entry.0) != component)
                {
                    let cap = caps[components.of(next)];
                    (earned, magnitude, mass) =
                        (earned + probability * cap, magnitude + probability * cap.abs(), mass + probability);
                }
                match mass {
                    0.0 => f64::INFINITY.copysign(if earned > 0.0 { 1.0 } else { -1.0 }),
                    _ => (earned + rounding * magnitude) / mass,
                }
            };
            let pairs =
                components.members(component).flat_map(|state| mdp.pairs(state)).filter(|&pair| self.is_allowed(pair));
            // States with no way out are terminal, or left out of the problem.
            caps.push(pairs.map(way_out).reduce(f64::max).filter(|&cap| cap > f64::NEG_INFINITY).unwrap_or(0.0));
        }
        (0..mdp.state_count()).map(|state| caps[components.of(state)]).collect()
    }
}
