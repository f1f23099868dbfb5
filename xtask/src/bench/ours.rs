//! Our side of each job, through the library.

use std::{path::Path, time::Instant};

use anyhow::{bail, ensure};
use mdp_analytic::{Auto, Chain, Dense, Options, Successor, Tolerance, kernel::largest};
use mdp_control::{Ambiguity, Budget, RobustMdp, solve, solve_average, solve_horizon};
use mdp_core::{Discount, Policy};
use mdp_io::{Column, Input, ReadOptions, Table, load, save_table};
use mdp_sim::Simulation;

use super::{
    Timing,
    workloads::{BUDGET, HORIZON, Job, STEPS, Workload},
};

/// The accuracy that both sides must reach, as a share of the largest value.
const ACCURACY: f64 = 1e-6;

/// Values, and the method that found them.
type Answer = anyhow::Result<(Vec<f64>, String)>;

fn time_verb(workload: &Workload, folder: &Path) -> anyhow::Result<Timing> {
    let mut best = Timing { name: "mdp".to_owned(), seconds: f64::INFINITY, peak_bytes: 0 };
    for _ in super::runs_from_file() {
        let start = Instant::now();
        super::verbs::run(workload, folder)?;
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}

pub fn time(workload: &Workload, folder: &Path) -> anyhow::Result<Timing> {
    if workload.job == Job::Verb {
        return time_verb(workload, folder);
    }
    let mdp = load(&[Input::Path(workload.input(folder))], &ReadOptions::default())?.mdp;
    let (discount, uniform) = (Discount::new(workload.discount)?, Policy::uniform(&mdp));
    let values = |chain: &Chain, backend, options: &Options| -> Answer {
        let mut successor = Successor::new(chain, discount, backend, options);
        Ok((successor.values()?.values, successor.method().to_owned()))
    };
    let job: Box<dyn Fn(&Options) -> Answer> = match workload.job {
        Job::Value => Box::new(|options| values(&Chain::new(&mdp, &uniform)?, &Auto, options)),
        Job::Control | Job::Total => Box::new(|options| {
            let found = solve(&mdp, discount, &options.clone().into())?;
            Ok((
                found.values.values,
                format!("{} improvements, {}", found.improvements, found.linear_method.unwrap_or_default()),
            ))
        }),
        Job::Horizon => Box::new(|options| {
            let mut plan = solve_horizon(&mdp, HORIZON, discount, &options.clone().into())?;
            Ok((plan.values.swap_remove(0).values, "backward induction".to_owned()))
        }),
        Job::Average => Box::new(|options| {
            let found = solve_average(&mdp, &options.clone().into())?;
            Ok((found.gain.values, format!("{} improvements", found.improvements)))
        }),
        Job::RobustPair | Job::RobustState => Box::new(|options| {
            let ambiguity = if workload.job == Job::RobustPair { Ambiguity::PerPair } else { Ambiguity::PerState };
            let found =
                RobustMdp::new(&mdp, ambiguity(Budget::Uniform(BUDGET))).solve(discount, &options.clone().into())?;
            Ok((found.values.values, format!("{} improvements", found.improvements)))
        }),
        Job::Simulate => Box::new(|_| {
            let (simulation, mut total) = (Simulation::new(&mdp, &uniform, None)?, 0.0);
            (0..STEPS / 100)
                .for_each(|episode| _ = simulation.episode(episode, 100, 0, |_, sample| total += sample.reward));
            Ok((vec![total], "10⁷ steps on one thread".to_owned()))
        }),
        Job::DenseValue => {
            let (arrays, policy) = (mdp.to_dense(), uniform.pair_probabilities(&mdp)?);
            Box::new(move |options| values(&Chain::from_dense(&arrays, &policy)?, &Auto, options))
        }
        Job::DenseSuccessor => {
            let transitions = Chain::new(&mdp, &uniform)?.dense_transitions();
            Box::new(move |options| {
                let chain = Chain::borrowing_dense_transitions(transitions.len().isqrt(), &transitions)?;
                Ok((Successor::new(&chain, discount, &Dense, options).unproven_matrix()?, "block inversion".to_owned()))
            })
        }
        Job::Estimate | Job::Verb => bail!("this job is not timed on a loaded model"),
    };

    let (reference, _) = job(&Options::default())?;
    let (options, started) = (Tolerance::Relative(ACCURACY).into(), Instant::now());
    let mut best = Timing { seconds: f64::INFINITY, ..Timing::default() };
    // The peers too get up to 50,000 runs. A thousand of the shortest could all fall in one busy moment.
    for _ in (0..50_000).take_while(|&run| started.elapsed().as_secs_f64() < if run < 3 { 2.0 } else { 0.25 }) {
        let start = Instant::now();
        let (found, method) = job(&options)?;
        (best.seconds, best.name) = (best.seconds.min(start.elapsed().as_secs_f64()), method);
        let error = found
            .iter()
            .zip(&reference)
            .fold(0.0_f64, |error, (found, reference)| error.max((found - reference).abs()));
        ensure!(error <= 1.01 * ACCURACY * largest(&reference), "the timed answer is off by {error}");
    }
    save_table(&Table::default().with("value", Column::Numbers(reference)), &workload.answer(folder))?;
    Ok(best)
}
