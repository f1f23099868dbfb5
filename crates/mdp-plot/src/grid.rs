use crate::{
    Field, Picture,
    canvas::{Anchor, Canvas, INK, LETTER, MARGIN, TOP},
    scale::{LEGEND_WIDTH, Scale},
};

const SIDE: f64 = 520.0;
const WALL: &str = "#8a8a8a";
/// Vermilion and white show on all of viridis, for colour-blind readers too.
const TRAIL: &str = "#d55e00";
/// Larger grids are averaged over blocks.
const MOST_CELLS_ACROSS: usize = 200;
const MOST_ARROWS_ACROSS: usize = 36;

/// A gridworld. Cells are numbered row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct GridPlot {
    /// The heading.
    pub title: String,
    /// The numbers of rows and columns.
    pub shape: (usize, usize),
    /// A number for each cell.
    pub field: Field,
    /// Whether each cell is a wall.
    pub walls: Vec<bool>,
    /// For each cell, the probabilities of going left, right, up and down; or nothing.
    pub arrows: Vec<[f64; 4]>,
    /// Cells to ring, and what the legend calls them.
    pub marked: (Vec<usize>, String),
    /// For each episode to draw, its moves from cell to cell.
    pub trails: Vec<Vec<(usize, usize)>>,
}

impl GridPlot {
    /// Draws it.
    pub fn draw(&self) -> Picture {
        let (rows, columns) = self.shape;
        let cell = (SIDE / rows.max(columns).max(1) as f64).min(72.0);
        let (width, height) = (cell * columns as f64, (cell * rows as f64).max(160.0));
        let mut canvas =
            Canvas::new(((2.0 * MARGIN + width + LEGEND_WIDTH).max(440.0), TOP + height + 44.0), &self.title);
        let center = |index: usize| {
            (MARGIN + ((index % columns) as f64 + 0.5) * cell, TOP + ((index / columns) as f64 + 0.5) * cell)
        };

        let block = rows.max(columns).div_ceil(MOST_CELLS_ACROSS).max(1);
        let coarse = |values: Vec<f64>| Field { values, ..self.field.clone() }.coarsened(self.shape, (block, block));
        let walls = coarse(self.walls.iter().map(|&wall| f64::from(wall)).collect()).values;
        let mut field = coarse(
            self.field
                .values
                .iter()
                .zip(&self.walls)
                .map(|(&value, &wall)| if wall { f64::NAN } else { value })
                .collect(),
        );
        let shown = field.values.clone();
        field.values = shown.iter().zip(&walls).filter(|cell| *cell.1 <= 0.5).map(|cell| *cell.0).collect();
        let (scale, across, side) = (Scale::new(&field), columns.div_ceil(block), cell * block as f64);
        for (index, (&value, &wall)) in shown.iter().zip(&walls).enumerate() {
            let corner = (MARGIN + (index % across) as f64 * side, TOP + (index / across) as f64 * side);
            canvas.rectangle(
                corner,
                (side, side.max(1.0)),
                &if wall > 0.5 { WALL.to_owned() } else { scale.colour(value) },
            );
        }
        scale.draw_legend(&mut canvas, (2.0 * MARGIN + width, TOP), height);

        let stride = rows.max(columns).div_ceil(MOST_ARROWS_ACROSS).max(1);
        let is_drawn = |index: usize| {
            (index / columns) % stride == (stride / 2).min(rows - 1)
                && (index % columns) % stride == (stride / 2).min(columns - 1)
        };
        for (index, shares) in self.arrows.iter().enumerate().filter(|arrow| is_drawn(arrow.0) && !self.walls[arrow.0])
        {
            let (from, reach, colour) =
                (center(index), 0.36 * cell * stride as f64, scale.contrast(self.field.values[index]));
            for (&share, (right, down)) in
                shares.iter().zip([(-1.0, 0.0), (1.0, 0.0), (0.0, -1.0), (0.0, 1.0)]).filter(|arrow| *arrow.0 > 0.02)
            {
                let along = |length: f64| (from.0 + right * length, from.1 + down * length);
                let (tail, tip) = (
                    along(if share > 0.98 { -0.7 * reach } else { 0.0 }),
                    along(reach * share.sqrt() * if share > 0.98 { 0.7 } else { 1.2 }),
                );
                canvas.line(tail, tip, colour, (reach / 9.0).clamp(0.8, 2.0));
                canvas.arrowhead(from, tip, 0.5 * reach * share.sqrt(), colour, (reach / 9.0).clamp(0.8, 2.0));
            }
        }
        for (episode, moves) in self.trails.iter().enumerate() {
            // Each episode keeps to a lane of its own.
            let lane = cell * 0.5 * ((episode as f64 + 0.5) / self.trails.len() as f64 - 0.5);
            let segment = |&(from, to): &(usize, usize)| {
                let (from, to) = (center(from), center(to));
                format!("M{:.1} {:.1}L{:.1} {:.1}", from.0 + lane, from.1 + lane, to.0 + lane, to.1 + lane)
            };
            let data: String = moves.iter().map(segment).collect();
            [("white", 2.8), (TRAIL, 1.5)]
                .into_iter()
                .for_each(|(colour, width)| canvas.path(format_args!("{data}"), colour, width));
        }
        for &index in &self.marked.0 {
            canvas.circle(center(index), (0.3 * cell).max(4.0), "none", scale.contrast(self.field.values[index]));
        }
        self.draw_key(&mut canvas, TOP + height + 21.0);
        canvas.finish()
    }

    fn draw_key(&self, canvas: &mut Canvas, y: f64) {
        let mut x = MARGIN;
        let mut entry = |is_shown: bool, name: &str, draw: &dyn Fn(&mut Canvas, f64)| {
            if is_shown {
                draw(canvas, x);
                canvas.text((x + 20.0, y), Anchor::Start, name);
                x += 40.0 + LETTER * name.len() as f64;
            }
        };
        entry(self.walls.contains(&true), "wall", &|canvas, x| canvas.rectangle((x, y - 7.0), (14.0, 14.0), WALL));
        entry(!self.marked.0.is_empty(), &self.marked.1, &|canvas, x| canvas.circle((x + 7.0, y), 6.0, "none", INK));
        entry(!self.trails.is_empty(), "episode", &|canvas, x| canvas.line((x, y), (x + 14.0, y), TRAIL, 2.0));
        entry(!self.arrows.is_empty(), "policy", &|canvas, x| {
            canvas.line((x, y), (x + 14.0, y), INK, 1.5);
            canvas.arrowhead((x, y), (x + 14.0, y), 6.0, INK, 1.5);
        });
    }
}
