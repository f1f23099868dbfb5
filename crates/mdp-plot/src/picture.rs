use std::io;

use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{Font, FontData, FontKey, FontResolver, Options, Resolvers, Tree},
};

/// A finished picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture(pub(crate) String);

impl Picture {
    /// The picture as SVG.
    pub fn svg(&self) -> &str {
        &self.0
    }

    /// The picture as PNG, at two pixels to a point, in a built-in font that lacks East Asian scripts.
    ///
    /// # Errors
    /// If it cannot be rendered.
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let resolvers = Resolvers { font: &BuiltInFont, ..Resolvers::default() };
        let tree = Tree::from_str(&self.0, &Options::default(), &resolvers).map_err(io::Error::other)?;
        let size = tree.size().to_int_size();
        let mut pixels = Pixmap::new(2 * size.width(), 2 * size.height())
            .ok_or_else(|| io::Error::other("the picture is too large"))?;
        resvg::render(&tree, Transform::from_scale(2.0, 2.0), &mut pixels.as_mut());
        pixels.encode_png().map_err(io::Error::other)
    }
}

/// One face for all text, so that a picture is the same on every machine.
struct BuiltInFont;

impl FontResolver for BuiltInFont {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(dejavu::sans::regular(), 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The renderer leaves out, with no error, any text for which it has no font.
    #[test]
    fn a_png_shows_its_text() {
        let png = |text| {
            let svg = format!(
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"><text y="15">{text}</text></svg>"#
            );
            Picture(svg).png().unwrap()
        };
        assert_ne!(png("γ"), png(""));
        assert_ne!(png("γ"), png("π"));
    }
}
