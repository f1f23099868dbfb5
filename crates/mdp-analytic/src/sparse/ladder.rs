//! Chooses the rung for each solve.

use std::sync::OnceLock;

use mdp_core::Cancelled;

use super::{
    clusters::Clusters,
    doubling,
    elimination::Fill,
    ilu::{FILLS, Ilu},
    iteration::Iteration,
    narrow::Narrow,
    ordered::{Ordered, suits_its_order},
    rungs::{self, PATIENCE},
};
use crate::{Request, SolveError, Solver, System, graph::Shape, kernel, moves::Moves};

/// The most entries of fill, about 1.2 GB, that a rung may be allowed.
const MOST_FILL: usize = 100_000_000;
/// A system that is solved again and again repays better factors, after this many slow products times 4 for each rung.
const REPAID: usize = 64;
/// The products of one solve that better factors would not save.
const QUICK: usize = 16;

/// The entries from which it pays to treat islands and lines in ways of their own.
const LARGE_WORK: usize = 1 << 15;
/// By rung: plain iteration, and BiCGStab.
const METHODS: [[&str; 2]; 3] = [
    ["sparse Jacobi iteration", "sparse BiCGStab"],
    ["sparse ILU iteration", "sparse BiCGStab with ILU"],
    ["sparse iteration with filled ILU", "sparse BiCGStab with filled ILU"],
];

pub(crate) struct SparseSolver {
    /// Cleared by a caller with a better way than the factorisations here.
    pub(crate) may_factor: bool,
    /// Such a caller may also know when that way becomes the faster.
    pub(crate) most_patience: usize,
    /// 0 for the mean, then one more for each of `FILLS`.
    rung: usize,
    size: usize,
    ilu: Option<Ilu>,
    /// The copy of the system that is factored, if its own order does not suit.
    ordered: Option<Ordered>,
    /// Looked for once, when plain steps first prove slow. Similar systems share them.
    clusters: OnceLock<Option<Clusters>>,
    /// That of the system on the first rung, if factors may be used.
    shape: Shape,
    history: History,
    method: &'static str,
}

/// What earlier solves have shown.
#[derive(Default)]
struct History {
    /// Whether the system has just replaced a similar one, and so may soon be replaced itself.
    is_passing: bool,
    /// The slow products of earlier solves with the same factors.
    products: usize,
    /// Whether plain steps alone solved the last system, as they may be expected to solve the next.
    has_mixed_fast: bool,
    /// Whether it has gone back to the first rung. It does so once, so that strengthening comes to an end.
    has_descended: bool,
    /// The entries of the last factors.
    factor_entries: usize,
}

/// A solution, and the residual that it leaves if it stalled.
type Attempt = (Vec<f64>, Option<Vec<f64>>);

impl Default for SparseSolver {
    fn default() -> Self {
        let (history, method) = (History::default(), METHODS[0][0]);
        Self {
            may_factor: true,
            most_patience: usize::MAX,
            rung: 0,
            size: 0,
            ilu: None,
            ordered: None,
            clusters: OnceLock::new(),
            shape: Shape::Mixing,
            history,
            method,
        }
    }
}

impl Solver for SparseSolver {
    fn solve(&mut self, system: &System, request: Request) -> Result<Vec<f64>, SolveError> {
        if std::mem::replace(&mut self.size, system.size()) != system.size() {
            self.clusters.take();
        }
        if self.rung <= 1
            && self.ilu.is_none()
            && let Some(x) = doubling::solve(system, &request)?
        {
            self.method = "sparse path doubling";
            return Ok(x);
        }
        // A poor first policy may give a deep chain, where later ones mix fast.
        let may_descend = self.rung == 1 && self.shape != Shape::Mixing && !self.history.has_descended;
        if may_descend && self.history.is_passing && shape(&system.moves) == Shape::Mixing {
            (self.rung, self.shape, self.history.has_descended) = (0, Shape::Mixing, true);
        } else if self.rung == 0 && !self.history.has_mixed_fast {
            self.shape = if self.may_factor { shape(&system.moves) } else { Shape::Mixing };
        }
        let should_climb = match self.rung {
            // Their factors are exact, and cost less than a trial.
            0 => matches!(self.shape, Shape::Islands | Shape::Line) && system.moves.work() > LARGE_WORK,
            rung => self.history.products > REPAID * 4_usize.pow(rung as u32),
        };
        if should_climb {
            self.strengthen();
        }
        let (mut x, mut residual) = self.solve_on_rung(system, request)?;
        while let Some(rhs) = residual.take_if(|_| self.strengthen()) {
            let absolute = request.absolute.max(request.relative.max(1e-15) * kernel::largest(&x));
            let step;
            (step, residual) = self.solve_on_rung(system, Request { rhs: &rhs, absolute, ..request })?;
            kernel::add_scaled(&mut x, 1.0, &step);
        }
        self.history.is_passing = false;
        Ok(x)
    }

