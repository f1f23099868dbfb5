//! Confidence intervals, the Markov test and `improve`.

use rstest::rstest;

use crate::{
    control::model,
    scratch::{Scratch, input},
};

/// Coin tosses with a reward of 0 or 1, given each row's episode and weight.
fn tosses(count: usize, row: impl Fn(usize) -> (usize, usize, f64)) -> Scratch {
    let rows = (0..count).map(row).map(|(episode, reward, weight)| format!("{episode},a,z,{reward},{weight}\n"));
    input(rows.fold("episode,state,next_state,reward,weight\n".to_owned(), |log, row| log + &row))
}

#[rstest]
#[case::plain(tosses(400, |toss| (toss, toss % 2, 1.0)), "relative", 400.0)]
#[case::rescaled(tosses(400, |toss| (toss, toss % 2, 1e-9)), "relative", 400.0)]
#[case::uneven(tosses(400, |toss| (toss, toss % 2, if toss < 200 { 1.0 } else { 3.0 })), "relative", 320.0)]
#[case::counts(tosses(400, |toss| (toss, toss % 2, 4.0)), "counts", 1600.0)]
#[case::whole_episodes_alike(tosses(1600, |toss| (toss / 4, toss / 4 % 2, 1.0)), "relative", 400.0)]
fn an_interval_is_as_wide_as_the_independent_samples_allow(
    #[case] log: Scratch,
    #[case] weights: &str,
    #[case] samples: f64,
) {
    let actual = log.json(&format!("evaluate in.csv --discount 1 --confidence 0.95 --weights {weights}"));
    let expected = 1.96 * 0.5 / samples.sqrt();
    assert!((actual["interval"][1].as_f64().unwrap() - 0.5 - expected).abs() < 0.02 * expected, "{actual}");
    assert!((actual["rows"][0]["upper"].as_f64().unwrap() - 0.5 - expected).abs() < 0.15 * expected, "{actual}");
    assert!(actual["error_bound"].as_f64().unwrap() < 1e-9);
}

#[test]
fn counts_are_repeats_and_one_sample_says_little() {
    let half_width = |log: Scratch, options: &str, row: usize| {
        let actual = log.json(&format!("evaluate in.csv --discount 1 --confidence 0.95{options}"));
        actual["rows"][row]["upper"].as_f64().unwrap() - actual["rows"][row]["value"].as_f64().unwrap()
    };
    let counted = half_width(input("state,next_state,reward,weight\na,z,0,200\na,z,1,200\n"), " --weights counts", 0);
    assert!((counted - 0.049).abs() < 1e-3, "{counted}");
    assert!(
        half_width(input(format!("state,next_state,reward\nb,z,1\n{}", "a,z,0\na,z,1\n".repeat(200))), "", 1) > 1.0
    );
    model("s,go,z,1,5").refuses(
        "evaluate in.csv --discount 0.9 --policy uniform --confidence 0.95",
        1,
        &["rows of a log"],
    );
}

fn shop_log(policy: &str, episodes: usize) -> Scratch {
    let scratch = input("");
    scratch.run("generate shop -o shop.npz");
    scratch.run("solve shop.npz --discount 1 -o best.csv");
    scratch.run(&format!("simulate shop.npz --policy {policy} --episodes {episodes} -o log.csv"));
    scratch
}

#[rstest]
fn improve_finds_a_true_gain_and_covers_it(#[values("", " --minimize")] direction: &str) {
    let scratch = shop_log("uniform", 20_000);
    let actual = scratch.json(&format!("improve log.csv --discount 1{direction}"));
    scratch.run(&format!("improve log.csv --discount 1{direction} -o new.csv"));
    let truth = scratch.json("evaluate shop.npz --discount 1 --policy new.csv")["return"].as_f64().unwrap();
    let best = scratch.json(&format!("solve shop.npz --discount 1{direction}"))["return"].as_f64().unwrap();
    assert!((truth - best).abs() < 0.1 * (best - actual["logged_return"].as_f64().unwrap()).abs(), "{truth} {best}");
    assert!(
        actual["interval"][0].as_f64().unwrap() < truth && truth < actual["interval"][1].as_f64().unwrap(),
        "{actual}"
    );
}

#[rstest]
#[case("best.csv", 2_000)]
#[case("uniform", 12)]
#[case("uniform", 1)]
fn improve_keeps_the_logged_policy_without_evidence(#[case] policy: &str, #[case] episodes: usize) {
    let summary = shop_log(policy, episodes).run("improve log.csv --discount 1").1;
    assert!(summary.contains("no other showed a gain"), "{summary}");
}

