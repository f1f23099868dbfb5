//! Robust models.

use rstest::rstest;

use crate::{control::model, scratch::input};

const BET: &str = "s,bet,lose,0.5,0 s,bet,win,0.5,12 s,keep,win,1,5";
const ENDS: &str = "lose,,1,0";

#[rstest]
#[case("--robust sa-l1 --budget 0.1", "s,bet,1,5.4")]
#[case("--robust sa-l1 --budget 0.5", "s,keep,1,5")]
#[case("--robust sa-l1 --budget 0.5 --optimistic", "s,bet,1,9")]
#[case("--robust s-l1 --budget 0.5 --minimize --optimistic", "s,bet,1,3")]
#[case("--robust sa-l1 --budget 2 --budgets budgets.csv", "s,bet,1,5.4")]
#[case("--robust sa-l1 --budget 0.5 --l1-weights weights.csv", "s,bet,1,5.4")]
fn robust_solutions(#[case] options: &str, #[case] expected: &str) {
    let scratch = model(BET)
        .with("budgets.csv", "state,action,budget\ns,bet,0.1\n")
        .with("weights.csv", "state,action,next_state,weight\ns,bet,win,9\n");
    scratch.gives(&format!("solve in.csv --discount 0.9 {options}"), &format!("{ENDS} {expected} win,,1,0"));
}

#[test]
fn natures_model_can_be_saved() {
    let scratch = model(BET);
    let expected = "lose,0 s,4 win,0";
    scratch.gives(
        "evaluate in.csv --discount 0.9 --policy uniform --robust s-l1 --budget 0.5 --save-model worst.csv",
        expected,
    );
    scratch.gives("evaluate worst.csv --discount 0.9 --policy uniform", expected);
    scratch.refuses("solve in.csv --discount 1 --robust s-l1 --budget 0.5", 2, &["discount below 1"]);
    scratch.refuses("solve in.csv --discount 0.9 --robust s-l1", 2, &["--budget"]);
}

#[test]
fn outcomes_are_averaged_or_chosen() {
    let scratch = input("state,outcome,next_state,probability,reward\na,dry,a,1,1\na,wet,a,1,5\n");
    scratch.gives("evaluate in.csv --discount 0.5", "a,6");
    scratch.gives("evaluate in.csv --horizon 2 --robust worst-outcome", "0,a,2 1,a,1");
    scratch.gives("evaluate in.csv --discount 0.5 --robust worst-outcome --minimize", "a,10");
}

#[test]
fn in_a_log_a_pair_seen_once_is_not_certain() {
    input("state,next_state,reward\na,z,10\nb,z,0\n")
        .gives("evaluate in.csv --discount 0.5 --robust sa-l1 --budget 0.2", "a,9 b,0 z,0");
}
