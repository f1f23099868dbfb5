//! A coarse correction for a chain that mixes fast within clusters of states and seldom moves between them.
//!
//! Each cluster's constant vector is then a slow mode (Simon and Ando, 1961), which a step can solve for directly.

use crate::{System, kernel, moves::Moves};

/// How many of a state's first moves are looked at to find its cluster.
const LOOKED_AT: usize = 6;
/// How many states ahead those moves are asked for.
const AHEAD: usize = 8;
/// Clusters that are left more often than this have no slow mode worth the correction.
const MOST_LEAVING: f64 = 0.05;

pub(super) struct Clusters {
    of_state: Vec<u32>,
    sizes: Vec<f64>,
    /// What a residual of 1 all over a cluster adds to its values after the first step.
    gains: Vec<f64>,
}

impl Clusters {
    /// Whether looking for them costs no more than about two products, and the rows leave room for several.
    pub(super) fn may_pay(system: &System) -> bool {
        let (size, work) = (system.size(), system.moves.work());
        size >= 2_000 && (8 * size..size * size / 16).contains(&work)
    }

    /// `None` if the chain is not of this kind.
    pub(super) fn find(system: &System) -> Option<Self> {
        let (of_state, sizes) = join_by_likely_moves(&system.moves)?;
        let mut leaving = vec![0.0; of_state.len()];
        kernel::for_blocks(
            [&mut leaving],
            system.moves.work(),
            #[inline(always)]
            |offset, [leaving]| {
                let beyond = |state: usize, row: mdp_core::Row| {
                    let is_beyond = |next: usize| u8::from(of_state[next] != of_state[state]);
                    [row.iter().fold(0.0, |sum, (next, probability)| sum + probability * f64::from(is_beyond(next)))]
                };
                let states = offset..offset + leaving.len();
                system.moves.sum_parts(states, beyond, |state, [mass]| leaving[state - offset] = mass);
            },
        );
        if kernel::sum(&leaving) > MOST_LEAVING * leaving.len() as f64 {
            return None;
        }
        leaving.iter_mut().zip(&system.leaks).for_each(|(mass, leak)| *mass = leak + system.discount * *mass);
        let mut clusters = Self { of_state, sizes, gains: Vec::new() };
        clusters.gains = clusters.means(&leaving).iter().map(|leak| leak.max(1e-12).recip() - 1.0).collect();
        Some(clusters)
    }

    fn means(&self, vector: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        self.of_state.iter().zip(vector).for_each(|(&cluster, entry)| sums[cluster as usize] += entry);
        sums.iter().zip(&self.sizes).map(|(sum, size)| sum / size).collect()
    }

    /// Writes the step for `rhs`. Unless `shift` is 0, it is what the mean of `rhs` adds to every value.
    pub(super) fn apply(&self, (rhs, sum): (&[f64], f64), shift: f64, step: &mut [f64]) {
        let (mut shifts, covered) = (self.means(rhs), if shift == 0.0 { 0.0 } else { sum / rhs.len() as f64 });
        shifts.iter_mut().zip(&self.gains).for_each(|(mean, gain)| *mean = shift + gain * (*mean - covered));
        kernel::for_blocks([step], rhs.len(), |offset, [step]| {
            for ((step, rhs), &cluster) in step.iter_mut().zip(&rhs[offset..]).zip(&self.of_state[offset..]) {
                *step = rhs + shifts[cluster as usize];
            }
        });
    }
}

/// The cluster of each state and the size of each, or `None` if one holds most states.
fn join_by_likely_moves(moves: &Moves) -> Option<(Vec<u32>, Vec<f64>)> {
    let count = moves.state_count();
    let mut links = vec![[0; 2]; count];
    kernel::for_blocks([&mut links], LOOKED_AT * count, |offset, [links]| {
        for (state, links) in (offset..).zip(links) {
            moves.ask_for((state + AHEAD).min(count - 1));
            *links = likeliest(moves, state);
        }
    });
    // Each state points to a lower one of its cluster, and the lowest to itself.
    let mut parents: Vec<u32> = (0..count as u32).collect();
    for (state, links) in (0..).zip(links) {
        let roots = [state, links[0], links[1]].map(|mut state| {
            while parents[state as usize] != state {
                let above = parents[parents[state as usize] as usize];
                (parents[state as usize], state) = (above, above);
            }
            state
        });
        roots.iter().for_each(|&root| parents[root as usize] = roots[0].min(roots[1]).min(roots[2]));
    }
    let (mut clusters, mut sizes) = (parents, Vec::new());
    for state in 0..count {
        let parent = clusters[state] as usize;
        clusters[state] = if parent == state { sizes.len() as u32 } else { clusters[parent] };
        sizes.extend((parent == state).then_some(0.0));
        sizes[clusters[state] as usize] += 1.0;
    }
    (2.0 * kernel::largest(&sizes) <= count as f64).then_some((clusters, sizes))
}

/// The two likeliest of a state's first moves to others, or the state itself in place of one that is far less likely.
fn likeliest(moves: &Moves, state: usize) -> [u32; 2] {
    let mut found = [(MOST_LEAVING / 100.0, state); 2];
    moves.for_first_entries(state, LOOKED_AT, |next, probability| {
        let own = (if next == state { 0.0 } else { probability }, next);
        let lesser = std::hint::select_unpredictable(own.0 > found[0].0, found[0], own);
        found[0] = std::hint::select_unpredictable(own.0 > found[0].0, own, found[0]);
        found[1] = std::hint::select_unpredictable(lesser.0 > found[1].0, lesser, found[1]);
    });
    found.map(|(probability, next)| if 20.0 * probability > found[0].0 { next } else { state } as u32)
}
