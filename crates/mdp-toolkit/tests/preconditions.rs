//! Checks that every front end relies on.

use mdp_toolkit::{
    Criterion, Discount, Error, Evaluate, Improve, Input, PolicyChoice, Settings, Solve, gradients, load,
};

#[test]
fn verbs_that_sum_rewards_reject_a_log_without_them() {
    let mut settings = Settings::default();
    settings.read.keep_rows = true;
    let dataset = load(&[Input::text("log", "episode,state,next_state\n1,x,x\n")], &settings.read).unwrap();
    let discount = Discount::new(0.5).unwrap();
    let errors = [
        Evaluate::new(Criterion::Discounted(discount)).run(&dataset, &settings).unwrap_err(),
        Solve::new(Criterion::Average).run(&dataset, &settings).unwrap_err(),
        Improve { discount, confidence: 0.95 }.run(&dataset, &settings).unwrap_err(),
        gradients(&dataset, &settings, (discount, &PolicyChoice::default())).unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(&error, Error::Model(message) if message.contains("no reward column")), "{error}");
    }
}
