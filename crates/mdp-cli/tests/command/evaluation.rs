//! `estimate`, `evaluate`, `successor`, `occupancy` and `inspect`.

use rstest::rstest;

use crate::scratch::input;

const CHOICE: &str = "state,action,next_state,reward\nup,rest,up,0\nup,work,up,8\nup,work,up,8\nup,work,up,8\n";
const FLIP: &str = "state,next_state,probability\na,b,1\nb,a,0.5\nb,b,0.5\nc,a,1\n";
const STOPPED: &str = "state,action,next_state,reward,terminated,truncated\na,road,home,-5,1,0\na,woods,bog,-1,0,1\n";

#[rstest]
#[case::weighted(
    "state,next_state,reward,weight\n0,1,2,1\n0,1,6,3\n0,0,1,4\n0,2,9,0\n",
    "estimate in.csv",
    "0,0,0,0.5,1,4 0,0,1,0.5,5,4"
)]
#[case::logged(CHOICE, "evaluate in.csv --discount 0.5", "up,12")]
#[case::uniform(CHOICE, "evaluate in.csv --discount 0.5 --policy uniform", "up,8")]
#[case::action_values(CHOICE, "evaluate in.csv --discount 0.5 --q", "up,rest,6 up,work,14")]
#[case::terminated("state,next_state,reward,terminated\na,a,3,0\na,a,3,1\n", "evaluate in.csv --discount 1", "a,6")]
#[case::endless(
    "state,next_state,reward\na,b,0\nb,b,-1\nc,d,2\n",
    "evaluate in.csv --discount 1",
    "a,-inf b,-inf c,2 d,0"
)]
#[case::tiny_exit(
    "state,next_state,probability,reward\na,a,1,1\na,b,1e-18,1\n",
    "evaluate in.csv --discount 1",
    "a,1e18 b,0"
)]
#[case::dead_end_given(STOPPED, "evaluate in.csv --discount 0.5 --dead-ends=-10", "a,-5.5 bog,-10 home,0")]
#[case::row(FLIP, "successor in.csv --discount 0.5 --from b --backend sparse", "b,a,0.4 b,b,1.6")]
#[case::column(FLIP, "successor in.csv --discount 0.5 --to c --backend sparse", "c,c,1")]
#[case::entry(FLIP, "successor in.csv --discount 0.5 --from a --to c", "a,c,0")]
#[case::from_starts(
    "episode,state,next_state\n1,a,b\n2,b,z\n1,b,z\n",
    "occupancy in.csv --discount 1",
    "a,0.5 b,1 z,1"
)]
#[case::long_run(FLIP, "occupancy in.csv --average", "a,0.333333333333 b,0.666666666667 c,0")]
fn answers(#[case] file: &str, #[case] arguments: &str, #[case] expected: &str) {
    input(file).gives(arguments, expected);
}

#[rstest]
fn all_of_the_successor_representation(#[values("dense", "sparse", "auto")] backend: &str) {
    let expected = "a,a,1.2 a,b,0.8 b,a,0.4 b,b,1.6 c,a,0.6 c,b,0.4 c,c,1";
    input(FLIP).gives(&format!("successor in.csv --discount 0.5 --backend {backend}"), expected);
}

#[rstest]
#[case(CHOICE, "evaluate in.csv --discount 95", 2, &["discount"])]
#[case(CHOICE, "evaluate in.csv", 2, &["--discount"])]
#[case(CHOICE, "evaluate in.csv --discount 0.9 --tolerance 1e-30", 1, &["reached", "--tolerance"])]
#[case(CHOICE, "occupancy in.csv --discount 0.9", 1, &["--initial"])]
#[case(FLIP, "successor in.csv --discount 0.9 --from q", 1, &["no state \"q\""])]
#[case(STOPPED, "evaluate in.csv --discount 0.9", 1, &["\"bog\"", "50%", "--dead-ends"])]
#[case("state,next_state,reward\ntick,tock,1\ntock,tick,-1\n", "evaluate in.csv --discount 1", 1, &["\"tick\""])]
#[case("state,action,next_state,probability,reward\na,x,a,1,0\na,y,a,1,0\n", "evaluate in.csv --discount 0.5", 2, &["\"a\"", "--policy"])]
fn refusals(#[case] file: &str, #[case] arguments: &str, #[case] status: i32, #[case] parts: &[&str]) {
    input(file).refuses(arguments, status, parts);
}

