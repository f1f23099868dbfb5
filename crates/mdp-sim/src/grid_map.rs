use crate::{Grid, SimError};

impl Grid {
    /// A grid from a text map: `#` is a wall, `s` a start, `g` a goal that ends the episode and pays 1, and a space is floor.
    ///
    /// Editors trim spaces, so short lines end in floor. Empty lines above and below the map are passed over.
    ///
    /// # Errors
    /// [`SimError::Map`] for any other character.
    /// ```
    /// let grid = mdp_sim::Grid::from_map("s #\n  g")?;
    /// assert_eq!(grid.domain()?.initial[0], 1.0);
    /// # Ok::<(), mdp_sim::SimError>(())
    /// ```
    pub fn from_map(map: &str) -> Result<Self, SimError> {
        let map = map.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']);
        let above = map.lines().take_while(|line| line.is_empty()).count();
        let lines = || map.lines().skip(above);
        let mut grid = Self::new(lines().count(), lines().map(|line| line.chars().count()).max().unwrap_or(0));
        for (row, line) in lines().enumerate() {
            for (column, character) in line.chars().enumerate() {
                grid = match character {
                    '#' => grid.wall((row, column)),
                    's' | 'S' => grid.start((row, column)),
                    'g' | 'G' => grid.terminal((row, column)).reward((row, column), 1.0),
                    ' ' => grid,
                    _ => return Err(SimError::Map { line: above + row + 1, column: column + 1, character }),
                };
            }
        }
        Ok(grid)
    }
}