    fn strengthen(&mut self) -> bool {
        let fits = |fill: &Fill| self.size * fill.most.min(self.size) <= MOST_FILL;
        let can_climb = self.may_factor && FILLS.get(self.rung).is_some_and(fits);
        if can_climb {
            (self.rung, self.ilu, self.history.products) = (self.rung + 1, None, 0);
        }
        can_climb
    }

    fn forget(&mut self) {
        (self.ilu, self.ordered, self.history.products, self.history.is_passing) = (None, None, 0, true);
    }

    fn method(&self) -> &'static str {
        self.method
    }
}

impl SparseSolver {
    /// Whether the next rung should cost less than a dense factorisation.
    #[cfg(feature = "dense")]
    pub(crate) fn has_cheap_rung(&self) -> bool {
        self.rung < 3 || self.history.factor_entries < self.size * self.size / 32
    }

    fn solve_on_rung(&mut self, system: &System, request: Request) -> Result<Attempt, Cancelled> {
        if self.rung > 0 && self.ilu.is_none() {
            let ilu = self.factor(system);
            (self.history.factor_entries, self.ilu) = (ilu.entry_count(), Some(ilu));
        }
        let Some(ordered) = self.ordered.take() else { return self.iterate(system, request) };
        let (x, residual) =
            self.iterate(&ordered.system, Request { rhs: &kernel::picked(request.rhs, &ordered.states), ..request })?;
        let restore = |vector: Vec<f64>| kernel::picked(&vector, &ordered.places);
        let attempt = (restore(x), residual.map(restore));
        self.ordered = Some(ordered);
        Ok(attempt)
    }

    fn factor(&mut self, system: &System) -> Ilu {
        let level = self.rung - 1;
        let ordered = match &mut self.ordered {
            Some(ordered) => ordered,
            none => {
                let moves = system.moves.formed();
                if level <= 1 && suits_its_order(&moves) {
                    return Ilu::new(system, &moves, level);
                }
                none.insert(Ordered::new(system, &moves))
            }
        };
        Ilu::new(&ordered.system, &ordered.system.moves, level)
    }

    fn iterate(&mut self, system: &System, request: Request) -> Result<Attempt, Cancelled> {
        let (mut iteration, is_passing) = (Iteration::new(system, request), self.history.is_passing);
        let (patience, clusters) = (PATIENCE.min(self.most_patience), self.clusters.get().and_then(Option::as_ref));
        let is_done = match (&self.ilu, self.shape) {
            (Some(ilu), _) if self.rung == 1 => rungs::with_first_factors(&mut iteration, ilu, is_passing)?,
            (Some(ilu), _) => rungs::with_factors(&mut iteration, ilu, patience)?,
            (None, Shape::Mixing) => {
                iteration.may_narrow = !is_passing && Narrow::suits(system, request.side);
                self.history.has_mixed_fast = rungs::mixing_fast(&mut iteration, clusters)?;
                self.history.has_mixed_fast || rungs::mixing_slowly(&mut iteration, &self.clusters, patience)?
            }
            (None, _) => rungs::deep_without_factors(&mut iteration, clusters, is_passing)?,
        };
        self.history.products += iteration.products.saturating_sub(QUICK);
        self.method = METHODS[self.rung.min(2)][usize::from(!iteration.is_plain)];
        let (x, residual) = iteration.into_parts();
        Ok((x, (!is_done).then_some(residual)))
    }
}

fn shape(moves: &Moves) -> Shape {
    match moves {
        Moves::Dense { .. } | Moves::Runs(_) => Shape::Mixing,
        _ => Shape::of(moves.state_count(), |state| moves.successors(state)),
    }
}

#[cfg(test)]
mod tests {
    use mdp_core::{Discount, Monitor, Policy};

    use super::*;
    use crate::{Chain, Side};

    #[rstest::rstest]
    fn clusters_are_found_from_either_side(#[values(Side::Direct, Side::Transposed)] side: Side) {
        let mdp = mdp_sim::domains::clusters(20_000, 3, 5, (100, 1e-3), 1).unwrap();
        let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(0.99).unwrap());
        let (rhs, mut solver): (Vec<f64>, _) =
            ((0..20_000).map(|state| f64::from(state == 0)).collect(), SparseSolver::default());
        let request = Request { side, rhs: &rhs, absolute: 1e-6, relative: 0.0, monitor: &Monitor::default() };
        solver.solve(&system, request).unwrap();
        assert!(matches!(solver.clusters.get(), Some(Some(_))));
    }
}
