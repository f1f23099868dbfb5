//! Markov processes: the toolkit's own domains, and two benchmarks of safe policy improvement.

use mdp_core::{Mdp, MdpBuilder};
use mdp_toolkit::Generate;
use rand::{RngExt, SeedableRng, seq::index::sample};
use rand_chacha::ChaCha8Rng;

use super::process::Process;

/// Both policies take the best action, except that they act at random with the probabilities `exploration`.
pub(super) fn generate_domain(
    name: &str,
    (discount, max_steps): (f64, usize),
    episode_count: usize,
    exploration: [f64; 2],
) -> anyhow::Result<Process> {
    let states = (name == "garnet").then_some(20);
    let model = Generate { name: name.to_owned(), states, ..Generate::default() }.run()?;
    let mut process = Process::new(model.mdp, discount, episode_count, max_steps);
    process.initial = model.initial.map_or(process.initial, |initial| initial.probabilities);
    let best = process.solve()?.0;
    let [behavior, target] = exploration.map(|rate| {
        process.tabulate(|state, action| {
            rate / process.mdp.pairs(state).len() as f64 + (1.0 - rate) * best.probability(state, action)
        })
    });
    Ok(Process { target: (exploration[0] != exploration[1]).then_some(target), behavior, ..process })
}

/// The random MDPs of Nadjahi, Laroche and Tachet des Combes (2019): 50 states, 4 actions and 4 successors, with the
/// goal that is hardest to reach. The baseline has 0.9 of the best policy's gain over the uniform one.
pub(super) fn generate_random_mdp(seed: u64, episode_count: usize) -> anyhow::Result<Process> {
    const STATE_COUNT: usize = 50;
    let random = &mut ChaCha8Rng::seed_from_u64(!seed);
    let mut rows = Vec::new();
    for pair in 0..4 * STATE_COUNT {
        let mut cuts = [0.0, random.random(), random.random(), random.random(), 1.0];
        cuts.sort_by(f64::total_cmp);
        rows.extend(
            sample(random, STATE_COUNT, 4)
                .into_iter()
                .zip(cuts.windows(2))
                .map(|(next, cut)| (pair, next, cut[1] - cut[0])),
        );
    }
    let mut hardest: Option<(Process, Vec<f64>)> = None;
    for goal in 1..STATE_COUNT {
        let mut builder = MdpBuilder::with_size(STATE_COUNT, 4);
        for &(pair, next, probability) in rows.iter().filter(|row| row.0 / 4 != goal) {
            builder.add_row(pair / 4, pair % 4, next, probability, f64::from(next == goal));
        }
        let process = Process::new(builder.build()?, 0.95, episode_count, 50);
        let values = process.solve()?.1;
        if values[0] > 0.95_f64.powi(50) && hardest.as_ref().is_none_or(|hardest| values[0] < hardest.1[0]) {
            hardest = Some((process, values));
        }
    }
    let (mut process, values) = hardest.ok_or_else(|| anyhow::anyhow!("seed {seed} has no reachable goal"))?;
    let mdp = process.mdp.clone();
    let get_action_value = |pair: usize| mdp.rewards()[pair] + 0.95 * mdp.moves().row(pair).dot(&values);
    let uniform_return = process.compute_values(&process.behavior)?[0];
    let get_performance = |process: &Process| {
        Ok::<_, anyhow::Error>(
            (process.compute_values(&process.behavior)?[0] - uniform_return) / (values[0] - uniform_return),
        )
    };
    // A softmax of the optimal action values loses half of the performance to be lost, and random damage the other half.
    let mut inverse_temperature = 1e4;
    loop {
        inverse_temperature *= 0.9;
        process.behavior = mdp
            .all_pairs()
            .map(|(state, pair)| (inverse_temperature * (get_action_value(pair) - values[state])).exp())
            .collect();
        normalize(&mdp, &mut process.behavior);
        if get_performance(&process)? <= 0.95 {
            break;
        }
    }
    while get_performance(&process)? > 0.9 {
        for _ in 0..5 {
            let pairs = mdp.pairs(random.random_range(0..STATE_COUNT));
            let best = pairs.max_by(|&left, &right| get_action_value(left).total_cmp(&get_action_value(right)));
            best.into_iter().for_each(|pair| process.behavior[pair] *= 0.9);
        }
        normalize(&mdp, &mut process.behavior);
    }
    Ok(process)
}

fn normalize(mdp: &Mdp, weights: &mut [f64]) {
    for state in 0..mdp.state_count() {
        let total: f64 = weights[mdp.pairs(state)].iter().sum();
        weights[mdp.pairs(state)].iter_mut().for_each(|weight| *weight /= total);
    }
}

/// Wet Chicken on a 5×5 river, with its usual heuristic baseline: it steers to the
/// middle, and acts at random with probability 0.1.
pub(super) fn generate_wet_chicken(step_count: usize) -> anyhow::Result<Process> {
    const PADDLES: [(f64, i32); 5] = [(0.0, 0), (-1.0, 0), (-2.0, 0), (0.0, -1), (0.0, 1)];
    let mut builder = MdpBuilder::new();
    for state in 0..25 {
        let (x, y) = ((state / 5) as f64, (state % 5) as i32);
        let velocity = 0.6 * f64::from(y);
        let turbulence = 3.5 - velocity;
        for (action, (paddle_x, paddle_y)) in PADDLES.into_iter().enumerate() {
            let get_cumulative = |position: f64| {
                ((position - (x + paddle_x + velocity - turbulence)) / (2.0 * turbulence)).clamp(0.0, 1.0)
            };
            let next_y = (y + paddle_y).clamp(0, 4) as usize;
            for next_x in 0..5 {
                let below = if next_x == 0 { 0.0 } else { get_cumulative(next_x as f64 - 0.5) };
                builder.add_row(
                    state,
                    action,
                    5 * next_x + next_y,
                    get_cumulative(next_x as f64 + 0.5) - below,
                    next_x as f64,
                );
            }
            builder.add_row(state, action, 0, 1.0 - get_cumulative(4.5), 0.0);
        }
    }
    let process = Process::new(builder.build()?, 0.95, 1, step_count);
    let select_action = |state: usize| match (state / 5, state % 5) {
        (3.., _) | (2, 2) => 2,
        (_, 0 | 1) => 4,
        (_, 3..) => 3,
        (1, _) => 1,
        _ => 0,
    };
    Ok(Process {
        behavior: process.tabulate(|state, action| 0.02 + 0.9 * f64::from(action == select_action(state))),
        ..process
    })
}
