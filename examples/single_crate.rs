//! Estimates a model with `mdp-sampled` and nothing else.

use mdp_sampled::{DiscreteSamples, Sample, SampleError, SampledMdp};

const STATES: [&str; 2] = ["working", "broken"];

fn main() -> Result<(), SampleError> {
    // A machine earns 10 on a day that it works, and breaks on one day in four; a repair costs 25.
    let mut log = DiscreteSamples::new();
    log.add(Sample::new(0, 0, 0, 10.0).weighted(3.0));
    log.add(Sample::new(0, 0, 1, 10.0));
    log.add(Sample::new(1, 1, 0, -25.0));

    let mut sampled = SampledMdp::new();
    sampled.add_samples(&log)?;
    let mdp = sampled.mdp()?;
    for (state, pair) in mdp.all_pairs() {
        for (next, probability) in mdp.moves().row(pair).iter() {
            println!(
                "{}, action {} → {} with probability {probability}",
                STATES[state],
                mdp.actions()[pair],
                STATES[next]
            );
        }
    }
    Ok(())
}
