//! Evaluates one policy on each back end. They agree within their bounds.

use mdp_analytic::{Auto, Backend, Chain, Dense, Options, Sparse, Successor};
use mdp_core::{Discount, Policy};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mdp = mdp_sim::domains::queue(500)?;
    let chain = Chain::new(&mdp, &Policy::uniform(&mdp))?;
    for backend in [&Dense as &dyn Backend, &Sparse, &Auto] {
        let mut successor = Successor::new(&chain, Discount::new(0.99)?, backend, &Options::default());
        let found = successor.values()?;
        println!("V(empty) = {:.9} ± {:.0e} by {}", found.values[0], found.error_bound, successor.method());
    }
    Ok(())
}
