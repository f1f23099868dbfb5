use std::collections::{BTreeMap, BTreeSet};

use mdp_core::Mdp;

use crate::{Domain, SimError, domains::tabulate};

/// A row and a column, counted from the top left.
pub type Cell = (usize, usize);

/// A rectangular gridworld.
///
/// The state of a cell is row · columns + column. Actions 0 to 3 go left, right, up and down. A move that slips goes
/// in one of the other directions that stay on the grid; a move off the grid or into a wall stays put. A cell's reward
/// is paid on leaving it. If any cell is terminal, one absorbing state follows the cells, and terminal cells lead there.
///
/// ```
/// let grid = mdp_sim::Grid::new(2, 3).success(0.8).wall((0, 1)).terminal((0, 2)).reward((0, 2), 1.0);
/// assert_eq!(grid.build()?.state_count(), 7);
/// # Ok::<(), mdp_sim::SimError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    rows: usize,
    columns: usize,
    success: f64,
    step_reward: f64,
    walls: BTreeSet<Cell>,
    terminals: BTreeSet<Cell>,
    starts: BTreeSet<Cell>,
    rewards: BTreeMap<Cell, f64>,
}

impl Grid {
    /// An empty grid with sure moves and no rewards.
    pub fn new(rows: usize, columns: usize) -> Self {
        let (walls, terminals, starts, rewards) = Default::default();
        Self { rows, columns, success: 1.0, step_reward: 0.0, walls, terminals, starts, rewards }
    }

    /// Sets the probability that a move goes as chosen.
    pub fn success(self, success: f64) -> Self {
        Self { success, ..self }
    }

    /// Sets the reward of every open cell that is not terminal and has none of its own.
    pub fn step_reward(self, step_reward: f64) -> Self {
        Self { step_reward, ..self }
    }

    /// Makes a cell a wall. It keeps its number and loops on itself.
    pub fn wall(mut self, cell: Cell) -> Self {
        self.walls.insert(cell);
        self
    }

    /// Lets episodes begin in a cell. Without any, they begin in any open cell that is not terminal.
    pub fn start(mut self, cell: Cell) -> Self {
        self.starts.insert(cell);
        self
    }

    /// Makes a cell terminal.
    pub fn terminal(mut self, cell: Cell) -> Self {
        self.terminals.insert(cell);
        self
    }

    /// Sets the reward for leaving a cell.
    pub fn reward(mut self, cell: Cell, reward: f64) -> Self {
        self.rewards.insert(cell, reward);
        self
    }

    /// The state of a cell.
    pub fn state(&self, (row, column): Cell) -> usize {
        row * self.columns + column
    }

    /// The cell of a state; `None` for the absorbing state.
    pub fn cell(&self, state: usize) -> Option<Cell> {
        (state < self.rows * self.columns).then(|| (state / self.columns, state % self.columns))
    }

    pub(crate) fn neighbour(&self, (row, column): Cell, action: usize) -> Option<Cell> {
        let (down, right) = [(0, -1), (0, 1), (-1, 0), (1, 0)][action];
        let cell = (row.checked_add_signed(down)?, column.checked_add_signed(right)?);
        (cell.0 < self.rows && cell.1 < self.columns).then_some(cell)
    }

    /// The model and its initial distribution.
    ///
    /// # Errors
    /// As [`build`](Self::build), and if there is no cell to start in.
    pub fn domain(&self) -> Result<Domain, SimError> {
        let is_start = |cell: Cell| {
            if self.starts.is_empty() { !self.terminals.contains(&cell) } else { self.starts.contains(&cell) }
        };
        Domain::starting(self.build()?, |state| {
            self.cell(state).is_some_and(|cell| is_start(cell) && !self.walls.contains(&cell))
        })
    }

    /// The model.
    ///
    /// # Errors
    /// If the grid is empty or too large, a cell is off it, or a number is out of range.
    pub fn build(&self) -> Result<Mdp, SimError> {
        SimError::require((0.0..=1.0).contains(&self.success), "the chance of success", "from 0 to 1")?;
        let mut named = self.walls.iter().chain(&self.terminals).chain(&self.starts).chain(self.rewards.keys());
        if let Some(&(row, column)) = named.find(|cell| cell.0 >= self.rows || cell.1 >= self.columns) {
            return Err(SimError::OffGrid { row, column });
        }
        let absorbing = self.rows.saturating_mul(self.columns);
        let states = absorbing.saturating_add(usize::from(!self.terminals.is_empty()));
        tabulate((states, 4, 4), |state, action, transition| {
            let Some(cell) = self.cell(state).filter(|cell| !self.walls.contains(cell)) else {
                transition.add_sample(state, 1.0, 0.0);
                return;
            };
            let reward = self.rewards.get(&cell).copied();
            if self.terminals.contains(&cell) {
                transition.add_sample(absorbing, 1.0, reward.unwrap_or(0.0));
                return;
            }
            let reward = reward.unwrap_or(self.step_reward);
            let arrival =
                |aim: Option<Cell>| aim.filter(|aim| !self.walls.contains(aim)).map_or(state, |aim| self.state(aim));
            let slips = || (0..4).filter(|&other| other != action).filter_map(|other| self.neighbour(cell, other));
            let count = slips().count();
            transition.add_sample(
                arrival(self.neighbour(cell, action)),
                if count == 0 { 1.0 } else { self.success },
                reward,
            );
            for slip in slips() {
                transition.add_sample(arrival(Some(slip)), (1.0 - self.success) / count as f64, reward);
            }
        })
    }
}
