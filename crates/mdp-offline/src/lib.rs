//! What a log supports: confidence intervals for a policy's value, and a better policy that the data bears out.
//!
//! Both rest on one fact. To first order, the estimated value is off by Φ times each state's mean temporal-difference
//! error r + γV(s′) − Q(s, a). So the samples' errors, weighted by visits, give its variance. That assumes
//! the Markov property, which is tested first; where it fails, a doubly robust estimate takes over.
//!
//! [`Evidence`] has the two common calls, and [`Analysis`] has all options.
//!
//! ```
//! use mdp_core::{Discount, Sample};
//! use mdp_offline::{Evidence, Question};
//! use mdp_sampled::SampledMdp;
//!
//! // A hundred coin tosses with a reward of 1 or 0.
//! let samples: Vec<Sample> = (0..100).map(|toss| Sample::new(0, 0, 1, f64::from(toss % 2))).collect();
//! let mut sampled = SampledMdp::new();
//! sampled.add_samples(&samples.clone().into())?;
//! let mdp = sampled.mdp()?;
//! let intervals = Evidence::new(&mdp, &samples).intervals(None, &Question::new(Discount::ONE))?;
//! assert!((intervals.half_widths[0] - 0.1).abs() < 0.005);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod backup;
mod bootstrap;
mod candidate;
mod doubly_robust;
mod evaluation;
mod evidence;
mod folds;
mod frequencies;
mod improve;
mod influence;
mod intervals;
mod log;
mod markov;
mod model;
mod propagation;
mod uncertainty;

pub use analysis::{Analysis, AnalysisOptions, Estimator, Horizon};
pub use evidence::{Evidence, Question};
pub use folds::FOLDS;
pub use frequencies::bound_probability;
pub use improve::{Decision, Improvement};
pub use intervals::{Assessment, Detail, Intervals, Query};
pub use markov::MarkovTest;
pub use uncertainty::{Estimate, Margins};
