use mdp_core::{Mdp, MdpBuilder, Policy};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

/// What random models are like.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The most states.
    pub states: usize,
    /// The most actions.
    pub actions: usize,
    /// The rewards to draw from; few of them make ties.
    pub rewards: &'static [f64],
    /// The weights that are rescaled to probabilities.
    pub weights: &'static [f64],
}

impl Shape {
    /// Rewards of both signs, and many ties.
    pub const DEFAULT: Self =
        Self { states: 5, actions: 3, rewards: &[0.0, 0.0, 0.0, 1.0, -1.0, 2.5, -7.0], weights: &[1.0, 1.0, 2.0, 5.0] };
}

/// A model with ragged actions; one in two also has terminal states and `terminated` mass.
pub fn random_mdp(shape: Shape, seed: u64) -> Mdp {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let states = random.random_range(1..=shape.states);
    let stopping = if random.random() { 0.15 } else { 0.0 };
    let mut builder = MdpBuilder::with_size(states, shape.actions);
    for state in 0..states {
        if random.random_bool(stopping) {
            continue;
        }
        let sure = random.random_range(0..shape.actions);
        for action in 0..shape.actions {
            if action != sure && random.random_bool(0.4) {
                continue;
            }
            let pair_reward = shape.rewards.choose(&mut random).filter(|_| random.random_bool(0.7));
            for _ in 0..random.random_range(1..=3) {
                let weight = *shape.weights.choose(&mut random).expect("there are weights");
                let reward = *pair_reward.or(shape.rewards.choose(&mut random)).expect("there are rewards");
                let transition = builder.transition(state, action);
                if random.random_bool(stopping) {
                    transition.add_terminated(weight, reward);
                } else {
                    transition.add_sample(random.random_range(0..states), weight, reward);
                }
            }
        }
    }
    builder.build_normalized().expect("the numbers are valid")
}

/// A policy that takes each state's first action, and each other one with some chance.
pub fn random_policy(mdp: &Mdp, seed: u64) -> Policy {
    let mut random = ChaCha8Rng::seed_from_u64(!seed);
    let weight = |(state, pair)| f64::from(random.random_range(u8::from(pair == mdp.pairs(state).start)..3));
    let weights: Vec<f64> = mdp.all_pairs().map(weight).collect();
    Policy::proportional(mdp, |pair| weights[pair])
}

/// Every deterministic policy, as the probability of each pair.
pub fn all_policies(mdp: &Mdp) -> Vec<Vec<f64>> {
    let mut policies = vec![vec![0.0; mdp.pair_count()]];
    for state in (0..mdp.state_count()).filter(|&state| !mdp.is_terminal(state)) {
        let with = |policy: &Vec<f64>, pair: usize| {
            let mut policy = policy.clone();
            policy[pair] = 1.0;
            policy
        };
        policies = policies.iter().flat_map(|policy| mdp.pairs(state).map(move |pair| with(policy, pair))).collect();
    }
    policies
}
