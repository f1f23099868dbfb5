//! The scenarios and their requirements. Those named "held out" were not used to choose any method or constant.

use mdp_core::{Mdp, MdpBuilder};
use xshell::Shell;

use super::{
    Metric::*,
    Requirement::{self, AtLeast, AtMost},
    benchmarks::{generate_domain, generate_random_mdp, generate_wet_chicken},
    process::{Noise, Process},
    sepsis::load_sepsis,
};

/// Returns the process for a seed.
type Factory = Box<dyn Fn(u64) -> anyhow::Result<Process> + Sync>;

pub(super) struct Scenario<'a> {
    pub(super) name: String,
    pub(super) prepare: Box<dyn Fn() -> anyhow::Result<Factory> + 'a>,
    pub(super) requirements: Vec<Requirement>,
}

impl<'a> Scenario<'a> {
    /// With one process for all seeds.
    fn new(name: &str, requirements: &[Requirement], create: impl Fn() -> anyhow::Result<Process> + 'a) -> Self {
        let prepare = move || create().map(|process| Box::new(move |_| Ok(process.clone())) as Factory);
        Self { name: name.to_owned(), prepare: Box::new(prepare), requirements: requirements.to_vec() }
    }
}

const COVERS: Requirement = AtLeast(Coverage, 0.9);
const IS_SAFE: Requirement = AtMost(Worse, 0.05);
const IS_VERY_SAFE: Requirement = AtMost(Worse, 0.025);

pub(super) fn list(shell: &Shell) -> Vec<Scenario<'_>> {
    let mut scenarios = vec![
        Scenario::new("an action raises a hidden dropout rate", &[COVERS, IS_SAFE], || {
            generate_fatigue(0.05, 1.15, 5000)
        }),
        Scenario::new("one trajectory, autocorrelated noise", &[COVERS], || generate_ring(0.9, 1, 10_000)),
        Scenario::new("five long episodes, users differ", &[IS_SAFE], || generate_users(5, 2000)),
        Scenario::new("about one reward event", &[COVERS], || generate_sales(0.001, Noise::None, 1000)),
        Scenario::new("1% of rows have lognormal revenue", &[AtLeast(Coverage, 0.85)], || {
            generate_sales(0.01, Noise::Lognormal(1.5), 2000)
        }),
        Scenario::new("an action's effect drifts", &[AtLeast(Rejected, 0.95), AtMost(Changed, 0.0)], generate_drift),
        Scenario::new("ICU-Sepsis by SOFA score, 20,000 episodes", &[AtMost(WrongClaim, 0.1)], || {
            load_sepsis(shell, 20_000, true)
        }),
        Scenario::new("ICU-Sepsis, 10,000 episodes", &[AtLeast(Gain, 0.33), IS_VERY_SAFE], || {
            load_sepsis(shell, 10_000, false)
        }),
        Scenario::new("ICU-Sepsis, 50,000 episodes", &[AtLeast(Return, 0.849), IS_VERY_SAFE], || {
            load_sepsis(shell, 50_000, false)
        }),
        Scenario::new("Wet Chicken, 5,000 steps", &[AtLeast(Gain, 0.48), IS_VERY_SAFE], || generate_wet_chicken(5000)),
        Scenario {
            name: "random MDPs, 200 episodes".to_owned(),
            prepare: Box::new(|| Ok(Box::new(|seed| generate_random_mdp(seed, 200)))),
            requirements: vec![AtLeast(Gain, 0.55), IS_VERY_SAFE],
        },
    ];
    let domains = [
        ("shop", (1.0, 1000), [1.0, 0.2]),
        ("garnet", (0.9, 20), [0.6, 0.6]),
        ("machine-replacement", (0.9, 30), [0.1, 0.5]),
    ];
    for (name, criterion, exploration) in domains {
        let small = [COVERS, IS_VERY_SAFE];
        let ample = [COVERS, IS_VERY_SAFE, AtMost(Width, 1.3), AtMost(Rejected, 0.02)];
        for (episode_count, requirements) in [(100, &small[..]), (10_000, &ample[..])] {
            let create = move || generate_domain(name, criterion, episode_count, exploration);
            scenarios.push(Scenario::new(&format!("{name}, {episode_count} episodes"), requirements, create));
        }
    }
    scenarios.extend([
        Scenario::new("held out: slow fatigue", &[COVERS, IS_SAFE], || generate_fatigue(0.02, 1.08, 20_000)),
        Scenario::new("held out: three trajectories, slow noise", &[COVERS], || generate_ring(0.98, 3, 8000)),
        Scenario::new("held out: 30 users differ", &[COVERS, IS_SAFE], || generate_users(30, 200)),
        Scenario::new("held out: about four events", &[COVERS], || generate_sales(0.002, Noise::None, 2000)),
        Scenario::new("held out: Pareto revenue", &[AtLeast(Coverage, 0.85)], || {
            generate_sales(0.02, Noise::Pareto(2.2), 3000)
        }),
        Scenario::new("held out: confounder, with propensities", &[COVERS, IS_SAFE], generate_confounder),
        Scenario::new("held out: nearly optimal logged policy", &[COVERS, IS_VERY_SAFE], || {
            generate_domain("garnet", (0.9, 20), 50, [0.02, 0.02])
        }),
        Scenario::new("held out: Wet Chicken, 1,000 steps", &[COVERS, IS_VERY_SAFE], || generate_wet_chicken(1000)),
    ]);
    scenarios
}

