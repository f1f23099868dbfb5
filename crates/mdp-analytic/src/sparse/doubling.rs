//! A chain in which each state leads to at most one other, solved by path doubling (Wyllie, 1979).
//!
//! Each state knows what its path earns up to some later state, and each round joins that state's stretch to its own.
//! The rounds are parallel, need no order, and are as few as the logarithm of the horizon.

use mdp_core::{Cancelled, Progress};

use crate::{Request, Side, System, graph, kernel, moves::Moves};

const MOST_ROUNDS: usize = 64;
/// A cycle that carries more round is not summed at once, since 1 − `carried` has too few digits.
const MOST_CLOSED: f64 = 1.0 - 1e-6;

/// x(state) = `earned` + `carried` · x(`next`).
#[derive(Clone, Copy, Default)]
struct Stretch {
    earned: f64,
    carried: f64,
    next: u32,
}

impl Stretch {
    /// This stretch, which starts at `state`, and then the `later` one.
    #[inline(always)]
    fn followed_by(self, later: Self, state: u32) -> Self {
        let (earned, carried) = (self.earned + self.carried * later.earned, self.carried * later.carried);
        // Where moves can be undone, most paths end by going to and fro.
        if later.next == state && carried <= MOST_CLOSED {
            return Self { earned: earned / (1.0 - carried), carried: 0.0, ..later };
        }
        // Subnormal numbers are slow.
        Self { earned, carried: if carried < 1e-100 { 0.0 } else { carried }, ..later }
    }
}

/// `None` if the system is not of this kind.
pub(super) fn solve(system: &System, request: &Request) -> Result<Option<Vec<f64>>, Cancelled> {
    let Some(mut stretches) = first_stretches(system, request) else { return Ok(None) };
    let mut joined = vec![Stretch::default(); stretches.len()];
    let first_earned = stretches.iter().fold(0, |most, stretch| stretch.earned.abs().to_bits().max(most));
    for _ in 0..MOST_ROUNDS {
        request.monitor.report(Progress::Working)?;
        let most_carried = kernel::fold_blocks(
            [&mut joined],
            2 * stretches.len(),
            #[inline(always)]
            |offset, [joined]| {
                (offset as u32..).zip(joined).zip(&stretches[offset..]).fold(0, |most, ((state, joined), own)| {
                    *joined = own.followed_by(stretches[own.next as usize], state);
                    joined.carried.to_bits().max(most)
                })
            },
            u64::max,
        );
        std::mem::swap(&mut stretches, &mut joined);
        // The residual is the first term that the sums leave out.
        let (most_carried, first_earned) = (f64::from_bits(most_carried), f64::from_bits(first_earned));
        if most_carried * first_earned <= request.absolute || most_carried <= request.relative.max(1e-16) {
            break;
        }
    }
    Ok(Some(stretches.iter().map(|stretch| stretch.earned).collect()))
}

fn first_stretches(system: &System, request: &Request) -> Option<Vec<Stretch>> {
    let (Moves::Sparse(rows) | Moves::Joined(rows), Side::Direct) = (&*system.moves, request.side) else { return None };
    let stretch = |state: usize, row: mdp_core::Row| {
        let mut others = row.iter().filter(|entry| entry.0 != state && entry.1 != 0.0);
        let (next, probability) = others.next().unwrap_or((state, 0.0));
        let inverse = (system.leaks[state] + system.discount * probability).recip();
        let (earned, carried) = (request.rhs[state] * inverse, system.discount * probability * inverse);
        others.next().is_none().then_some(Stretch { earned, carried, next: next as u32 })
    };
    graph::spread(system.size(), 64).try_for_each(|state| stretch(state, rows.row(state)).map(drop))?;
    let mut stretches = vec![Stretch::default(); system.size()];
    let fill = |offset: usize, [stretches]: [&mut [Stretch]; 1]| {
        let mut all_fit = true;
        rows.for_each_row(offset..offset + stretches.len(), |state, row| match stretch(state, row) {
            Some(stretch) => stretches[state - offset] = stretch,
            None => all_fit = false,
        });
        all_fit
    };
    kernel::fold_blocks([&mut stretches], system.moves.work(), fill, |left, right| left && right).then_some(stretches)
}

#[cfg(test)]
mod tests {
    use mdp_core::{Discount, MdpBuilder, Monitor, Policy};

    use super::*;
    use crate::Chain;

    /// A way of 100 states leads to a cycle, and only the cycle's first state pays.
    #[rstest::rstest]
    fn one_solve_sums_a_cycle_of_any_length(
        #[values(1, 2, 3, 4, 6, 16)] length: usize,
        #[values(0.5, 0.999, 1.0 - 1e-7)] discount: f64,
    ) {
        let (count, mut builder) = (length + 100, MdpBuilder::new());
        (0..count)
            .for_each(|state| _ = builder.add_row(state, 0, state.checked_sub(1).unwrap_or(length - 1), 1.0, 0.0));
        let mdp = builder.build().unwrap();
        let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(discount).unwrap());
        let rhs: Vec<f64> = (0..count).map(|state| f64::from(state == 0)).collect();
        let request =
            Request { side: Side::Direct, rhs: &rhs, absolute: 0.0, relative: 0.0, monitor: &Monitor::default() };
        let first = -(length as f64 * discount.ln()).exp_m1().recip();
        for (state, value) in solve(&system, &request).unwrap().unwrap().into_iter().enumerate() {
            assert!((value - first * discount.powi(state as i32)).abs() < 1e-14 * first / (1.0 - discount), "{state}");
        }
    }
}