#[test]
fn a_policy_file_must_fit_or_be_restricted() {
    let scratch = input(CHOICE)
        .with("pi.csv", "state,action,probability\nup,work,0.25\nup,fly,0.75\n")
        .with("none.csv", "state,action\nz,work\n");
    scratch.refuses(
        "evaluate in.csv --discount 0.5 --policy pi.csv",
        1,
        &["\"fly\"", "\"up\"", "75%", "--restrict-policy"],
    );
    scratch.gives("evaluate in.csv --discount 0.5 --policy pi.csv --restrict-policy", "up,16");
    scratch.refuses("evaluate in.csv --discount 0.5 --policy none.csv", 1, &["no state of the policy", "\"z\""]);
}

#[test]
fn a_policy_may_omit_a_state_whose_actions_are_all_alike() {
    let scratch = input("state,action,next_state,reward\na,x,z,1\na,y,z,2\nz,x,z,0\nz,y,z,0\n")
        .with("pi.csv", "state,action\na,y\n");
    scratch.gives("evaluate in.csv --discount 1 --policy pi.csv", "a,2 z,0");
}

#[test]
fn a_dead_end_that_the_policy_avoids_is_left_blank() {
    input(STOPPED)
        .with("pi.csv", "state,action\na,road\n")
        .gives("evaluate in.csv --discount 0.9 --policy pi.csv", "a,-5 bog, home,0");
}

#[rstest]
fn an_estimate_resumes_with_its_dead_ends(#[values("m.csv", "m.parquet", "m.npz")] model: &str) {
    let scratch = input(STOPPED).with("more.csv", "state,action,next_state,reward\na,road,ditch,-7\n");
    scratch.run(&format!("estimate in.csv -o {model}"));
    scratch.run(&format!("estimate {model} more.csv -o {model}"));
    assert_eq!(scratch.run(&format!("estimate {model}")).0, scratch.run("estimate in.csv more.csv").0);
    scratch.refuses(&format!("evaluate {model} --discount 0.9"), 1, &["\"bog\""]);
}

#[test]
fn json_has_the_bound_the_return_and_the_times() {
    let found =
        input("episode,state,next_state,reward\n1,7,8,2\n2,8,8,0\n3,9,9,1\n").json("evaluate in.csv --discount 1");
    assert_eq!(found["rows"][0], serde_json::json!({"state": "7", "value": 2}));
    assert_eq!((&found["rows"][2]["value"], &found["return"]), (&"inf".into(), &"inf".into()));
    assert!(found["error_bound"].as_f64().unwrap() < 2e-9 && found["seconds"]["solve"].is_number());
}

#[test]
fn too_large_a_matrix_points_to_one_row() {
    let scratch = input(
        (0..20_000).fold("state,next_state\n".to_owned(), |log, state| log + &format!("{state},{}\n", state + 1)),
    );
    scratch.refuses("successor in.csv --discount 0.5", 1, &["--from"]);
    scratch.gives("successor in.csv --discount 0.5 --from 19999", "19999,19999,1 19999,20000,0.5");
}

#[test]
fn inspect_counts_what_is_thin_and_names_the_gaps() {
    let log = "episode,state,next_state,truncated\n1,a,b,0\n1,b,b,0\n1,b,b,1\n2,a,bog,1\n2,Bog,a,0\n";
    let (table, summary) = input(log).run("inspect in.csv");
    for line in [
        "episodes,2",
        "pairs with 1 sample,1",
        "pairs with under 5 samples,3",
        "dead ends,1",
        "20% of the samples",
        "unreachable states,1",
        "closed classes,1",
    ] {
        assert!(table.contains(line), "{table}");
    }
    assert!(summary.contains("\"Bog\" and \"bog\""), "{summary}");
}
