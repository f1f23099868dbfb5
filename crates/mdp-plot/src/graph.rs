use std::f64::consts::{FRAC_PI_2, TAU};

use crate::{
    Field, Picture,
    canvas::{Anchor, Canvas, LETTER, MARGIN, Point, TOP, shortened},
    scale::{LEGEND_WIDTH, Scale},
};

const NODE: f64 = 13.0;
const EDGE: &str = "#666666";

/// A small chain, with its states on a circle.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphPlot {
    /// The heading.
    pub title: String,
    /// The label of each state.
    pub labels: Vec<String>,
    /// A number for each.
    pub field: Field,
    /// The moves, as from, to and probability.
    pub edges: Vec<(usize, usize, f64)>,
}

fn stroke(probability: f64) -> f64 {
    0.4 + 3.6 * probability
}

fn towards(from: Point, to: Point, length: f64) -> Point {
    let distance = (to.0 - from.0).hypot(to.1 - from.1);
    (from.0 + (to.0 - from.0) * length / distance, from.1 + (to.1 - from.1) * length / distance)
}

impl GraphPlot {
    /// The most states that stay legible.
    pub const MOST_STATES: usize = 40;

    /// Draws it.
    pub fn draw(&self) -> Picture {
        let count = self.labels.len();
        let radius = (8.0 * count as f64).clamp(150.0, 300.0);
        let reach = radius + 52.0;
        let room =
            reach + LETTER * self.labels.iter().map(|label| label.chars().count().min(18)).max().unwrap_or(0) as f64;
        let height = 2.0 * reach + 20.0;
        let mut canvas = Canvas::new((2.0 * (MARGIN + room) + LEGEND_WIDTH, TOP + height + 44.0), &self.title);
        let at = |state: usize, turn: f64, radius: f64| {
            let angle = TAU * state as f64 / count as f64 - FRAC_PI_2 + turn;
            (MARGIN + room + radius * angle.cos(), TOP + height / 2.0 + radius * angle.sin())
        };
        for &(from, to, probability) in &self.edges {
            let (start, end) = (at(from, 0.0, radius), at(to, 0.0, radius));
            // Curves bend to one side, so that opposite moves stay apart; a loop points outwards.
            let bend =
                ((start.0 + end.0) / 2.0 + (end.1 - start.1) / 8.0, (start.1 + end.1) / 2.0 - (end.0 - start.0) / 8.0);
            let [first, second] = if from == to {
                [-1.0, 1.0].map(|side| at(from, side * 22.0 / radius, radius + 46.0))
            } else {
                [bend; 2]
            };
            let (tail, tip) = (towards(start, first, NODE), towards(end, second, NODE + 3.0));
            let [tail_text, first_text, second_text, tip_text] =
                [tail, first, second, tip].map(|(x, y)| format!("{x:.1} {y:.1}"));
            let controls = if from == to { format!("C{first_text} {second_text}") } else { format!("Q{first_text}") };
            canvas.path(format_args!("M{tail_text}{controls} {tip_text}"), EDGE, stroke(probability));
            canvas.arrowhead(second, tip, 6.0 + 4.0 * probability, EDGE, stroke(probability));
        }
        let scale = Scale::new(&self.field);
        for (state, label) in self.labels.iter().enumerate() {
            canvas.circle(at(state, 0.0, radius), NODE, &scale.colour(self.field.values[state]), EDGE);
            let has_loop = self.edges.iter().any(|edge| (edge.0, edge.1) == (state, state));
            let place = at(state, 0.0, if has_loop { reach } else { radius + NODE + 12.0 });
            let side = place.0 - MARGIN - room;
            canvas.text(
                place,
                if side.abs() < 20.0 {
                    Anchor::Middle
                } else if side > 0.0 {
                    Anchor::Start
                } else {
                    Anchor::End
                },
                &shortened(label, 18),
            );
        }
        scale.draw_legend(&mut canvas, (2.0 * (MARGIN + room), TOP), height);
        let y = TOP + height + 21.0;
        canvas.text((MARGIN, y), Anchor::Start, "probability");
        for (x, probability) in [(100.0, 0.1), (170.0, 0.5), (240.0, 1.0)] {
            canvas.line((x, y), (x + 24.0, y), EDGE, stroke(probability));
            canvas.text((x + 32.0, y), Anchor::Start, &probability.to_string());
        }
        canvas.finish()
    }
}
