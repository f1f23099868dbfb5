//! Seeded random models.

use mdp_core::{Branch, Mdp, Transition};
use rand::{
    RngExt, SeedableRng,
    seq::{SliceRandom, index},
};
use rand_chacha::ChaCha8Rng;

use super::tabulate;
use crate::SimError;

/// A Garnet model (Archibald, McKinnon and Thomas, 1995): each pair moves to `successors` random states, with
/// probabilities from random cuts of the unit interval, and pays a reward drawn from 0 to 1.
///
/// # Errors
/// If a count is 0 or the model is too large.
pub fn garnet(states: usize, actions: usize, successors: usize, seed: u64) -> Result<Mdp, SimError> {
    clusters(states, actions, successors, (states, 0.0), seed)
}

/// Garnet models of `size` states each, side by side, in which every move leaves for a random state of the whole model
/// with probability `leak`.
///
/// # Errors
/// If a count is 0, `leak` is no probability, or the model is too large.
pub fn clusters(
    states: usize,
    actions: usize,
    successors: usize,
    (size, leak): (usize, f64),
    seed: u64,
) -> Result<Mdp, SimError> {
    SimError::require(successors > 0 && size > 0, "the numbers of successors and states", "at least 1")?;
    SimError::require((0.0..=1.0).contains(&leak), "the leak", "from 0 to 1")?;
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut cuts = Vec::new();
    tabulate((states, actions, successors.min(size) + usize::from(leak > 0.0)), |state, _, transition| {
        let first = state / size * size;
        let size = size.min(states - first);
        let targets = index::sample(&mut random, size, successors.min(size));
        cuts.clear();
        cuts.extend((1..targets.len()).map(|_| random.random::<f64>()).chain([0.0, 1.0]));
        cuts.sort_unstable_by(f64::total_cmp);
        let reward = random.random();
        for (target, cut) in targets.iter().zip(cuts.windows(2)) {
            transition.add_sample(first + target, (1.0 - leak) * (cut[1] - cut[0]), reward);
        }
        transition.add_sample(random.random_range(0..states), leak, reward);
    })
}

/// The same model with its states renumbered at random, as labels from a log would be; and the old number of each state.
///
/// # Errors
/// If the model is empty or too large.
pub fn shuffled(mdp: &Mdp, seed: u64) -> Result<(Mdp, Vec<u32>), SimError> {
    let mut old: Vec<u32> = (0..mdp.state_count() as u32).collect();
    old.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let mut new = vec![0; old.len()];
    (0..).zip(&old).for_each(|(number, &state)| new[state as usize] = number);
    let width = mdp.branch_count().div_ceil((mdp.state_count() * mdp.action_count()).max(1));
    let describe = |state: usize, action, transition: &mut Transition| {
        for branch in mdp.pair(old[state] as usize, action).into_iter().flat_map(|pair| mdp.branches(pair)) {
            transition.add(Branch { next: branch.next.map(|next| new[next as usize]), ..branch });
        }
    };
    Ok((tabulate((mdp.state_count(), mdp.action_count(), width), describe)?, old))
}

/// As [`garnet`], but successors follow Zipf's law, as the pages of a site do: state k is drawn in proportion to about
/// 1/(k + 1). Repeats add up.
///
/// # Errors
/// If a count is 0 or the model is too large.
pub fn popular(states: usize, actions: usize, successors: usize, seed: u64) -> Result<Mdp, SimError> {
    SimError::require(successors > 0, "the number of successors", "at least 1")?;
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    tabulate((states, actions, successors), |_, _, transition| {
        let reward = random.random();
        for _ in 0..successors {
            let rank = (states as f64 + 1.0).powf(random.random()) as usize;
            transition.add_sample(rank.clamp(1, states) - 1, 1.0 / successors as f64, reward);
        }
    })
}
