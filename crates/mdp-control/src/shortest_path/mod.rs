//! Stochastic shortest paths: models in which some policy always stops, and any that does not loses without end.
//!
//! Policy iteration finds a policy, whose certified value V is the lower bound. The upper bound is V + δ, where δ is the
//! optimal value of the same model with the advantages under V as rewards. It is solved with a little slack added for
//! each move, so that δ can be checked, rounding and all, to satisfy T(V + δ) ≤ V + δ.

mod upper_bound;

use mdp_analytic::{Bounded, Chain, NO_PAIR, SolveError, Successor, Tolerance, kernel};
use mdp_core::{Discount, Mdp, Policy};

use crate::{ControlOptions, Solution, advantages::Advantages, options::stopped_at, sweeps::SweepOrder};

const ROUNDS: usize = 8;

pub(crate) struct ShortestPath<'a> {
    advantages: Advantages<'a>,
    discount: Discount,
    /// The pairs that may be taken, if not all.
    allowed: Option<&'a [bool]>,
    options: &'a ControlOptions<'a>,
    /// By pair: see [`Advantages::leaving`].
    leaving: Vec<f64>,
    sweeps: Option<SweepOrder>,
    improvements: usize,
    linear_method: &'static str,
}

impl<'a> ShortestPath<'a> {
    pub(crate) fn new(
        mdp: &'a Mdp,
        discount: Discount,
        allowed: Option<&'a [bool]>,
        options: &'a ControlOptions<'a>,
    ) -> Self {
        let advantages = Advantages::new(mdp, discount.get());
        let leaving = mdp.all_pairs().map(|(state, pair)| advantages.leaving(state, pair)).collect();
        let sweeps = SweepOrder::new(mdp);
        Self { advantages, discount, allowed, options, leaving, sweeps, improvements: 0, linear_method: "" }
    }

    /// Solves from a policy that always stops, and also gives the best one as pairs. States whose pair is [`NO_PAIR`]
    /// are left out. The bound is the best that rounding allows, and may miss the tolerance.
    pub(crate) fn solve(&mut self, mut pairs: Vec<u32>) -> Result<(Solution, Vec<u32>), SolveError> {
        let (mdp, tolerance) = (self.advantages.mdp, self.options.tolerance);
        let caps = self.caps();
        let (mut best, mut caution): (Option<(Bounded, Vec<u32>)>, _) = (None, 16.0);
        for _ in 0..ROUNDS {
            let reached = best.as_ref().map_or(f64::INFINITY, |best| best.0.error_bound);
            let mut attempt = || {
                let (mut values, steps) = self.optimize(&mut pairs, tolerance.scaled(0.25 / caution))?;
                let (taken, scale) = (pairs.clone(), values.largest().max(f64::MIN_POSITIVE / f64::EPSILON));
                let goal = tolerance.goal(scale).max(f64::EPSILON * scale);
                let gap = self.gap(&values.values, &mut pairs, &caps, goal, goal / (caution * steps))?;
                values.error_bound = values.error_bound.max(gap);
                Ok((values, taken))
            };
            match attempt().map_err(stopped_at(reached)) {
                Ok(found) if found.0.error_bound < reached => best = Some(found),
                Err(error @ (SolveError::Stopped { .. } | SolveError::Overflow | SolveError::TooLarge { .. })) => {
                    return Err(error);
                }
                Err(error) if best.is_none() && caution > 1e9 => return Err(error),
                _ => {}
            }
            match &best {
                Some((values, _))
                    if values.error_bound <= tolerance.goal(values.largest()) || values.error_bound > reached / 2.0 =>
                {
                    break;
                }
                Some((values, _)) => self.options.report(values.error_bound)?,
                None => {}
            }
            caution *= 1024.0;
        }
        let (values, pairs) = best.ok_or(SolveError::IllConditioned)?;
        let (improvements, linear_method) = (self.improvements, Some(self.linear_method));
        Ok((Solution { policy: Policy::of_pairs(mdp, &pairs), values, improvements, linear_method }, pairs))
    }

    fn is_allowed(&self, pair: usize) -> bool {
        self.allowed.is_none_or(|allowed| allowed[pair])
    }

    /// The policy's values for its own rewards or for the given ones, and a bound on its steps.
    fn evaluate(
        &mut self,
        pairs: &[u32],
        rewards: Option<&[f64]>,
        tolerance: Tolerance,
    ) -> Result<(Bounded, f64), SolveError> {
        let chain = Chain::choosing(self.advantages.mdp, pairs);
        let mut successor = Successor::new(&chain, self.discount, self.options.backend, &self.options.inner(tolerance));
        let values = if let Some(rewards) = rewards { successor.times(rewards) } else { successor.values() }?;
        let steps = successor.most_steps()?;
        self.linear_method = successor.method();
        Ok((values, steps))
    }