/// Waiting pays and, in all but one of its samples, stays; so most folds see a loop that pays for ever.
#[test]
fn a_loop_in_the_estimate_does_not_stop_improve() {
    let episode =
        |number| format!("{number},a,wait,a,1,0\n{number},a,{},z,0,1\n", if number == 0 { "wait" } else { "go" });
    let scratch = input(
        (0..100)
            .map(episode)
            .fold("episode,state,action,next_state,reward,terminated\n".to_owned(), |log, rows| log + &rows),
    );
    assert!(scratch.json("improve in.csv --discount 1")["return"].is_number());
}

fn get_interval(report: &serde_json::Value, row: usize) -> [f64; 2] {
    ["lower", "upper"].map(|end| report["rows"][row][end].as_f64().unwrap())
}

#[rstest]
fn no_event_in_100_trials_allows_a_rate_of_2_percent(
    #[values("--discount 1", "--discount 1 --q", "--horizon 1", "--horizon 2 --q")] options: &str,
) {
    let scratch = input("state,next_state,reward,count\na,end,0,100\nb,end,0,990\nb,end,1,10\n");
    let upper =
        get_interval(&scratch.json(&format!("evaluate in.csv {options} --weights counts --confidence 0.95")), 0)[1];
    assert!((0.025..0.08).contains(&upper), "{upper}");
}

#[test]
fn log_without_events_has_no_interval() {
    let scratch = tosses(100, |toss| (toss, 0, 1.0));
    let report = scratch.json("evaluate in.csv --discount 1 --confidence 0.95");
    assert!(report["interval"].is_null() && report["rows"][0]["upper"].is_null(), "{report}");
    assert_eq!(scratch.json("improve in.csv --discount 1")["policy_changed"], false);
}

#[test]
fn probabilities_and_visits_have_binomial_intervals() {
    let rows = (0..400).map(|episode| format!("{episode},a,{}\n", ["b", "c", "c", "c"][episode % 4]));
    let scratch = input(format!("episode,state,next_state\n{}", rows.collect::<String>()));
    scratch.run("estimate in.csv -o model.npz");
    // Clopper and Pearson's interval for 100 in 400 is 0.2083 to 0.2955.
    for (command, row, tolerance) in
        [("estimate in.csv", 0, 0.001), ("estimate model.npz", 0, 0.001), ("occupancy in.csv --discount 1", 1, 0.01)]
    {
        let [lower, upper] = get_interval(&scratch.json(&format!("{command} --confidence 0.95")), row);
        assert!(
            (lower - 0.2083).abs() < tolerance && (upper - 0.2955).abs() < tolerance,
            "{command}: {lower} to {upper}"
        );
    }
}

#[test]
fn order_makes_histories_the_states() {
    let scratch = input("episode,state\n1,a\n1,b\n1,a\n1,c\n2,a\n2,b\n");
    scratch.gives("estimate in.csv --order 2", "a,0,a>b,1,2,false a>b,0,b>a,1,1,false b>a,0,a>c,1,1,true");
    scratch.refuses("estimate in.csv --order 0", 2, &["--order"]);
    input("state,next_state\na,b\nc,d\na,d\nc,b\n").refuses("estimate in.csv --order 2", 1, &["episode column"]);
}

#[test]
fn order_resolves_what_the_markov_test_detects() {
    // The walk goes through the hub and on to the other side.
    let rows = (0..200).flat_map(|episode| {
        [["x", "hub", "y", "hub", "x"], ["y", "hub", "x", "hub", "y"]][episode % 2]
            .map(|state| format!("{episode},{state}\n"))
    });
    let scratch = input(format!("episode,state\n{}", rows.collect::<String>()));
    let report = scratch.json("inspect in.csv");
    assert!(report["markov_p_value"].as_f64().unwrap() < 1e-6, "{report}");
    assert!(report["notes"][0].as_str().unwrap().contains("--order 2"), "{report}");
    for option in ["--order 2", "--assume-markov"] {
        assert!(scratch.json(&format!("inspect in.csv {option}"))["markov_p_value"].is_null());
    }
}

/// Action y costs 0.2, but is preferred on good days, which earn 1 and are not logged.
fn create_confounded_log() -> Scratch {
    let rows = "y,0.8,0.75\nx,0,0.75\ny,0.8,0.75\nx,1,0.25\nx,0,0.75\ny,0.8,0.75\ny,-0.2,0.25\nx,0,0.75\n".repeat(500);
    input(format!("action,reward,propensity\n{rows}"))
        .with("y.csv", "state,action\n0,y\n")
        .with("x.csv", "state,action\n0,x\n")
}

