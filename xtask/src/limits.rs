//! How near the two main kernels come to what the hardware can do.

use std::{hint::black_box, time::Instant};

use faer::{Accum, Mat, Par};
use mdp_analytic::{Chain, Dense, Options, Successor, kernel};
use mdp_control::{ControlOptions, evaluate_horizon};
use mdp_core::{Discount, Policy};
use mdp_sim::domains;
use rayon::prelude::*;

fn best_seconds<T>(mut job: impl FnMut() -> T) -> f64 {
    let timed = |_| {
        let start = Instant::now();
        black_box(job());
        start.elapsed().as_secs_f64()
    };
    (0..5).map(timed).fold(f64::INFINITY, f64::min)
}

pub fn run() -> anyhow::Result<()> {
    const SWEEPS: usize = 10;
    let row = |kernel: &str, unit: &str, reached: f64, limit: f64| {
        println!("| {kernel} | {reached:.0} {unit} | {limit:.0} {unit} | {:.0}% |", 100.0 * reached / limit)
    };
    println!("| kernel | reached | limit | share |\n| --- | ---: | ---: | ---: |");
    let numbers = vec![1.0; 100_000_000];
    let bandwidth = 0.8
        / best_seconds(|| {
            numbers.par_chunks(1 << 16).map(|block| kernel::vectorized(|| kernel::sum(block))).sum::<f64>()
        });
    for (name, mdp) in [
        ("100,000 states", domains::garnet(100_000, 5, 20, 1)?),
        ("1,000,000 states", domains::garnet(1_000_000, 5, 20, 1)?),
    ] {
        // The uniform policy needs every row, where an optimal backup would pass over many.
        let uniform = [Policy::uniform(&mdp)];
        let seconds =
            best_seconds(|| evaluate_horizon(&mdp, &uniform, SWEEPS, Discount::ONE, &ControlOptions::default()))
                / SWEEPS as f64;
        let bytes = 12 * mdp.branch_count() + 24 * mdp.pair_count();
        row(
            &format!("Bellman sweep, Garnet, {name}; against summing an array"),
            "GB/s",
            1e-9 * bytes as f64 / seconds,
            bandwidth,
        );
    }
    let product_rate = product_rate();
    for size in [1_000, 3_000] {
        let mdp = domains::garnet(size, 1, 10, 1)?;
        let (chain, discount) = (Chain::new(&mdp, &Policy::uniform(&mdp))?, Discount::new(0.99)?);
        let inverse = best_seconds(|| Successor::new(&chain, discount, &Dense, &Options::default()).unproven_matrix());
        let operations = 2e-9 * (size as f64).powi(3);
        row(
            &format!("dense inverse, {size} states; against faer's product"),
            "Gflop/s",
            operations / inverse,
            product_rate,
        );
    }
    Ok(())
}

/// Gflop/s of faer's product at its best: each thread has matrices of its own, which stay in its cache.
fn product_rate() -> f64 {
    const SIZE: usize = 240;
    const REPEATS: usize = 40;
    let seconds = best_seconds(|| {
        rayon::broadcast(|_| {
            let (factor, mut product) = (Mat::<f64>::ones(SIZE, SIZE), Mat::<f64>::zeros(SIZE, SIZE));
            for _ in 0..REPEATS {
                faer::linalg::matmul::matmul(&mut product, Accum::Add, &factor, &factor, 1.0, Par::Seq);
            }
            product
        })
    });
    2e-9 * (SIZE.pow(3) * REPEATS * rayon::current_num_threads()) as f64 / seconds
}
