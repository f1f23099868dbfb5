//! Layouts, roles and ambiguity. Rows of `estimate` are state, action, next state, probability, then reward and weight.

use rstest::rstest;

use crate::scratch::input;

fn join_lines(rows: &str) -> String {
    rows.replace(' ', "\n") + "\n"
}

#[rstest]
#[case::role_as_corner("state,x,y x,0.5,0.5 y,0,1", "")]
#[case::empty_corner(",x,y x,0.5,0.5 y,,1", "")]
#[case::percentages("from,x,y x,50,50.0 y,0,100.0", "")]
#[case::reordered_rows(",x,y y,0,1 x,0.5,0.5", "")]
#[case::totals(",x,y,Total x,0.5,0.5,1 y,0,1,1", "")]
#[case::no_row_labels("x,y 0.5,0.5 0,1", "")]
#[case::transposed(",x,y x,0.5,0 y,0.5,1", " --transpose")]
#[case::other_headers("now,to_x,to_y x,0.5,0.5 y,0,1", " --layout matrix")]
#[case::rounded(",x,y x,0.499,0.499 y,0,1", " --normalize")]
#[case::model_header("src,dst,transition_probability x,x,0.5 x,y,0.5 y,y,1", "")]
fn matrix_or_model_is_read(#[case] rows: &str, #[case] options: &str) {
    let output = input(join_lines(rows)).run(&format!("estimate in.csv{options}")).0;
    let transitions: Vec<String> = output.lines().skip(1).map(|row| row.split(',').take(4).collect()).collect();
    assert_eq!(transitions, ["x0x0.5", "x0y0.5", "y0y1"]);
}

#[test]
fn integer_matrix_holds_counts_and_an_absent_row_is_terminal() {
    input(",x,y,z\nx,1,3,0\ny,0,0,2\n").gives("estimate in.csv", "x,0,x,0.25,1 x,0,y,0.75,3 y,0,z,1,2");
}

#[test]
fn reward_column_of_a_matrix_is_no_state() {
    input(",x,y,reward\nx,0.5,0.5,3\ny,0,1,1\n").gives("evaluate in.csv --discount 0.5", "x,4.666666667 y,2");
}

#[rstest]
#[case::edge_list("Source,Target x,y y,z z,x", "")]
#[case::previous_state("prev_state,state x,y y,z z,x", "")]
#[case::frequency("from,to,Freq x,y,1 y,z,1 z,x,1 z,y,0", "")]
#[case::shifted_column("state,next_state x,y y,z z,x x,", "")]
#[case::subject("user_id,state 1,x 2,z 1,y 2,x 1,z", "")]
#[case::newest_first("date,state 2026-01-04,x 2026-01-03,z 2026-01-02,y 2026-01-01,x", "")]
#[case::time_zones(
    "timestamp,state 2026-01-01T10:00+02:00,y 2026-01-01T09:00Z,z 2026-01-01T07:00Z,x 2026-01-02T00:00Z,x",
    ""
)]
#[case::day_first("date,state 13/01/2026,y 02/01/2026,x 01/02/2026,z 02/02/2026,x", "")]
#[case::time_format("date,state 01/02/2026,z 02/01/2026,x 03/01/2026,y 02/02/2026,x", " --time-format %d/%m/%Y")]
#[case::gap("state x y z ? z x", " --missing ?")]
#[case::absent_role("group,state 1,x 1,y 2,z 2,x", " --column episode=")]
#[case::forced_trajectory("state,next x,q y,q z,q x,q", " --layout trajectory")]
fn log_is_read(#[case] rows: &str, #[case] options: &str) {
    input(join_lines(rows)).gives(&format!("estimate in.csv{options}"), "x,0,y,1,1 y,0,z,1,1 z,0,x,1,1");
}

#[rstest]
#[case::subject("who,state 7,x 7,y 8,x 8,y", &["\"who\"", "--column episode=who", "--column episode= "])]
#[case::two_subjects("sex,who,state 1,7,x 1,7,y 0,8,x 0,8,y", &["\"sex\"", "\"who\""])]
#[case::second_state("state,then x,y y,z z,x", &["\"then\"", "--column next_state=then"])]
#[case::descending_dates("episode,seen,state 1,2026-01-02,x 1,2026-01-01,y", &["\"seen\"", "--column time=seen"])]
#[case::descending_numbers("time,state 3,x 2,y 1,z", &["\"time\"", "--column time=time"])]
#[case::day_or_month("date,state 01/02/2026,x 02/01/2026,y", &["--time-format"])]
#[case::weight("state,next_state,k x,x,9 x,y,1", &["\"k\"", "--column weight=k", "--column weight= "])]
#[case::end_flag("episode,state,next_state,over 1,x,x,false 1,x,x,true 2,x,x,false 2,x,x,true", &["\"over\""])]
#[case::row_sum(",x,y x,0.5,0.3 y,0.2,0.8", &["--normalize"])]
#[case::column_sums(",x,y x,0.9,0.5 y,0.1,0.5", &["--transpose"])]
#[case::other_headers("now,to_x,to_y x,0.5,0.5 y,0,1", &["--layout matrix"])]
fn ambiguous_table_is_rejected(#[case] rows: &str, #[case] expected: &[&str]) {
    input(join_lines(rows)).refuses("estimate in.csv", 1, expected);
}

#[test]
fn role_given_twice_is_a_usage_error() {
    input("x,y\n1,2\n").refuses("estimate in.csv --column state=x --column state=y", 2, &["\"x\"", "\"y\""]);
}