/// Builds a model from rows of state, action, next state, probability and reward.
fn build_model(rows: impl IntoIterator<Item = (usize, usize, usize, f64, f64)>) -> anyhow::Result<Mdp> {
    let mut builder = MdpBuilder::new();
    for (state, action, next, probability, reward) in rows {
        builder.add_row(state, action, next, probability, reward);
    }
    Ok(builder.build()?)
}

/// Hides every state but a terminal one, adds noise to the rewards, and makes action 1 the target.
fn hide_states(process: Process) -> Process {
    let observations =
        (0..process.mdp.state_count()).map(|state| usize::from(process.mdp.is_terminal(state))).collect();
    let target = process.tabulate(|_, action| action as f64);
    Process { observations: Some(observations), target: Some(target), noise: Noise::Gaussian(0.0), ..process }
}

/// Action 1 earns more, but each use raises the chance of leaving at every later step.
fn generate_fatigue(rate_increase: f64, reward: f64, episode_count: usize) -> anyhow::Result<Process> {
    const LEVEL_COUNT: usize = 16;
    let create_rows = |(level, action): (usize, usize)| {
        let (dropout_rate, reward) = (0.1 + rate_increase * level as f64, [1.0, reward][action]);
        let next = (level + action).min(LEVEL_COUNT - 1);
        [(level, action, next, 1.0 - dropout_rate, reward), (level, action, LEVEL_COUNT, dropout_rate, reward)]
    };
    let rows = (0..LEVEL_COUNT).flat_map(|level| [(level, 0), (level, 1)]).flat_map(create_rows);
    Ok(hide_states(Process::new(build_model(rows)?, 1.0, episode_count, 1000)))
}

/// A lazy walk round four states, whose reward noise has this `correlation` from step to step.
fn generate_ring(correlation: f64, episode_count: usize, max_steps: usize) -> anyhow::Result<Process> {
    let rows = (0..4).flat_map(|state| [state, (state + 1) % 4].map(|next| (state, 0, next, 0.5, state as f64)));
    Ok(Process {
        noise: Noise::Gaussian(correlation),
        ..Process::new(build_model(rows)?, 0.9, episode_count, max_steps)
    })
}

/// The effect of action 1 differs by user, and is −0.1 on average.
fn generate_users(user_count: usize, max_steps: usize) -> anyhow::Result<Process> {
    const TYPE_COUNT: usize = 21;
    let rows =
        (0..TYPE_COUNT).flat_map(|user| [(user, 0, user, 1.0, 0.0), (user, 1, user, 1.0, 0.1 * user as f64 - 1.1)]);
    let process = Process::new(build_model(rows)?, 0.9, user_count, max_steps);
    Ok(hide_states(Process { initial: vec![1.0 / TYPE_COUNT as f64; TYPE_COUNT], ..process }))
}

/// Episodes of one step, with a sale at this `rate`.
fn generate_sales(rate: f64, noise: Noise, episode_count: usize) -> anyhow::Result<Process> {
    Ok(Process {
        noise,
        ..Process::new(build_model([(0, 0, 1, 1.0 - rate, 0.0), (0, 0, 2, rate, 1.0)])?, 1.0, episode_count, 1)
    })
}

/// The effect of action 1 goes from 1 at the start of the log to −0.3 at its end.
fn generate_drift() -> anyhow::Result<Process> {
    let rows = [(0, 0, 2, 1.0, 0.0), (0, 1, 2, 1.0, -0.3), (1, 0, 2, 1.0, 0.0), (1, 1, 2, 1.0, 1.0)];
    Ok(hide_states(Process {
        early_initial: Some(vec![0.0, 1.0, 0.0]),
        ..Process::new(build_model(rows)?, 1.0, 2000, 1)
    }))
}

/// The logging policy prefers action 1 on good days, which the log does not show. That action costs 0.2.
fn generate_confounder() -> anyhow::Result<Process> {
    let create_rows = |(day, action): (usize, usize)| {
        [(0, 0.35), (1, 0.35), (2, 0.3)]
            .map(|(next, probability)| (day, action, next, probability, day as f64 - 0.2 * action as f64))
    };
    let process =
        Process::new(build_model([(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().flat_map(create_rows))?, 0.9, 3000, 1000);
    let behavior = process.tabulate(|day, action| if day == action { 0.75 } else { 0.25 });
    Ok(hide_states(Process { initial: vec![0.5, 0.5, 0.0], behavior, logs_propensities: true, ..process }))
}
