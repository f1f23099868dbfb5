//! An incomplete factorisation as a preconditioner.
//!
//! Factoring and substituting are serial, so a large system is cut into two overlapping halves, each solved as if the
//! other were 0: the restricted additive Schwarz method (Cai and Sarkis, 1999). More parts would each cost an iteration
//! wherever value flows one way. The cut depends on the system alone, so any number of threads gives the same result.

use std::ops::Range;

use mdp_core::Row;

use super::elimination::{Factors, Fill};
use crate::{Side, System, graph, kernel, moves::Moves};

pub(super) const FILLS: [Fill; 5] = [
    Fill::NONE,
    Fill { threshold: 1e-2, most: 16 },
    Fill { threshold: 1e-4, most: 64 },
    Fill { threshold: 1e-7, most: 256 },
    Fill { threshold: 0.0, most: 4096 },
];

/// The entries from which a system is cut in two.
const HALVED_WORK: usize = 1 << 16;
/// Each half reaches into the other by this fraction of all states.
const OVERLAP: usize = 20;

pub(super) struct Ilu {
    /// The states that each part covers, and its factors.
    parts: Vec<(Range<usize>, Factors)>,
}

impl Ilu {
    /// `moves` are those of the system, formed, and `level` counts in [`FILLS`].
    pub(super) fn new(system: &System, moves: &Moves, level: usize) -> Self {
        let (count, successors) = (system.size(), |state| moves.row(state).columns);
        let relaxation = relaxation(moves);
        // Each island has a slow mode of its own, which only nearly exact factors remove.
        let has_islands = level == 0 && graph::has_islands(count, successors);
        let fill = FILLS[if has_islands { 2 } else { level }];
        let part = |places: Range<usize>| (places.clone(), Factors::new(system, moves, places, fill, relaxation));
        // Factors with fill may be nearly exact, which a cut would spoil unless discounting fades within the overlap.
        let fades = (1.0 - system.discount) * (count / OVERLAP) as f64 >= 1.0;
        let parts = if (level == 0 || (level == 1 && fades)) && moves.work() >= HALVED_WORK {
            let (middle, overlap) = (count.div_ceil(2), count / OVERLAP);
            <[_; 2]>::from(rayon::join(|| part(0..middle + overlap), || part(middle - overlap..count))).into()
        } else {
            vec![part(0..count)]
        };
        Self { parts }
    }

    pub(super) fn entry_count(&self) -> usize {
        self.parts.iter().map(|part| part.1.lower.others.entry_count() + part.1.upper.others.entry_count()).sum()
    }

    /// Writes the factors' solution for `rhs` to `x`.
    pub(super) fn apply(&self, side: Side, rhs: &[f64], x: &mut [f64]) {
        let share = x.len().div_ceil(self.parts.len());
        kernel::fold_each(
            x.chunks_mut(share).zip(&self.parts),
            #[inline(always)]
            |index, (x, (places, factors))| {
                let solution = factors.solve(side, &rhs[places.clone()]);
                x.copy_from_slice(&solution[index * share - places.start..][..x.len()]);
            },
            |(), ()| (),
        );
    }
}

/// The share of a dropped move that stays in its state. Where value diffuses, nearly all must, to keep smooth errors in
/// view. Where it is carried along, a dropped move does not come back.
fn relaxation(moves: &Moves) -> f64 {
    let count = moves.state_count();
    if graph::is_one_way(count, |state| moves.row(state).columns) {
        return 0.0;
    }
    let (mut all, mut returned) = (0.0, 0.0);
    for state in graph::spread(count, 32) {
        for (next, probability) in moves.row(state).iter().filter(|entry| entry.0 != state).take(16) {
            let Row { columns, values } = moves.row(next);
            let back = columns.binary_search(&(state as u32)).map_or(0.0, |place| values[place]);
            (all, returned) = (all + probability, returned + back.min(probability));
        }
    }
    if returned > 0.7 * all { 0.96 } else { 0.8 }
}

impl Factors {
    #[inline(always)]
    fn solve(&self, side: Side, rhs: &[f64]) -> Vec<f64> {
        if side == Side::Direct {
            let mut x: Vec<f64> =
                rhs.iter().zip(&self.inverse_pivots).map(|(entry, inverse)| entry * inverse).collect();
            self.lower.substitute::<false>(&mut x);
            self.upper.substitute::<true>(&mut x);
            return x;
        }
        let mut x = rhs.to_vec();
        self.upper.substitute_transposed(0..rhs.len(), &mut x);
        self.lower.substitute_transposed((0..rhs.len()).rev(), &mut x);
        x.iter_mut().zip(&self.inverse_pivots).for_each(|(entry, inverse)| *entry *= inverse);
        x
    }
}
