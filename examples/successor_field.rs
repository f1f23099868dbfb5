//! Prints where a random walk in the four rooms spends its time: one row of the successor representation.

use mdp_analytic::{Auto, Chain, Options, Successor};
use mdp_core::{Discount, Policy};
use mdp_sim::domains;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let grid = domains::four_rooms(5);
    let mdp = grid.build()?;
    let chain = Chain::new(&mdp, &Policy::uniform(&mdp))?;
    let visits = Successor::new(&chain, Discount::new(0.98)?, &Auto, &Options::default()).row(grid.state((3, 4)))?;
    for row in 0..13 {
        let cell = |column| grid.state((row, column));
        let text = |state: usize| {
            if mdp.is_idle(state) { " ####".to_owned() } else { format!("{:5.2}", visits.values[state]) }
        };
        println!("{}", (0..13).map(cell).map(text).collect::<String>());
    }
    println!("discounted visits from row 3, column 4, each within {:.0e}", visits.error_bound);
    Ok(())
}
