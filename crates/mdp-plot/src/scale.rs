//! From numbers to colours and ticks.

use crate::canvas::{Anchor, Canvas, INK, Point};

/// The room on the right of a plot for its colour bar.
pub(crate) const LEGEND_WIDTH: f64 = 120.0;
const BLANK: &str = "#eeeeee";

/// Numbers to show as colours. NaN is left blank, and infinities take the ends of the scale.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// What the legend calls them.
    pub name: String,
    /// The numbers.
    pub values: Vec<f64>,
    /// Colour by their logarithm, and leave 0 blank.
    pub is_logarithmic: bool,
}

impl Field {
    /// The means over square blocks of a row-major matrix, leaving out NaN.
    pub(crate) fn coarsened(&self, (rows, columns): (usize, usize), (down, across): (usize, usize)) -> Self {
        let width = columns.div_ceil(across);
        let mut sums = vec![(0.0, 0.0); rows.div_ceil(down) * width];
        for (position, value) in self.values.iter().enumerate().filter(|entry| !entry.1.is_nan()) {
            let sum = &mut sums[position / columns / down * width + position % columns / across];
            *sum = (sum.0 + value, sum.1 + 1.0);
        }
        Self { values: sums.into_iter().map(|(sum, count)| sum / count).collect(), name: self.name.clone(), ..*self }
    }
}

/// The least and the greatest finite number, kept apart.
pub(crate) fn range(numbers: impl Iterator<Item = f64>) -> (f64, f64) {
    let (low, high) = numbers
        .filter(|number| number.is_finite())
        .fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
    let room = (0.1 * low.abs()).max(0.5);
    if low > high {
        (0.0, 1.0)
    } else if high - low <= 1e-8 * high.abs() {
        (low - room, high + room)
    } else {
        (low, high)
    }
}

/// Round numbers between two others, and their texts.
pub(crate) fn ticks((low, high): (f64, f64)) -> Vec<(f64, String)> {
    let rough = high / 6.0 - low / 6.0;
    let unit = 10.0_f64.powf(rough.log10().floor());
    let step =
        [1.0, 2.0, 5.0, 10.0].map(|factor| factor * unit).into_iter().find(|&step| step >= rough).unwrap_or(rough);
    let all = (0..8)
        .map(|index| ((low / step).ceil() + f64::from(index)) * step)
        .take_while(|&tick| tick <= high + 1e-9 * step);
    all.map(|tick| (tick, number_text(tick))).collect()
}

fn number_text(number: f64) -> String {
    let short: f64 = format!("{number:.9e}").parse().unwrap_or(number);
    if short == 0.0 || (1e-4..1e6).contains(&short.abs()) { (short + 0.0).to_string() } else { format!("{short:e}") }
}

pub(crate) struct Scale<'a> {
    field: &'a Field,
    range: (f64, f64),
}

impl<'a> Scale<'a> {
    pub(crate) fn new(field: &'a Field) -> Self {
        let mut scale = Self { field, range: (0.0, 1.0) };
        scale.range = range(field.values.iter().map(|&value| scale.level(value)));
        if field.is_logarithmic {
            scale.range.0 = scale.range.0.max(scale.range.1 - 6.0);
        }
        scale
    }

    fn level(&self, value: f64) -> f64 {
        if !self.field.is_logarithmic {
            value
        } else if value > 0.0 {
            value.log10()
        } else {
            f64::NAN
        }
    }

    fn share(&self, level: f64) -> f64 {
        ((level / 2.0 - self.range.0 / 2.0) / (self.range.1 / 2.0 - self.range.0 / 2.0)).clamp(0.0, 1.0)
    }

    pub(crate) fn colour(&self, value: f64) -> String {
        Some(self.share(self.level(value))).filter(|share| !share.is_nan()).map_or_else(|| BLANK.to_owned(), viridis)
    }

    /// A colour that shows on that of `value`.
    pub(crate) fn contrast(&self, value: f64) -> &'static str {
        if self.share(self.level(value)) < 0.55 { "white" } else { INK }
    }

    pub(crate) fn draw_legend(&self, canvas: &mut Canvas, (x, y): Point, height: f64) {
        const BANDS: u8 = 48;
        let band = height / f64::from(BANDS);
        for index in (0..BANDS).map(f64::from) {
            canvas.rectangle(
                (x, y + index * band),
                (14.0, band + 0.3),
                &viridis(1.0 - (index + 0.5) / f64::from(BANDS)),
            );
        }
        let mut marks = ticks(self.range);
        if self.field.is_logarithmic {
            let factors = if self.range.1 - self.range.0 > 2.5 { &[1.0][..] } else { &[1.0, 2.0, 5.0] };
            let powers = (self.range.0.floor() as i32..=self.range.1.ceil() as i32)
                .flat_map(|power| factors.iter().map(move |factor| factor * 10.0_f64.powi(power)));
            marks = powers
                .map(|value| (value.log10(), number_text(value)))
                .filter(|mark| (self.range.0..=self.range.1).contains(&mark.0))
                .collect();
            if marks.len() < 2 {
                marks = ticks((10.0_f64.powf(self.range.0), 10.0_f64.powf(self.range.1)))
                    .into_iter()
                    .map(|mark| (mark.0.log10(), mark.1))
                    .collect();
            }
        }
        for (level, text) in marks {
            let y = y + height * (1.0 - self.share(level));
            canvas.line((x + 14.0, y), (x + 18.0, y), INK, 1.0);
            canvas.text((x + 22.0, y), Anchor::Start, &text);
        }
        canvas.turned_text((x + LEGEND_WIDTH - 32.0, y + height / 2.0), -90.0, Anchor::Middle, INK, &self.field.name);
        if self.field.values.iter().any(|&value| self.level(value).is_nan()) {
            canvas.rectangle((x, y + height + 14.0), (14.0, 14.0), BLANK);
            canvas.text((x + 22.0, y + height + 21.0), Anchor::Start, "none");
        }
    }
}

fn viridis(share: f64) -> String {
    format!("#{:x}", colorous::VIRIDIS.eval_continuous(share))
}