    /// Policy iteration, at first with rough evaluations.
    fn optimize(&mut self, pairs: &mut [u32], tolerance: Tolerance) -> Result<(Bounded, f64), SolveError> {
        let (mut share, mut earlier, mut best_sum) = (1e-5, pairs.to_vec(), f64::NEG_INFINITY);
        let (mut radius, mut next_leap) = (64, self.improvements + 4);
        loop {
            let (values, steps) = self.evaluate(pairs, None, Tolerance::Relative(share))?;
            if values.values.iter().any(|value| value.is_infinite()) {
                return Err(SolveError::IllConditioned);
            }
            // Switches that are all within the error of the evaluation could go round for ever.
            let sum = kernel::sum(&values.values);
            let is_rising = sum > std::mem::replace(&mut best_sum, sum);
            earlier.copy_from_slice(pairs);
            let (advantages, noise) = (self.advantages, 2.0 * values.error_bound);
            let gain = |values: &[f64], state, pair| {
                let (advantage, error) = advantages.of(values, state, pair);
                advantage - error
            };
            if is_rising && self.improve(&values.values, pairs, noise, gain) {
                if self.sweeps.is_some() && self.improvements >= next_leap {
                    let has_paid = self.leap(&values, &earlier, pairs, radius)?;
                    (radius, next_leap) = if has_paid {
                        (4 * radius.min(pairs.len()), 0)
                    } else {
                        ((radius / 8).max(16), self.improvements + 3)
                    };
                }
                continue;
            }
            let wanted = tolerance.goal(values.largest()) / values.largest().max(f64::MIN_POSITIVE);
            if share <= 2.0 * wanted || values.error_bound <= tolerance.goal(values.largest()) {
                return Ok((values, steps));
            }
            (share, best_sum) = (wanted, f64::NEG_INFINITY);
        }
    }

    /// The boundary between two actions may move only a few states with each improvement. This copies each new action
    /// to the states within `radius` moves, and keeps it wherever that policy earns more. Returns whether any did.
    fn leap(
        &mut self,
        values: &Bounded,
        earlier: &[u32],
        pairs: &mut [u32],
        radius: usize,
    ) -> Result<bool, SolveError> {
        let (mdp, mut bold) = (self.advantages.mdp, pairs.to_vec());
        let mut is_open: Vec<bool> =
            earlier.iter().zip(&*pairs).map(|(&before, &now)| before == now && now != NO_PAIR).collect();
        let mut front: Vec<(usize, usize)> =
            (0..pairs.len()).filter(|&state| earlier[state] != pairs[state]).map(|state| (state, 0)).collect();
        let mut head = 0;
        while let Some(&(state, distance)) = front.get(head).filter(|entry| entry.1 < radius) {
            head += 1;
            for next in mdp
                .successors(state)
                .iter()
                .map(|&next| next as usize)
                .filter(|&next| std::mem::take(&mut is_open[next]))
            {
                if let Some(pair) =
                    mdp.pair(next, mdp.actions()[bold[state] as usize] as usize).filter(|&pair| self.is_allowed(pair))
                {
                    bold[next] = pair as u32;
                    front.push((next, distance + 1));
                }
            }
        }
        let tried = match self.evaluate(&bold, None, Tolerance::Relative(1e-7)) {
            Ok((tried, _)) => tried,
            Err(error @ SolveError::Stopped { .. }) => return Err(error),
            Err(_) => return Ok(false),
        };
        let noise = 2.0 * (values.error_bound + tried.error_bound);
        let better: Vec<usize> = (0..pairs.len())
            .filter(|&state| bold[state] != pairs[state] && tried.values[state] > values.values[state] + noise)
            .collect();
        better.iter().for_each(|&state| pairs[state] = bold[state]);
        Ok(!better.is_empty())
    }

    /// Switches each state to the pair with the greatest `gain` for each move, if that exceeds `noise`. Since the values
    /// only rise, the policy still always stops.
    fn improve(
        &mut self,
        values: &[f64],
        pairs: &mut [u32],
        noise: f64,
        gain: impl Fn(&[f64], usize, usize) -> f64 + Sync,
    ) -> bool {
        self.improvements += 1;
        let mdp = self.advantages.mdp;
        let best = |values: &[f64], state: usize, taken: u32| {
            let candidates =
                mdp.pairs(state).filter(|&pair| taken != NO_PAIR && self.is_allowed(pair) && self.leaving[pair] > 0.0);
            candidates.fold((noise, taken), |best, pair| {
                let rise = gain(values, state, pair) / self.leaving[pair];
                if rise > best.0 { (rise, pair as u32) } else { best }
            })
        };
        let Some(order) = &self.sweeps else {
            let switch = |offset, [pairs]: [&mut [u32]; 1]| {
                (offset..).zip(pairs).fold(false, |any, (state, pair)| {
                    let better = best(values, state, *pair).1;
                    any | (std::mem::replace(pair, better) != better)
                })
            };
            return kernel::fold_blocks([pairs], mdp.branch_count(), switch, |left, right| left || right);
        };
        let (mut values, mut changed) = (values.to_vec(), false);
        order.there_and_back(values.len(), |state| {
            let (rise, better) = best(&values, state, pairs[state]);
            values[state] += if rise > noise { rise } else { 0.0 };
            changed |= std::mem::replace(&mut pairs[state], better) != better;
        });
        changed
    }
}