#[test]
fn summary_and_json_name_the_columns() {
    let scratch = input("user_id,obs\n1,x\n1,y\n");
    assert!(scratch.run("estimate in.csv").1.contains("trajectory: state=\"obs\", episode=\"user_id\""));
    assert_eq!(scratch.json("estimate in.csv")["columns"], serde_json::json!({"state": "obs", "episode": "user_id"}));
}

#[test]
fn final_observation_is_a_next_state() {
    let log = "episode,state,action,reward,terminated\n0,x,go,1,false\n0,y,go,2,true\n0,goal,,,\n";
    input(log).gives("evaluate in.csv --discount 1", "goal,0 x,3 y,2");
}

#[test]
fn float_formats_of_an_integer_are_one_label() {
    input("state,next_state\n1.000000,2e+00\n2,1.0\n").gives("estimate in.csv", "1,0,2,1,1 2,0,1,1,1");
}

#[test]
fn reset_rows_are_never_counted() {
    let episode = "x,y,0,false,false,false\ny,y,1,false,true,false\ny,x,0,false,false,true\n".repeat(6);
    let scratch = input(format!("state,next_state,reward,terminated,truncated,autoreset\n{episode}"));
    scratch.gives("evaluate in.csv --discount 0.5", "x,1 y,2");
    let unmarked: String = episode.lines().map(|row| format!("{}\n", row.rsplit_once(',').unwrap().0)).collect();
    let scratch = input(format!("state,next_state,reward,terminated,truncated\n{unmarked}"));
    scratch.refuses("evaluate in.csv --discount 0.5", 1, &["reset"]);
}

#[test]
fn state_reached_only_at_the_length_limit_is_a_dead_end() {
    let rows = (0..6).map(|episode| match episode % 2 {
        0 => format!("{episode},x,x,1\n{episode},x,y,1\n"),
        _ => format!("{episode},x,y,1\n{episode},y,z,1\n"),
    });
    let scratch = input(format!("episode,state,next_state,reward\n{}", rows.collect::<String>()));
    scratch.refuses("evaluate in.csv --discount 0.5", 1, &["\"z\"", "--dead-ends"]);
}

#[rstest]
fn total_needs_the_meaning_of_the_last_row(
    #[values("evaluate", "solve", "improve", "occupancy", "successor")] verb: &str,
) {
    let scratch = input("episode,state,reward\n1,x,1\n1,y,0\n2,x,1\n2,y,1\n2,z,0\n");
    scratch.run("estimate in.csv -o model.npz");
    scratch.refuses(&format!("{verb} in.csv --discount 1"), 1, &["\"y\"", "--last-row"]);
    scratch.refuses(&format!("{verb} model.npz --discount 1"), 1, &["--last-row"]);
    scratch.run(&format!("{verb} in.csv --discount 1 --last-row terminated"));
}

#[test]
fn counts_weigh_the_initial_distribution() {
    let scratch = input("episode,state,next_state,weight\n1,x,end,3\n2,y,end,1\n");
    scratch.gives("occupancy in.csv --discount 0 --weights counts", "end,0 x,0.75 y,0.25");
}

#[test]
fn side_tables_must_match_the_model() {
    let scratch = input("state,action,next_state,probability,reward\nx,stay,x,1,1\nx,go,y,1,0\ny,stay,y,1,5\n")
        .with("fix.csv", "state,action\ny,stay\nX,go\n")
        .with("start.csv", "state,share\nx,0.9\ny,0.1\n");
    scratch.refuses("solve in.csv --discount 0.5 --fix fix.csv", 1, &["line 3", "\"X\""]);
    scratch.refuses("solve in.csv --discount 0.5 --initial start.csv", 1, &["\"share\""]);
}

#[test]
fn partitions_give_a_column_as_a_directory_or_a_glob() {
    let scratch = input("")
        .with("logs/action=a%20b/0.csv", "state,next_state\nx,x\n")
        .with("logs/action=c/0.csv", "state,next_state\nx,y\n")
        .with("logs/action=c/1.csv", "");
    for inputs in ["logs", "logs/action=a%20b logs/action=c", "logs/action=a%20b/0.csv logs/action=c/0.csv"] {
        assert!(scratch.run(&format!("estimate {inputs}")).0.ends_with("x,a b,x,1,1\nx,c,y,1,1\n"));
    }
}

#[cfg(unix)]
#[test]
fn linked_directory_is_read_once() {
    let scratch = input("").with("logs/0.csv", "state,next_state\nx,x\n").with("more/0.csv", "state,next_state\nx,x\n");
    for (target, link) in [("more", "logs/first"), ("more", "logs/second"), ("logs", "logs/cycle")] {
        std::os::unix::fs::symlink(scratch.path(target), scratch.path(link)).unwrap();
    }
    scratch.gives("estimate logs", "x,0,x,1,2");
}

#[cfg(target_os = "linux")]
#[rstest]
#[case("successor chain.npz --discount 0.5")]
#[case("evaluate chain.npz --horizon 6500")]
fn failed_allocation_is_an_error(#[case] arguments: &str) {
    let scratch = input("");
    scratch.run("generate garnet --states 15000 --actions 1 --successors 2 -o chain.npz");
    let script = format!("ulimit -v 1000000; exec \"$0\" --threads 1 {arguments}");
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_mdp")]).current_dir(scratch.path("")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("memory"), "{message}");
}
