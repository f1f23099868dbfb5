//! What a policy that mixes actions makes of each state's rewards and chances of stopping.

use std::ops::Range;

use mdp_core::{Mdp, settle_reward};

use crate::kernel;

/// States are taken in groups of this many, each by the loop that suits it.
const GROUP: usize = 128;

pub(super) struct Means {
    pub(super) stops: Vec<f64>,
    pub(super) rewards: Vec<f64>,
    pub(super) reward_magnitudes: Vec<f64>,
}

/// The means under the `probabilities` of all pairs, and the most pairs of one state.
pub(super) fn means(mdp: &Mdp, probabilities: &[f64]) -> (Means, usize) {
    let [mut stops, mut rewards, mut reward_magnitudes] = [(); 3].map(|()| vec![0.0; mdp.state_count()]);
    let most_actions = kernel::fold_blocks(
        [&mut stops, &mut rewards, &mut reward_magnitudes],
        2 * mdp.pair_count(),
        #[inline(always)]
        |offset, [stops, rewards, magnitudes]| {
            let mut most_actions = 0;
            for first in (0..stops.len()).step_by(GROUP) {
                let own = first..stops.len().min(first + GROUP);
                let states = offset + own.start..offset + own.end;
                let (pairs, outputs) =
                    (mdp.pairs_of(states.clone()), [&mut rewards[own.clone()], &mut magnitudes[own.clone()]]);
                let inputs = [
                    &probabilities[pairs.clone()],
                    &mdp.rewards()[pairs.clone()],
                    &mdp.reward_magnitudes()[pairs.clone()],
                ];
                // States with equally few actions are taken side by side, by vector instructions.
                let actions = mdp.even_pair_count(states.clone());
                macro_rules! by_actions {
                    ($($actions:literal)*) => {
                        match actions {
                            $(Some($actions) => weigh_even::<$actions>(inputs, outputs),)*
                            _ => weigh_any(mdp.pair_counts(states.clone()), inputs, outputs),
                        }
                    };
                }
                by_actions!(2 3 4 5 6);
                most_actions = mdp.pair_counts(states.clone()).fold(most_actions, usize::max);
                if mdp.any_ends(pairs) {
                    write_stops(mdp, probabilities, states, &mut stops[own]);
                } else if actions.is_none_or(|actions| actions == 0) {
                    stops[own]
                        .iter_mut()
                        .zip(mdp.pair_counts(states))
                        .for_each(|(stop, count)| *stop = f64::from(count == 0));
                }
            }
            most_actions
        },
        usize::max,
    );
    (Means { stops, rewards, reward_magnitudes }, most_actions)
}

/// The mean reward and magnitude of one state's pairs.
#[inline(always)]
fn weigh([probabilities, rewards, magnitudes]: [&[f64]; 3]) -> (f64, f64) {
    let (mut reward, mut magnitude) = (0.0, 0.0);
    for pair in 0..probabilities.len() {
        reward += probabilities[pair] * rewards[pair];
        magnitude += probabilities[pair] * magnitudes[pair];
    }
    (settle_reward(reward, magnitude, probabilities.len()), magnitude)
}

#[inline(always)]
fn weigh_even<const ACTIONS: usize>(inputs: [&[f64]; 3], [rewards, magnitudes]: [&mut [f64]; 2]) {
    let count = rewards.len();
    let ([first, second, third], magnitudes) =
        (inputs.map(|input| input.as_chunks::<ACTIONS>().0), &mut magnitudes[..count]);
    let (first, second, third) = (&first[..count], &second[..count], &third[..count]);
    for index in 0..count {
        (rewards[index], magnitudes[index]) = weigh([&first[index], &second[index], &third[index]]);
    }
}

#[inline(always)]
fn weigh_any(
    counts: impl Iterator<Item = usize>,
    [first, second, third]: [&[f64]; 3],
    [rewards, magnitudes]: [&mut [f64]; 2],
) {
    let mut start = 0;
    for (index, count) in counts.enumerate() {
        let pairs = start..start + count;
        (rewards[index], magnitudes[index]) = weigh([&first[pairs.clone()], &second[pairs.clone()], &third[pairs]]);
        start += count;
    }
}

#[inline(always)]
fn write_stops(mdp: &Mdp, probabilities: &[f64], states: Range<usize>, stops: &mut [f64]) {
    for (pairs, stop) in states.map(|state| mdp.pairs(state)).zip(stops) {
        *stop = if pairs.is_empty() {
            1.0
        } else {
            pairs.map(|pair| probabilities[pair] * mdp.terminated_mass(pair)).sum()
        };
    }
}
