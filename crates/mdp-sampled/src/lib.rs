//! From logged transitions to a model.
//!
//! From samples (s, a, s′, r, w): z(s,a) = Σw, P(s,a,s′) = Σw / z(s,a) and r(s,a,s′) = Σwr / Σw. A pair with z = 0 is an
//! invalid action. [`SampledMdp`] keeps only these sums, so batches, shards and any order give the same model up to
//! rounding, and memory follows the distinct transitions.
//!
//! ```
//! use mdp_sampled::{DiscreteSamples, Sample, SampledMdp};
//!
//! let mut log = DiscreteSamples::new();
//! log.add_initial(0);
//! log.add(Sample::new(0, 0, 1, 4.0).weighted(3.0));
//! log.add(Sample::new(0, 0, 0, 0.0));
//!
//! let mut sampled = SampledMdp::new();
//! sampled.add_samples(&log)?;
//! assert_eq!(sampled.mdp()?.moves().row(0).values, [0.25, 0.75]);
//! assert_eq!(sampled.state_action_weights(), [[4.0], [0.0]]);
//! assert_eq!(sampled.initial(), Some(vec![1.0, 0.0]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod catalog;
mod dealt;
mod error;
mod estimate;
mod numbered;
mod sampled;
mod samples;
mod shard;
mod sort;
mod tally;

pub use batch::{Batch, Batcher};
pub use error::SampleError;
pub use estimate::{Estimate, Renumbering, dead_ends};
pub use mdp_core::{Mdp, Next, Sample};
pub use sampled::SampledMdp;
pub use samples::{DiscreteSamples, Position};
