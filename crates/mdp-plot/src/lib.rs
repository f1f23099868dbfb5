//! Pictures of numbers that are already computed, as SVG or PNG.
//!
//! Colours come from viridis, which keeps its order in grey and for colour-blind readers. Labels are escaped, and each
//! picture has a legend.
//!
//! ```
//! let values = mdp_plot::ValuePlot { title: "Values".into(), labels: vec!["<home>".into()], values: vec![1.0], intervals: None };
//! assert!(values.draw().svg().contains("&lt;home&gt;"));
//! ```

mod canvas;
mod graph;
mod grid;
mod heat_map;
mod picture;
mod scale;
mod values;

pub use graph::GraphPlot;
pub use grid::GridPlot;
pub use heat_map::HeatMap;
pub use picture::Picture;
pub use scale::Field;
pub use values::ValuePlot;
