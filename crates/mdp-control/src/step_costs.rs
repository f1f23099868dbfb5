//! Total reward where every step that cannot stop costs at least some c > 0, as in most routing problems.
//!
//! The values then bound the steps. Charging a large enough toll for stopping makes every pair cost c, and only lowers
//! all values by the toll. Let such values v be at most 0, and 0 at idle states, and let no entry of Tv − v exceed
//! ε < c in size. The greedy policy's operator raises v·c/(c − ε), so that policy stops and earns at least as much.
//! T lowers v·c/(c + ε), so no policy earns more. Both lie within max|v|·ε/(c − ε) of v.
//!
//! The discounted search therefore serves as it is, and no end component need be found.

use mdp_analytic::{NO_PAIR, SolveError, kernel};
use mdp_core::{Discount, Mdp, relative_error};

use crate::{
    ControlOptions,
    discounted::{self, Criterion, Search},
    paths::Predecessors,
};

/// A search that needs more is left to the general method, which copes better with slow progress.
const MOST_IMPROVEMENTS: usize = 40;

/// The discount of the linear systems, which keeps them regular if a policy fails to stop.
pub(crate) fn nearly_one() -> Discount {
    Discount::new(1.0 - 1e-9).expect("it is a discount")
}

pub(crate) struct StepCosts {
    /// The states in which nothing more can happen. Reaching one counts as stopping.
    idle: Vec<usize>,
    /// c, apart from the rounding of the rewards.
    pub(crate) least: f64,
    pub(crate) toll: f64,
}

impl StepCosts {
    fn of(mdp: &Mdp) -> Option<Self> {
        let idle: Vec<usize> = (0..mdp.state_count()).filter(|&state| mdp.is_idle(state)).collect();
        let mut is_idle = vec![0.0; mdp.state_count()];
        idle.iter().for_each(|&state| is_idle[state] = 1.0);
        let mut stops = vec![0.0; mdp.pair_count()];
        kernel::for_blocks([&mut stops], mdp.branch_count(), |offset, [stops]| {
            mdp.moves().multiply(offset, &is_idle, stops);
            (offset..).zip(stops).for_each(|(pair, stop)| *stop += mdp.terminated_mass(pair));
        });
        let pairs = || stops.iter().zip(mdp.rewards());
        let least = pairs()
            .filter(|pair| *pair.0 == 0.0)
            .fold(kernel::largest(mdp.rewards()), |least, pair| least.min(-pair.1));
        let toll = pairs()
            .filter(|pair| *pair.0 > 0.0)
            .fold(0.0, |toll: f64, (stop, reward)| toll.max((reward + least) / stop));
        let toll = toll * (1.0 + relative_error(mdp.roundings() + mdp.most_branches() + 4));
        // Rounding would swamp a smaller cost.
        (least > f64::MIN_POSITIVE / f64::EPSILON && least > 1e-6 * toll.max(kernel::largest(mdp.rewards())))
            .then_some(Self { idle, least, toll })
    }

    /// Makes any values, without the toll, meet the conditions above.
    pub(crate) fn confine(&self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value = value.min(self.toll));
        self.idle.iter().for_each(|&state| values[state] = 0.0);
    }
}

/// For a model with no loop that pays nothing. `None` if some step is free, some state cannot stop, or the search fails.
pub(crate) fn search<'a>(
    predecessors: &Predecessors<'a>,
    options: &ControlOptions,
) -> Result<Option<Search<'a>>, SolveError> {
    let mdp = predecessors.mdp;
    let Some(costs) = StepCosts::of(mdp) else { return Ok(None) };
    let stopping = predecessors.stopping_policy(|_| true);
    if (0..mdp.state_count()).any(|state| stopping[state] == NO_PAIR && !mdp.is_terminal(state)) {
        return Ok(None);
    }
    discounted::search_from_policy(
        mdp,
        &stopping,
        (Criterion::Total(&costs), options.tolerance),
        options,
        MOST_IMPROVEMENTS,
    )
}
