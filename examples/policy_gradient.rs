//! Climbs the exact gradient of the return with a softmax policy, in a grid with four exits of different worth.

use mdp_analytic::{Auto, Options, gradients};
use mdp_control::{ControlOptions, solve};
use mdp_core::{Discount, Policy};
use mdp_sim::{Domain, domains};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Domain { mdp, initial } = domains::four_minima(5, 0.5).success(0.8).domain()?;
    let discount = Discount::new(0.95)?;
    let mut logits = vec![0.0_f64; mdp.pair_count()];
    for step in 0..=1000 {
        let policy = Policy::proportional(&mdp, |pair| logits[pair].exp());
        let found = gradients(&mdp, &policy, discount, &initial, &Auto, &Options::default())?;
        if step % 200 == 0 {
            println!("step {step:>4}: return {:.4}", found.expected_return);
        }
        // The chain rule through the softmax.
        let (probabilities, slopes) = (policy.pair_probabilities(&mdp)?, &found.policy.values);
        for state in 0..mdp.state_count() {
            let mean: f64 = mdp.pairs(state).map(|pair| probabilities[pair] * slopes[pair]).sum();
            mdp.pairs(state).for_each(|pair| logits[pair] += 2.0 * probabilities[pair] * (slopes[pair] - mean));
        }
    }
    println!(
        "optimum:   return {:.4}",
        solve(&mdp, discount, &ControlOptions::default())?.values.expected_return(&initial)?.0
    );
    Ok(())
}
