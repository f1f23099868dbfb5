//! Orders of the states that suit sweeps and factorisations.

use mdp_core::cpu::prefetch;

use super::{depth_first::DepthFirst, probe};
use crate::kernel;

/// How many states ahead a search asks for successors.
const AHEAD: usize = 8;
/// The number of states from which it matters where their search began.
const LARGE: usize = 64;
const TOO_MANY: [u32; 4] = [u32::MAX; 4];

/// An order of the states in which successors lie close by and, as far as cycles allow, earlier.
///
/// Where moves mostly go one way and close few cycles, it is depth-first. Otherwise it is breadth-first, in reverse.
pub fn banded_order<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32] + Sync) -> Vec<u32> {
    let is_one_way = probe::is_one_way(count, &successors);
    let hub_degree = 16 * (1 + probe::mean_degree(count, &successors) as usize);
    // A search along a thin graph waits for memory at each step, and less if a state's successors lie in one place.
    let is_thin = probe::spread(count, 8).all(|state| few_successors(state, successors(state)).is_some());
    let mut near = vec![[0; 4]; if is_thin { count } else { 0 }];
    kernel::for_blocks(
        [&mut near],
        if is_thin { 4 * count } else { 0 },
        #[inline(always)]
        |offset, [near]| {
            for (state, few) in (offset..).zip(near) {
                *few = few_successors(state, successors(state)).unwrap_or(TOO_MANY);
            }
        },
    );
    // Otherwise it at least need not wait to learn where they lie.
    let mut rows = vec![&[][..]; if is_thin { 0 } else { count }];
    kernel::for_blocks(
        [&mut rows],
        if is_thin { 0 } else { count },
        #[inline(always)]
        |offset, [rows]| (offset..).zip(rows).for_each(|(state, row)| *row = successors(state)),
    );
    let successors = |state: usize| match near.get(state) {
        Some(few) if few[0] == TOO_MANY[0] => successors(state),
        Some(few) => &few[..],
        None => rows[state],
    };
    let flowing = if is_one_way { sinks_first(count, successors) } else { None };
    flowing.unwrap_or_else(|| by_levels(count, successors, hub_degree))
}

/// The distinct other states in `row`, and `state` itself in the slots that they leave; `None` if they do not fit.
#[inline(always)]
fn few_successors(state: usize, row: &[u32]) -> Option<[u32; 4]> {
    let (mut few, mut count) = ([state as u32; 4], 0);
    for &next in row {
        let is_known = few.iter().fold(next == state as u32, |any, &other| any | (other == next));
        few = std::hint::select_unpredictable(is_known, few, [next, few[0], few[1], few[2]]);
        count += usize::from(!is_known);
    }
    (count <= few.len()).then_some(few)
}

/// The states as a depth-first search leaves them, or `None` if it meets many cycles. Where a flow circles, that order
/// scatters neighbours, and its factors are far worse than a breadth-first one's.
fn sinks_first<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32]) -> Option<Vec<u32>> {
    let mut search = DepthFirst::new(count, successors);
    search.order.reserve(count);
    let most = count / 32 + 8;
    (0..count).all(|root| search.from(root, |search| search.restarts <= most)).then_some(search.order)
}

fn by_levels<'a>(count: usize, successors: impl Fn(usize) -> &'a [u32], hub_degree: usize) -> Vec<u32> {
    let mut search =
        Search { successors, hub_degree, is_waiting: vec![true; count], order: vec![0; count + 1], found: 0 };
    for root in 0..count {
        let first = search.found;
        search.from(root);
        if search.found - first > LARGE {
            // From a far end the levels are thinner. If that is a sink, the next farthest state takes over.
            let found = search.order[first..std::mem::replace(&mut search.found, first)].to_vec();
            found.iter().for_each(|&state| search.is_waiting[state as usize] = true);
            found.iter().for_each(|&state| search.from(state as usize));
        }
    }
    search.order.pop();
    search.order
}

struct Search<F> {
    successors: F,
    /// A state with more successors would flatten the search, so it is expanded last.
    hub_degree: usize,
    is_waiting: Vec<bool>,
    /// The states `found` so far, and room for one more than all.
    order: Vec<u32>,
    found: usize,
}

impl<'a, F: Fn(usize) -> &'a [u32]> Search<F> {
    /// Appends the waiting states that `root` reaches, the farthest first.
    #[inline(always)]
    fn from(&mut self, root: usize) {
        if std::mem::take(&mut self.is_waiting[root]) {
            self.spread_from(root);
        }
    }

    fn spread_from(&mut self, root: usize) {
        let (successors, is_waiting, order) = (&self.successors, &mut self.is_waiting[..], &mut self.order[..]);
        let (mut head, mut end, mut hubs) = (self.found, self.found + 1, Vec::new());
        order[head] = root as u32;
        loop {
            if head + AHEAD < end {
                prefetch(successors(order[head + AHEAD] as usize), 0);
            }
            let row = if head < end {
                let row = successors(order[head] as usize);
                head += 1;
                if row.len() > self.hub_degree {
                    hubs.push(row);
                    continue;
                }
                row
            } else if hubs.is_empty() {
                return order[std::mem::replace(&mut self.found, end)..end].reverse();
            } else {
                hubs.swap_remove(0)
            };
            if head + AHEAD < end && row.len() <= 8 {
                // In a wide search of short rows, which successors are new follows no pattern.
                for &next in row {
                    order[end] = next;
                    end += usize::from(std::mem::take(&mut is_waiting[next as usize]));
                }
            } else {
                for &next in row.iter().filter(|&&next| std::mem::take(&mut is_waiting[next as usize])) {
                    (order[end], end) = (next, end + 1);
                }
            }
        }
    }
}

/// The place of each state in `order`.
pub fn places(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    (0..).zip(order).for_each(|(place, &state)| places[state as usize] = place);
    places
}
