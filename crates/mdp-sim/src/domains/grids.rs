//! Gridworlds from the literature.

use super::tabulate;
use crate::{Domain, Grid, SimError};

/// Example 3.5 of Sutton and Barto (2018): on a 5×5 grid, any move from A or B jumps and pays 10 or 5, and a move off the
/// edge costs 1.
///
/// # Errors
/// None in practice.
pub fn sutton_barto_3_5() -> Result<Domain, SimError> {
    let grid = Grid::new(5, 5);
    let mdp = tabulate((25, 4, 1), |state, action, transition| {
        let (next, reward) = match (state, grid.neighbour((state / 5, state % 5), action)) {
            (1, _) => (21, 10.0),
            (3, _) => (13, 5.0),
            (_, Some(cell)) => (grid.state(cell), 0.0),
            (_, None) => (state, -1.0),
        };
        transition.add_sample(next, 1.0, reward);
    })?;
    Domain::starting(mdp, |_| true)
}

/// Example 4.1 of Sutton and Barto (2018), at any size (theirs is 4): each step costs 1 until one of two corners.
pub fn sutton_barto_4_1(side: usize) -> Grid {
    Grid::new(side, side).step_reward(-1.0).terminal((0, 0)).terminal((side.saturating_sub(1), side.saturating_sub(1)))
}

/// Four square rooms with a door between neighbours, after Sutton, Precup and Singh (1999). The start is at the top left
/// and the goal at the bottom right. Rooms of 5 give the usual 13×13 grid.
pub fn four_rooms(room: usize) -> Grid {
    let (middle, last) = (room + 1, 2 * room + 2);
    let is_door = |along: usize| along % middle == middle / 2;
    let mut grid = Grid::new(last + 1, last + 1);
    for along in 0..=last {
        for across in [0, middle, last].into_iter().filter(|&across| across != middle || !is_door(along)) {
            grid = grid.wall((along, across)).wall((across, along));
        }
    }
    let goal = (last.saturating_sub(2).max(middle + 1), last - 1);
    grid.start((1, 1)).terminal(goal).reward(goal, 1.0)
}

fn with_exits(side: usize, start: (usize, usize), exits: impl IntoIterator<Item = ((usize, usize), f64)>) -> Grid {
    exits
        .into_iter()
        .fold(Grid::new(side, side).start(start), |grid, (cell, reward)| grid.terminal(cell).reward(cell, reward))
}

/// Two exits equally far from the start, which pay 5 and 5·`epsilon`.
pub fn two_minima(side: usize, epsilon: f64) -> Grid {
    let last = side.saturating_sub(1);
    with_exits(side, (0, 0), [((0, last), 5.0), ((last, 0), 5.0 * epsilon)])
}

/// Exits along the diagonal that faces the start, which pay more and more, up to 5.
pub fn many_minima(side: usize) -> Grid {
    with_exits(side, (0, 0), (0..side).map(|row| ((row, side - 1 - row), 5.0 * (row + 1) as f64 / side as f64)))
}

/// A start in the middle and an exit in the middle of each edge: 5·(2 − `epsilon`) at the top, 5 at the bottom, and
/// 5·`epsilon` at the sides.
pub fn four_minima(side: usize, epsilon: f64) -> Grid {
    let (middle, last) = (side / 2, side.saturating_sub(1));
    let exits =
        [((0, middle), 2.0 - epsilon), ((middle, 0), epsilon), ((middle, last), epsilon), ((last, middle), 1.0)];
    with_exits(side, (middle, middle), exits.map(|(cell, share)| (cell, 5.0 * share)))
}
