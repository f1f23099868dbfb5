//! Learns a model in batches, and watches the value of the logged policy settle.

use mdp_analytic::{Auto, Options, policy_values};
use mdp_core::{Discount, Policy};
use mdp_sampled::{DiscreteSamples, Sample, SampledMdp};

/// One day of a machine that earns 10 and breaks on every seventh, after which a repair costs 25.
fn day(number: u32) -> Sample {
    match number % 8 {
        6 => Sample::new(0, 0, 1, 10.0),
        7 => Sample::new(1, 0, 0, -25.0),
        _ => Sample::new(0, 0, 0, 10.0),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut sampled = SampledMdp::new();
    for days in [0..13, 13..100, 100..1_000, 1_000..100_000] {
        sampled.add_samples(&days.clone().map(day).collect::<DiscreteSamples>())?;
        let mdp = sampled.mdp()?;
        let found = policy_values(&mdp, &Policy::uniform(&mdp), Discount::new(0.95)?, &Auto, &Options::default())?;
        println!("after {:>6} days, a working machine is worth {:.3}", days.end, found.values[0]);
    }
    Ok(())
}
