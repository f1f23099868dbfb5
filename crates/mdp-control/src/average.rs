//! Average reward, by multichain policy iteration (Howard, 1960) from the policy of a discounted solve.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use mdp_analytic::{Bounded, Chain, GainAndBias, LongRun, NO_PAIR, SolveError, Tolerance, kernel};
use mdp_core::{Discount, Mdp, Policy};

use crate::{
    ControlOptions, advantages::Advantages, discounted, end_components::EndComponents, paths::Predecessors,
    quotient::Quotient, reward_scale::find_policy_magnitude, shortest_path::ShortestPath, span::can_stop,
};

/// A policy with the best long-run reward per step from every state.
#[derive(Clone, Debug, PartialEq)]
pub struct AverageSolution {
    /// It solves both optimality equations.
    pub policy: Policy,
    /// Both the optimal gain and the policy's own are within the bound of this.
    pub gain: Bounded,
    /// The policy's own bias.
    pub bias: Bounded,
    /// The number of passes over the whole model that chose a policy.
    pub improvements: usize,
}

/// Maximises the long-run reward per step, on any model: periodic, or with several closed classes.
///
/// # Errors
/// If the tolerance cannot be proven in time.
/// ```
/// # use {mdp_control::{ControlOptions, solve_average}, mdp_core::MdpBuilder};
/// // A prize of 100 once is worth less than 1 for ever.
/// let mdp = MdpBuilder::new().add_row(0, 0, 1, 1.0, 100.0).add_row(0, 1, 0, 1.0, 1.0).build()?;
/// assert_eq!(solve_average(&mdp, &ControlOptions::default())?.gain.values, [1.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn solve_average(mdp: &Mdp, options: &ControlOptions) -> Result<AverageSolution, SolveError> {
    let options = options.started(mdp)?;
    let found = kernel::in_pool(mdp.branch_count(), || optimize(mdp, &options))?;
    let scale = found.gain.largest().max(find_policy_magnitude(mdp, &found.policy));
    options.tolerance.accept_floor(found.gain.error_bound, scale)?;
    options.tolerance.accept_floor(found.bias.error_bound, scale.max(found.bias.largest()))?;
    Ok(found)
}

pub(crate) fn optimize(mdp: &Mdp, options: &ControlOptions) -> Result<AverageSolution, SolveError> {
    let horizon = (16 * mdp.state_count()).clamp(1_000, 1_000_000) as f64;
    let start = discounted::solve(mdp, Discount::new(1.0 - 1.0 / horizon)?, &options.rough(1e-5))
        .map_err(crate::options::stopped_at(f64::INFINITY))?;
    let pair = |state| {
        start.policy.action(state).and_then(|action| mdp.pair(state, action)).map_or(NO_PAIR, |pair| pair as u32)
    };
    let mut pairs: Vec<u32> = (0..mdp.state_count()).map(pair).collect();

    let (mut seen, hasher, mut improvements) = (HashSet::new(), RandomState::new(), start.improvements);
    loop {
        let chain = Chain::choosing(mdp, &pairs);
        let found = LongRun::new(&chain, options.backend, &options.inner(Tolerance::Relative(0.0)))?.gain_and_bias();
        // No tolerance of the caller's would have helped.
        let found = found.map_err(|error| {
            if matches!(error, SolveError::Unproven { .. }) { SolveError::IllConditioned } else { error }
        })?;
        let (taken, is_new) = (pairs.clone(), seen.insert(hasher.hash_one(&pairs)));
        improvements += 1;
        if !is_new || !improve(mdp, &found, &mut pairs) {
            let GainAndBias { mut gain, bias } = found;
            gain.error_bound = gain.error_bound.max(gap(mdp, &gain.values, &bias.values, options)?);
            return Ok(AverageSolution { policy: Policy::of_pairs(mdp, &taken), gain, bias, improvements });
        }
    }
}

