use crate::{
    Field, Picture,
    canvas::{Anchor, Canvas, INK, LETTER, MARGIN, TOP, shortened},
    scale::{LEGEND_WIDTH, Scale},
};

const SIDE: f64 = 500.0;
/// Larger matrices are averaged over blocks.
const MOST_CELLS_ACROSS: usize = 200;

/// A matrix as colours.
#[derive(Clone, Debug, PartialEq)]
pub struct HeatMap {
    /// The heading.
    pub title: String,
    /// What the rows are, and the label of each.
    pub rows: (String, Vec<String>),
    /// What the columns are, and the label of each.
    pub columns: (String, Vec<String>),
    /// The entries, row by row.
    pub field: Field,
}

impl HeatMap {
    /// Draws it.
    pub fn draw(&self) -> Picture {
        let [rows, columns] = [&self.rows, &self.columns].map(|axis| axis.1.len().max(1));
        let [height, width] = [rows, columns].map(|count| (40.0 * count as f64).clamp(200.0, SIDE));
        let [left, below] = [&self.rows, &self.columns].map(|axis| {
            34.0 + LETTER * axis.1.iter().map(|label| label.chars().count().min(18)).max().unwrap_or(0) as f64
        });
        let left = left + MARGIN;
        let mut canvas =
            Canvas::new((left + width + MARGIN + LEGEND_WIDTH, TOP + height + below + MARGIN), &self.title);

        let (down, across) = (rows.div_ceil(MOST_CELLS_ACROSS), columns.div_ceil(MOST_CELLS_ACROSS));
        let field = self.field.coarsened((rows, columns), (down, across));
        let (scale, count) = (Scale::new(&field), columns.div_ceil(across));
        let size = (width / count as f64, height / rows.div_ceil(down) as f64);
        for (index, &value) in field.values.iter().enumerate() {
            canvas.rectangle(
                (left + (index % count) as f64 * size.0, TOP + (index / count) as f64 * size.1),
                size,
                &scale.colour(value),
            );
        }
        scale.draw_legend(&mut canvas, (left + width + MARGIN, TOP), height);

        let legible = |labels: &[String], length: f64| {
            let (step, count) = ((16.0 * labels.len() as f64 / length).ceil().max(1.0) as usize, labels.len() as f64);
            labels
                .iter()
                .enumerate()
                .step_by(step)
                .map(|(index, label)| ((index as f64 + 0.5) / count * length, shortened(label, 18)))
                .collect::<Vec<_>>()
        };
        legible(&self.rows.1, height)
            .iter()
            .for_each(|(y, label)| canvas.text((left - 6.0, TOP + y), Anchor::End, label));
        legible(&self.columns.1, width)
            .iter()
            .for_each(|(x, label)| canvas.turned_text((left + x, TOP + height + 6.0), -90.0, Anchor::End, INK, label));
        canvas.turned_text((MARGIN + 4.0, TOP + height / 2.0), -90.0, Anchor::Middle, INK, &self.rows.0);
        canvas.text((left + width / 2.0, TOP + height + below - 4.0), Anchor::Middle, &self.columns.0);
        canvas.finish()
    }
}
