use crate::{
    Picture,
    canvas::{Anchor, Canvas, FAINT, INK, LETTER, MARGIN, TOP, shortened},
    scale::{range, ticks},
};

const WIDTH: f64 = 460.0;
const DOT: &str = "#0072b2";
const BAR: &str = "#8fcbee";
/// Of more states, an even sample in order of value is drawn.
const MOST_ROWS: usize = 1000;

/// States in order of value, each with its interval. Values that are not finite are counted and not drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct ValuePlot {
    /// The heading.
    pub title: String,
    /// The label of each state.
    pub labels: Vec<String>,
    /// The value of each.
    pub values: Vec<f64>,
    /// What the legend calls the intervals, and the ends of each.
    pub intervals: Option<(String, Vec<[f64; 2]>)>,
}

impl ValuePlot {
    /// Draws it.
    pub fn draw(&self) -> Picture {
        let mut order: Vec<usize> = (0..self.values.len()).filter(|&state| self.values[state].is_finite()).collect();
        let left_out = self.values.len() - order.len();
        order.sort_by(|&left, &right| self.values[right].total_cmp(&self.values[left]));
        let order: Vec<usize> = order.iter().copied().step_by(order.len().div_ceil(MOST_ROWS).max(1)).collect();
        let height = (22.0 * order.len() as f64).clamp(60.0, 520.0);
        let pitch = height / order.len().max(1) as f64;
        let left = MARGIN
            + 12.0
            + LETTER * order.iter().map(|&state| self.labels[state].chars().count().min(24)).max().unwrap_or(0) as f64;
        let mut canvas = Canvas::new((left + WIDTH + 3.0 * MARGIN, TOP + height + 64.0), &self.title);

        let interval =
            |state: usize| self.intervals.as_ref().map_or([self.values[state]; 2], |intervals| intervals.1[state]);
        // A few very wide intervals run off the edge, and do not squeeze the rest.
        let (least, greatest) = range(order.iter().map(|&state| self.values[state]));
        let (low, high) = range(order.iter().flat_map(|&state| interval(state)));
        let reach = if order.len() > 2 { (greatest - least) / 2.0 } else { f64::INFINITY };
        let (low, high) = (low.max(least - reach), high.min(greatest + reach));
        let x = |value: f64| {
            left + 6.0 + (WIDTH - 6.0) * ((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)).clamp(0.0, 1.0)
        };
        for (tick, text) in ticks((low, high)) {
            canvas.line((x(tick), TOP), (x(tick), TOP + height), FAINT, 1.0);
            canvas.text((x(tick), TOP + height + 12.0), Anchor::Middle, &text);
        }
        let rows = || order.iter().enumerate().map(|(row, &state)| (TOP + (row as f64 + 0.5) * pitch, state));
        for (y, state) in rows().filter(|_| self.intervals.is_some()) {
            canvas.line((x(interval(state)[0]), y), (x(interval(state)[1]), y), BAR, (0.3 * pitch).clamp(0.6, 6.0));
        }
        rows()
            .for_each(|(y, state)| canvas.circle((x(self.values[state]), y), (0.15 * pitch).clamp(0.3, 3.5), DOT, DOT));
        rows()
            .step_by((15.0 / pitch).ceil() as usize)
            .for_each(|(y, state)| canvas.text((left - 6.0, y), Anchor::End, &shortened(&self.labels[state], 24)));

        let y = TOP + height + 42.0;
        canvas.circle((left + 6.0, y), 3.5, DOT, DOT);
        canvas.text((left + 16.0, y), Anchor::Start, "value");
        if let Some((name, _)) = &self.intervals {
            canvas.line((left + 76.0, y), (left + 96.0, y), BAR, 6.0);
            canvas.text((left + 106.0, y), Anchor::Start, name);
        }
        if left_out > 0 {
            canvas.turned_text((left + WIDTH, y), 0.0, Anchor::End, INK, &format!("{left_out} infinite or unknown"));
        }
        canvas.finish()
    }
}
