//! What is tried on each rung, and for how long. Each function returns whether it finished the solve.
//!
//! A system `is_passing` if it belongs to a search, which will soon replace it.

use std::sync::OnceLock;

use mdp_core::Cancelled;

use super::{
    clusters::Clusters,
    ilu::Ilu,
    iteration::{Iteration, Steps},
    preconditioner::Preconditioner,
};
use crate::{Side, System, graph, kernel};

/// BiCGStab has stalled when this many products have not gained a factor of 4.
pub(super) const PATIENCE: usize = 80;
/// The same on a deep graph before it is factored. Smooth rewards, or frequent restarts, may need no more.
const TRIAL: usize = 3;
/// A first step that leaves this share of the residual shows that neither is the case.
const HOPELESS: f64 = 0.9;
/// Ordering and factoring cost about this many products. Before paying that for each of many systems, as many are tried.
const REORDERING: usize = 80;

type IsDone = Result<bool, Cancelled>;

pub(super) fn mixing_fast(iteration: &mut Iteration, clusters: Option<&Clusters>) -> IsDone {
    iteration.richardson(&Preconditioner::mean_of(iteration.system, clusters), Steps::WhileFast)
}

/// Looks for clusters, unless that has been done.
pub(super) fn mixing_slowly(
    iteration: &mut Iteration,
    clusters: &OnceLock<Option<Clusters>>,
    patience: usize,
) -> IsDone {
    let system = iteration.system;
    if clusters.get().is_none()
        && Clusters::may_pay(system)
        && let Some(found) = clusters.get_or_init(|| Clusters::find(system))
        && mixing_fast(iteration, Some(found))?
    {
        return Ok(true);
    }
    iteration.bicgstab(&Preconditioner::mean_of(system, clusters.get().and_then(Option::as_ref)), patience)
}

/// Gives a deep system a short chance to do without factors.
pub(super) fn deep_without_factors(iteration: &mut Iteration, clusters: Option<&Clusters>, is_passing: bool) -> IsDone {
    let (system, request) = (iteration.system, iteration.request);
    let (mean, needs_copy) = (Preconditioner::mean_of(system, clusters), system.is_scattered());
    if is_passing && needs_copy {
        let (steps, patience) =
            if often_stays(system) { (Steps::WhileFast, REORDERING / 2) } else { (Steps::AtMost(REORDERING), TRIAL) };
        return Ok(iteration.richardson(&mean, steps)? || iteration.bicgstab(&mean, patience)?);
    } else if is_passing {
        // Frequent restarts may be enough. If not, the steps are dropped: their means would drown the tiny values that
        // guide a search far from any reward.
        if iteration.richardson(&mean, Steps::WhileSteady)? {
            return Ok(true);
        }
        *iteration = Iteration::new(system, request);
    }
    let first = iteration.left();
    if iteration.richardson(&mean, Steps::AtMost(1))? {
        return Ok(true);
    }
    // On the transposed side, visits gather in a few states, and the largest residual tells nothing.
    if request.side == Side::Direct && iteration.left() > HOPELESS * first {
        return Ok(false);
    }
    // Where paths soon end, plain steps may succeed although BiCGStab did not, and they cost less than a copy.
    Ok(iteration.bicgstab(&mean, TRIAL)? || (needs_copy && iteration.richardson(&mean, Steps::WhileFast)?))
}

/// A little fill is cheap, so factors with none get little patience. A search would pay for it with every later policy.
pub(super) fn with_first_factors(iteration: &mut Iteration, ilu: &Ilu, is_passing: bool) -> IsDone {
    with_factors(iteration, ilu, PATIENCE / if is_passing { 3 } else { 6 })
}

pub(super) fn with_factors(iteration: &mut Iteration, ilu: &Ilu, patience: usize) -> IsDone {
    let factors = Preconditioner::Ilu(ilu);
    Ok(iteration.richardson(&factors, Steps::WhileFast)? || iteration.bicgstab(&factors, patience)?)
}

/// Plain steps keep pace with value that is carried along, but not with value that waits.
fn often_stays(system: &System) -> bool {
    let shares: Vec<f64> = graph::spread(system.size(), 16).map(|state| system.leaving(state)).collect();
    kernel::sum(&shares) < 0.6 * shares.len() as f64
}
