//! The few SVG elements that the pictures are made of.

use std::fmt::{Arguments, Write};

use crate::Picture;

pub(crate) type Point = (f64, f64);

pub(crate) const INK: &str = "#222222";
pub(crate) const FAINT: &str = "#dddddd";
/// The room above a plot, for its title.
pub(crate) const TOP: f64 = 44.0;
pub(crate) const MARGIN: f64 = 16.0;
/// The width of an average character.
pub(crate) const LETTER: f64 = 7.2;

#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

pub(crate) struct Canvas(String);

/// A label cut to at most `length` characters.
pub(crate) fn shortened(label: &str, length: usize) -> String {
    if label.chars().count() <= length {
        label.to_owned()
    } else {
        label.chars().take(length - 1).chain(['…']).collect()
    }
}

fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // XML has no way to hold these.
        _ if character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}') => {
            character.escape_unicode().to_string()
        }
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

impl Canvas {
    pub(crate) fn new((width, height): Point, title: &str) -> Self {
        let title = shortened(title, 90);
        let width = width.max(2.0 * MARGIN + 8.2 * title.chars().count() as f64);
        let mut canvas = Self(String::new());
        canvas.add(format_args!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="DejaVu Sans, Verdana, sans-serif" font-size="12">"#
        ));
        canvas
            .add(format_args!(r#"<title>{0}</title><rect width="100%" height="100%" fill="white"/>"#, escaped(&title)));
        canvas.add(format_args!(r#"<text x="{MARGIN}" y="26" font-size="15" fill="{INK}">{}</text>"#, escaped(&title)));
        canvas
    }

    pub(crate) fn add(&mut self, element: Arguments) {
        writeln!(self.0, "{element}").expect("a string takes any text");
    }

    pub(crate) fn rectangle(&mut self, (x, y): Point, (width, height): Point, fill: &str) {
        self.add(format_args!(r#"<rect x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}" fill="{fill}" shape-rendering="crispEdges"/>"#));
    }

    pub(crate) fn circle(&mut self, (x, y): Point, radius: f64, fill: &str, stroke: &str) {
        self.add(format_args!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}" stroke="{stroke}" stroke-width="1.5"/>"#
        ));
    }

    /// A stroke along SVG path data.
    pub(crate) fn path(&mut self, data: Arguments, stroke: &str, width: f64) {
        self.add(format_args!(r#"<path d="{data}" fill="none" stroke="{stroke}" stroke-width="{width:.2}" stroke-linecap="round" stroke-linejoin="round"/>"#));
    }

    pub(crate) fn line(&mut self, from: Point, to: Point, stroke: &str, width: f64) {
        self.path(format_args!("M{:.1} {:.1}L{:.1} {:.1}", from.0, from.1, to.0, to.1), stroke, width);
    }

    /// The head of an arrow that comes from the direction of `from`.
    pub(crate) fn arrowhead(&mut self, from: Point, tip: Point, size: f64, stroke: &str, width: f64) {
        let angle = (tip.1 - from.1).atan2(tip.0 - from.0);
        let [left, right] =
            [-0.5, 0.5].map(|turn: f64| (tip.0 - size * (angle + turn).cos(), tip.1 - size * (angle + turn).sin()));
        self.path(
            format_args!("M{:.1} {:.1}L{:.1} {:.1}L{:.1} {:.1}", left.0, left.1, tip.0, tip.1, right.0, right.1),
            stroke,
            width,
        );
    }

    /// Text whose middle height is at `y`, turned by some degrees.
    pub(crate) fn turned_text(&mut self, (x, y): Point, degrees: f64, anchor: Anchor, fill: &str, text: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        self.add(format_args!(
            r#"<text transform="translate({x:.1} {y:.1}) rotate({degrees})" y="4" text-anchor="{anchor}" fill="{fill}">{}</text>"#,
            escaped(text)
        ));
    }

    pub(crate) fn text(&mut self, at: Point, anchor: Anchor, text: &str) {
        self.turned_text(at, 0.0, anchor, INK, text);
    }

    pub(crate) fn finish(self) -> Picture {
        Picture(self.0 + "</svg>\n")
    }
}
