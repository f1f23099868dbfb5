//! The domains against the numbers that their sources print, and simulation against the models.

use mdp_analytic::{Auto, Options, policy_values};
use mdp_core::{Discount, Mdp, Policy};
use mdp_sampled::SampledMdp;
use mdp_sim::{Environment, Grid, SimError, Simulation, domains};
use rstest::rstest;

fn values(mdp: &Mdp, policy: &Policy, discount: f64) -> Vec<f64> {
    policy_values(mdp, policy, Discount::new(discount).unwrap(), &Auto, &Options::default()).unwrap().values
}

#[rstest]
#[case::figure_3_2(domains::sutton_barto_3_5().unwrap().mdp, 0.9, &[3.3, 8.8, 4.4, 5.3, 1.5, 1.5, 3.0, 2.3, 1.9, 0.5])]
#[case::figure_4_1(domains::sutton_barto_4_1(4).build().unwrap(), 1.0, &[0.0, -14.0, -20.0, -22.0, -14.0, -18.0, -20.0, -20.0])]
#[case::imani(domains::imani().unwrap().mdp, 1.0, &[0.75, 1.0, 0.5, 0.0])]
#[case::chain(domains::chain(5, 1.0).unwrap().mdp, 1.0, &[0.0, -0.5, 0.0, 0.5, 0.0])]
fn the_uniform_policy_has_the_printed_values(#[case] mdp: Mdp, #[case] discount: f64, #[case] printed: &[f64]) {
    let found = values(&mdp, &Policy::uniform(&mdp), discount);
    assert!(found.iter().zip(printed).all(|(found, printed)| (found - printed).abs() <= 0.05), "{found:?}");
}

#[test]
fn the_small_examples_make_their_points() {
    let first = |mdp: &Mdp, action, discount| {
        values(mdp, &Policy::deterministic(vec![Some(action); mdp.state_count()]), discount)[0]
    };
    assert!((first(&domains::cake_world(0.1, 0.9).unwrap().mdp, 0, 0.9) + 0.1 / 0.55).abs() < 1e-9);
    let circles = domains::two_circles().unwrap().mdp;
    assert!(first(&circles, 1, 0.6) > first(&circles, 0, 0.6) && first(&circles, 1, 0.9) < first(&circles, 0, 0.9));
    let two_state = values(&domains::two_state().unwrap().mdp, &Policy::deterministic([Some(0)]), 0.95);
    assert!((two_state[0] + 60.0 / 7.0).abs() < 1e-7);
}

#[test]
fn a_slip_keeps_to_the_grid_and_stops_at_walls() {
    let mdp = Grid::from_map("\r\ns#\r\n g\r\n").unwrap().success(0.7).build().unwrap();
    // Going left from the corner stays put; of the two slips, the one to the right meets the wall.
    assert_eq!(
        mdp.moves().row(0).iter().map(|(next, p)| (next, (p * 100.0).round())).collect::<Vec<_>>(),
        [(0, 85.0), (2, 15.0)]
    );
    assert_eq!(Grid::from_map("\ns\n x"), Err(SimError::Map { line: 3, column: 2, character: 'x' }));
    let rooms = domains::four_rooms(5).build().unwrap();
    assert_eq!((0..169).filter(|&state| !rooms.is_idle(state)).count(), 104);
}

#[rstest]
fn the_estimate_returns_to_the_model(
    #[values(
        domains::garnet(8, 2, 3, 1),
        domains::invasive_species(8),
        domains::machine_replacement(8),
        domains::queue(5)
    )]
    mdp: Result<Mdp, SimError>,
) {
    let mdp = mdp.unwrap();
    let simulation = Simulation::new(&mdp, &Policy::uniform(&mdp), None).unwrap();
    let errors = [200, 80_000].map(|episodes| {
        let mut sampled = SampledMdp::new();
        sampled.add_samples(&simulation.run(0..episodes, 4, 1)).unwrap();
        let (found, truth) = (sampled.mdp().unwrap().to_dense(), mdp.to_dense());
        found
            .probabilities
            .iter()
            .zip(&*truth.probabilities)
            .fold(0.0_f64, |error, (found, truth)| error.max((found - truth).abs()))
    });
    assert!(errors[1] < 0.015 && errors[1] < errors[0] / 5.0, "{errors:?}");
}

#[test]
fn a_log_is_the_same_on_any_number_of_threads() {
    let mdp = domains::chain(9, 0.9).unwrap().mdp;
    let simulation = Simulation::new(&mdp, &Policy::uniform(&mdp), None).unwrap();
    let on = |threads, seed| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| simulation.run(0..3_000, 10, seed))
    };
    assert_eq!(on(1, 5), on(7, 5));
    assert_ne!(on(1, 5), on(1, 6));
    assert_eq!(
        on(1, 5).samples().iter().filter(|sample| sample.truncated || sample.next.is_terminated()).count(),
        3_000
    );
}

#[test]
fn an_environment_refuses_a_bad_action_and_a_finished_episode() {
    let mut environment = Environment::new(domains::chain(5, 1.0).unwrap().mdp, None, 0).unwrap();
    environment.set_state(3).unwrap();
    assert!(environment.step(2).is_err() && environment.step(1).unwrap().terminated);
    assert_eq!(environment.step(1), Err(SimError::EpisodeOver));
}
