//! Each verb of the toolkit, once: from a [`Dataset`] and options to a [`Report`].
//!
//! Defaults, checks and the matching of labels live here, so the command and the Python package only translate.
//!
//! ```
//! use mdp_toolkit::{Criterion, Evaluate, Input, Settings, load};
//!
//! let settings = Settings::default();
//! let dataset = load(&[Input::text("log", "state,next_state,reward\na,a,1\n")], &settings.read)?;
//! let report = Evaluate::new(Criterion::discounted(0.5)?).run(&dataset, &settings)?;
//! assert_eq!(report.table.column("value").unwrap().text(0), "2");
//! # Ok::<(), mdp_toolkit::Error>(())
//! ```

mod dead_ends;
mod describe;
mod error;
mod estimate;
mod evaluate;
mod generate;
mod improve;
mod inference;
mod inspect;
mod layout;
#[cfg(feature = "plot")]
mod plot;
mod policy;
mod preconditions;
mod report;
mod robust;
mod settings;
mod simulate;
mod solve;
mod spectrum;
mod values;
mod visits;
pub mod words;

pub use describe::describe;
pub use error::Error;
pub use estimate::estimate_intervals;
pub use evaluate::Evaluate;
pub use generate::{DOMAINS, Generate};
pub use improve::Improve;
pub use inspect::{MAX_INSPECTED_ROWS, inspect, inspect_variance};
pub use mdp_analytic::Tolerance;
pub use mdp_control::Method;
pub use mdp_core::{Discount, Monitor, Progress};
pub use mdp_io::{self as io, Dataset, Input, ReadOptions, load};
pub use mdp_offline::Estimator;
#[cfg(feature = "plot")]
pub use plot::{Picture, Plot, PlotKind, save_picture};
pub use policy::{PolicyChoice, PolicySource};
pub use report::{Report, rounded};
pub use robust::{Robust, RobustSet};
pub use settings::{BackendChoice, Criterion, InitialSource, Settings};
pub use simulate::Simulate;
pub use solve::{Solve, WarmStart};
pub use spectrum::{eigenpairs, successor_features};
pub use visits::{Occupancy, SuccessorQuery, Visits, gradients};
