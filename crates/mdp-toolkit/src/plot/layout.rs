//! Recognises a gridworld by its moves: states are numbered row by row, and each action mostly goes one way.

use std::collections::BTreeMap;

use mdp_core::{Mdp, Policy};
use mdp_io::Dataset;

use crate::Error;

const MOST_CELLS: usize = 25_000_000;

pub(super) struct Layout {
    pub(super) shape: (usize, usize),
    /// The cell of each state. The absorbing state has none.
    cells: Vec<Option<usize>>,
    /// Left, right, up or down, for each action.
    directions: Vec<Option<usize>>,
    pub(super) walls: Vec<bool>,
    /// The cells in which every action ends the episode.
    pub(super) exits: Vec<usize>,
}

/// For each action, the change of number that it most often makes.
fn usual_steps(mdp: &Mdp, numbers: &[usize]) -> Vec<isize> {
    let mut masses = vec![BTreeMap::<isize, f64>::new(); mdp.action_count()];
    for (state, pair) in mdp.all_pairs().step_by((mdp.pair_count() / 20_000) | 1) {
        for (next, probability) in mdp.moves().row(pair).iter().filter(|entry| entry.0 != state) {
            *masses[mdp.actions()[pair] as usize]
                .entry(numbers[next] as isize - numbers[state] as isize)
                .or_default() += probability;
        }
    }
    masses
        .iter()
        .map(|masses| masses.iter().max_by(|left, right| left.1.total_cmp(right.1)).map_or(0, |step| *step.0))
        .collect()
}

impl Layout {
    /// `None` if the model is no grid, unless its `columns` are given.
    pub(super) fn find(dataset: &Dataset, columns: Option<usize>) -> Result<Option<Self>, Error> {
        let mdp = &dataset.mdp;
        let numbers: Option<Vec<usize>> =
            dataset.states.iter().map(|label| label.parse().ok().filter(|&number| number < MOST_CELLS)).collect();
        let numbers = match (numbers, columns) {
            (Some(numbers), Some(1..MOST_CELLS)) => numbers,
            (Some(numbers), None) if mdp.action_count() == 4 => numbers,
            (_, None) => return Ok(None),
            _ => {
                return Err(Error::Usage(
                    "--columns must be at least 1, and the states must be the numbers of cells".to_owned(),
                ));
            }
        };
        let steps = usual_steps(mdp, &numbers);
        let width = columns.unwrap_or_else(|| steps.iter().map(|step| step.unsigned_abs()).max().unwrap_or(0)).max(1);
        let directions: Vec<_> = steps
            .iter()
            .map(|step| [-1, 1, -(width as isize), width as isize].iter().position(|way| way == step))
            .collect();
        let is_near =
            |from: usize, to: usize| (from / width).abs_diff(to / width) + (from % width).abs_diff(to % width) <= 1;
        let is_local = |&(state, pair): &(usize, usize)| {
            mdp.moves().row(pair).iter().all(|(next, _)| is_near(numbers[state], numbers[next]) || mdp.is_idle(next))
        };
        let has_four_ways = (0..4).all(|way| directions.contains(&Some(way)));
        if columns.is_none() && !(has_four_ways && 4 * mdp.all_pairs().filter(is_local).count() >= 3 * mdp.pair_count())
        {
            return Ok(None);
        }

        let last = (0..numbers.len()).max_by_key(|&state| numbers[state]).unwrap_or(0);
        let absorbing = Some(last).filter(|&last| last > 0 && numbers[last] % width == 0 && mdp.is_idle(last));
        let cells: Vec<_> =
            (0..numbers.len()).map(|state| (absorbing != Some(state)).then_some(numbers[state])).collect();
        let rows = (numbers[last] + usize::from(absorbing.is_none())).div_ceil(width);
        let mut is_entered = vec![false; numbers.len()];
        for (state, pair) in mdp.all_pairs() {
            mdp.branches(pair)
                .filter_map(|branch| branch.next.state())
                .for_each(|next| is_entered[next as usize] |= next as usize != state);
        }
        let mut layout = Self { shape: (rows, width), cells, directions, walls: Vec::new(), exits: Vec::new() };
        layout.walls = layout.by_cell(false, |state| mdp.is_idle(state) && !is_entered[state]);
        let ends = |state: usize| {
            mdp.successors(state).iter().all(|&next| Some(next as usize) == absorbing) || mdp.is_idle(state)
        };
        layout.exits = (0..numbers.len())
            .filter(|&state| is_entered[state] && ends(state) && !dataset.is_dead_end(state))
            .filter_map(|state| layout.cell(state))
            .collect();
        Ok(Some(layout))
    }

    pub(super) fn cell(&self, state: usize) -> Option<usize> {
        self.cells[state]
    }

    /// Something of each cell's state; `blank` for a cell that has none.
    pub(super) fn by_cell<T: Clone>(&self, blank: T, of: impl Fn(usize) -> T) -> Vec<T> {
        let mut all = vec![blank; self.shape.0 * self.shape.1];
        self.cells.iter().enumerate().for_each(|(state, cell)| cell.iter().for_each(|&cell| all[cell] = of(state)));
        all
    }

    pub(super) fn arrows(&self, policy: &Policy) -> Vec<[f64; 4]> {
        let mut arrows = self.by_cell([0.0; 4], |state| {
            let mut shares = [0.0; 4];
            policy
                .choices(state)
                .iter()
                .for_each(|(action, share)| self.directions[action].iter().for_each(|&way| shares[way] += share));
            shares
        });
        self.exits.iter().for_each(|&cell| arrows[cell] = [0.0; 4]);
        arrows
    }
}