/// Switches to actions that lead to a higher gain; where there are none at all, to those with a higher bias.
fn improve(mdp: &Mdp, GainAndBias { gain, bias }: &GainAndBias, pairs: &mut [u32]) -> bool {
    let advantages = Advantages::new(mdp, 1.0);
    let gain_rise = |state, pair| {
        let (rise, error) = advantages.with_reward(&gain.values, state, pair, (0.0, 0.0));
        (rise, error + 2.0 * gain.error_bound * advantages.leaving(state, pair))
    };
    // Far from every reward the bias is tiny and exact, and switching there for less than this would never end.
    let policy_magnitudes = pairs.iter().filter_map(|&pair| mdp.reward_magnitudes().get(pair as usize));
    let roundoff_threshold = 8.0 * f64::EPSILON * policy_magnitudes.copied().fold(0.0, f64::max);
    let mut switch = |rise: &(dyn Fn(usize, usize, usize) -> f64 + Sync)| {
        let block = |offset, [pairs]: [&mut [u32]; 1]| {
            (offset..).zip(pairs).fold(false, |any, (state, taken)| {
                let rises = mdp
                    .pairs(state)
                    .filter(|&pair| pair != *taken as usize)
                    .map(|pair| (rise(state, pair, *taken as usize), pair as u32));
                let better = rises.fold((0.0, *taken), |best, other| if other.0 > best.0 { other } else { best }).1;
                any | (std::mem::replace(taken, better) != better)
            })
        };
        kernel::fold_blocks([&mut *pairs], mdp.branch_count(), block, |left, right| left || right)
    };
    let is_level = !can_stop(mdp) && gain.values.iter().all(|&value| value == gain.values[0]);
    let raises_gain = |state, pair, _| {
        let (rise, error) = gain_rise(state, pair);
        rise - error
    };
    let raises_bias = |state: usize, pair, taken| {
        if !is_level
            && let (rise, error) = gain_rise(state, pair)
            && rise < -error
        {
            return 0.0;
        }
        let ((own, own_error), (other, error)) =
            (advantages.of(&bias.values, state, taken), advantages.of(&bias.values, state, pair));
        // How far the taken pair misses the gain shows how exact the bias is here, which its one bound cannot.
        let noise = (own - gain.values[state]).abs() + own_error + error + f64::EPSILON * bias.values[state].abs();
        other - own - 4.0 * noise - roundoff_threshold
    };
    (!is_level && switch(&raises_gain)) || switch(&raises_bias)
}

/// Bounds how far the optimal gain exceeds `gain`.
///
/// Within an end component no policy earns more per step than the greatest r + P·h − h, for any h (Odoni, 1969). The
/// optimal gain is then at most the total reward of a process that is paid that much when it settles in one.
fn gap(mdp: &Mdp, gain: &[f64], bias: &[f64], options: &ControlOptions) -> Result<f64, SolveError> {
    let advantages = Advantages::new(mdp, 1.0);
    let most_earned = |(state, pair)| {
        let (earned, error) = advantages.of(bias, state, pair);
        earned + error
    };
    let above_gain = |upper: &dyn Fn(usize) -> f64| {
        (0..gain.len()).fold(0.0_f64, |gap, state| gap.max(upper(state) - gain[state])) * (1.0 + f64::EPSILON)
    };
    if !can_stop(mdp) && gain.iter().all(|&value| value == gain[0]) {
        let of_block = |first: usize, [block]: [&mut [()]; 1]| {
            let pairs = (first..first + block.len()).flat_map(|state| mdp.pairs(state).map(move |pair| (state, pair)));
            pairs.map(most_earned).fold(f64::NEG_INFINITY, f64::max)
        };
        let most = kernel::fold_blocks([&mut vec![(); gain.len()]], mdp.branch_count(), of_block, f64::max);
        if most - gain.first().unwrap_or(&most) <= options.tolerance.goal(kernel::largest(gain)) {
            return Ok(above_gain(&|_| most));
        }
    }
    let ends = EndComponents::new(&Predecessors::new(mdp, |_| true), |_| true);
    let mut unpaid = mdp.clone();
    unpaid.clear_rewards();
    let quotient = Quotient::new(&unpaid, &ends, |group| {
        ends.pairs(mdp, group).map(most_earned).fold(f64::NEG_INFINITY, f64::max)
    })?;
    let start = Predecessors::new(&quotient.mdp, |_| true).stopping_policy(|_| true);
    let options = ControlOptions { tolerance: options.tolerance.scaled(0.25), ..options.clone() };
    let upper = ShortestPath::new(&quotient.mdp, Discount::ONE, None, &options).solve(start)?.0.values;
    Ok(above_gain(&|state| upper.values[quotient.nodes[state] as usize]) + upper.error_bound)
}