#[test]
fn propensities_remove_a_confounder() {
    let scratch = create_confounded_log();
    let evaluate = |options| {
        scratch.json(&format!("evaluate in.csv --layout bandit --discount 1 --policy y.csv --baseline x.csv{options}"))
    };
    let report = evaluate("");
    for (key, expected) in [("return", 0.3), ("gain", -0.2), ("effective_sample_size", 1500.0)] {
        assert!((report[key].as_f64().unwrap() - expected).abs() < 1e-9, "{key}: {report}");
    }
    assert!(report["gain_interval"][1].as_f64().unwrap() < 0.0, "{report}");
    assert!((evaluate(" --estimator model")["gain"].as_f64().unwrap() - 0.3).abs() < 1e-9);
    let improve = |options| scratch.json(&format!("improve in.csv --layout bandit --discount 1{options}"));
    assert_eq!(improve("")["rows"][0]["action"], "x");
    let misled = improve(" --column propensity=");
    assert!(misled["rows"][0]["action"] == "y" && misled["notes"].to_string().contains("confounder"), "{misled}");
}

#[test]
fn propensities_stay_with_their_rows_in_a_shuffled_trajectory() {
    let rows = |episode: usize| {
        let (action, reward, propensity) = [("y", 1, 0.5), ("y", 0, 0.25), ("x", 0, 0.5)][episode % 3];
        format!("{episode},1,b,x,0,1,true\n{episode},0,a,{action},{reward},{propensity},false\n")
    };
    let scratch = input(format!(
        "episode,step,state,action,reward,propensity,terminated\n{}",
        (0..30).map(rows).collect::<String>()
    ))
    .with("y.csv", "state,action\na,y\n");
    let report = scratch.json("evaluate in.csv --discount 1 --policy y.csv --estimator doubly-robust");
    assert!((report["return"].as_f64().unwrap() - (0.5 + (1.0 - 2.0) / 3.0)).abs() < 1e-9, "{report}");
    input("action,reward,propensity\nx,1,0.5\ny,1,0\n").refuses(
        "improve in.csv --layout bandit --discount 1",
        1,
        &["line 3", "propensity"],
    );
}

#[test]
fn baseline_on_a_model_has_an_exact_gain() {
    let scratch = model("s,x,z,1,1 s,y,z,1,4").with("y.csv", "state,action\ns,y\n").with("start.csv", "state\ns\n");
    let report = scratch.json("evaluate in.csv --discount 1 --policy y.csv --baseline uniform --initial start.csv");
    assert!(report["gain"] == 1.5 && report["gain_interval"].is_null(), "{report}");
}

#[test]
fn uncertified_candidate_is_labelled() {
    let scratch = shop_log("uniform", 60);
    assert_eq!(scratch.json("improve log.csv --discount 1")["policy_changed"], false);
    assert!(scratch.run("improve log.csv --discount 1 --uncertified").1.contains("uncertified candidate"));
}

#[test]
fn inspect_ranks_the_noisiest_pair_first() {
    let rows =
        (0..400).map(|episode| format!("{episode},a,b,{}\n{episode},b,z,{}\n", episode % 2, 3 * (episode / 2 % 2)));
    let scratch = input(format!("episode,state,next_state,reward\n{}", rows.collect::<String>()));
    let output = scratch.run("inspect in.csv --discount 1").0;
    let row = output.lines().find(|row| row.starts_with("variance rank 1,400,")).unwrap();
    assert!(row.contains("89.9% of") && row.contains("\"b\""), "{output}");
}

#[test]
fn sorted_log_has_no_drift_and_an_interleaved_one_may() {
    let improve =
        |rows: String| input(format!("action,reward\n{rows}")).json("improve in.csv --layout bandit --discount 1");
    let sorted = improve(["x,0\n".repeat(900), "x,1\n".repeat(100), "y,1\n".repeat(200), "y,0\n".repeat(800)].concat());
    assert!(sorted["policy_changed"] == true && sorted["markov_p_value"].is_null(), "{sorted}");
    let drifting = improve("x,0.5\ny,1\n".repeat(700) + &"x,0.5\ny,0\n".repeat(300));
    assert!(drifting["policy_changed"] == false && drifting["markov_p_value"].as_f64() < Some(0.01), "{drifting}");
}
