//! Files as people save them.

use rstest::rstest;

use crate::scratch::input;

#[rstest]
#[case::spreadsheet("\u{FEFF}Report 2026;;\r\n;;\r\nSTATE; Next State ;Reward\r\nBern;Bern;1,5\r\n;;\r\n".as_bytes())]
#[case::no_final_newline(b"state,next_state,reward\nBern,Bern,1.5")]
#[case::carriage_returns(b"state,next_state,reward\rBern,Bern,1.5\r")]
#[case::r_export(b"\"\",\"s\",\"s'\",\"r\"\n\"1\",\"Bern\",\"Bern\",1.5\n")]
#[case::pandas_index(b",obs,next_obs,reward,done\n0,Bern,Bern,1.5,False\n")]
#[case::spaces(b"state, next_state, reward, note\n Bern , \"Bern\", 1.5 , \"a, \"\"b\"\"\nc\"\n")]
#[case::stray_quote(b"state,next_state,reward,note\nBern,Bern,1.5,5\" disk\nBern,Bern,1.5,\n")]
#[case::joined_files(b"state,next_state,reward\nBern,Bern,1\nstate,next_state,reward\nBern,Bern,2\n")]
#[case::trailing_separators(b"state\tnext_state\treward\t\nBern\tBern\t1,50\t\t\n")]
#[case::thousands(b"state;next_state;reward\nBern;Bern;1.002,0\nBern;Bern;-999\n")]
#[case::shown_thousands(b"state,next_state,reward\nBern,Bern,\"1,002\"\nBern,Bern,-999.0\n")]
#[case::utf16(&"\u{FEFF}state\tnext_state\treward\r\nBern\tBern\t1.5\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>())]
fn reads_as_the_clean_file(#[case] content: &[u8]) {
    input(content).gives("evaluate in.csv --discount 0.5", "Bern,3");
}

#[rstest]
#[case(b"state,next_state,reward\na,a,1\n\na,b,\n", &["in.csv, line 4", "reward is empty"])]
#[case(b"state,next_state,reward,n\na,a,1,\"x\ny\"\na,b,inf,\n", &["line 4", "\"inf\""])]
#[case(b"state,next_state,reward,weight\na,a,1,-2\n", &["line 2", "weight"])]
#[case(b"state,next_state,reward\na,a,1\na,b", &["line 3", "cut short"])]
#[case(b"state,next_state,reward\na,a,1,5\n", &["line 2", "4 fields"])]
#[case(b"state,next_state,reward\n\"a,a,1\n\"b\",a,1\n", &["line 2", "quote"])]
#[case(b"state,next_state,reward\na,,1\n", &["line 2", "next_state is empty"])]
#[case(b"state,next_state,reward\nZ\xfcrich,a,1\n", &["line 2", "UTF-8"])]
#[case(b"state;next_state;reward\na;a;1.234\n", &["line 2", "--decimal"])]
#[case(b"state;next_state;reward\na;a;1.5\na;a;1,5\n", &["line 3", "line 2", "--decimal"])]
#[case(b"state,obs,next_state,reward\na,a,a,1\n", &["\"state\" and \"obs\"", "--column"])]
#[case(b"page,click,euros\ns,a,1\n", &["no state column", "\"page\""])]
#[case(b"state,next_state,profit\na,a,1\n", &["no reward column", "\"profit\""])]
#[case(b"state,next_state,reward\n", &["in.csv", "no rows"])]
#[case(b"", &["in.csv", "empty"])]
#[case(b"state,action,next_state,probability,reward\na,x,a,0.33,1\na,x,b,0.66,1\n", &["line 2", "\"x\"", "0.99,", "--normalize"])]
#[case(b"episode,state,reward\n1,a,0\n1,b,30\n", &["line 3", "--last-row"])]
#[case(b"episode,step,state,reward\n1,0,a,0\n1,0,b,0\n", &["line 3", "same step"])]
#[case(b"episode,state,reward,terminated\n1,b,1,1\n1,a,0,0\n", &["line 3", "after the end"])]
#[case(b"episode,step,state,reward\n1,0,a,0\n1,30,b,0\n1,45,a,0\n", &["line 3", "if it is a time"])]
#[case(b",page,x\n0,home,1\n1,cart,2\n", &["among \"page\", \"x\""])]
#[case(b"episode,step,state,action,reward,done\n\n", &["no rows"])]
fn is_refused_with_the_cause(#[case] content: &[u8], #[case] parts: &[&str]) {
    input(content).refuses("evaluate in.csv --discount 0.5", 1, parts);
}

#[rstest]
#[case::interleaved("episode,step,state\n1,1,b\n2,0,c\n1,2,c\n1,0,a\n2,1,a\n", "a,0,b,1,1 b,0,c,1,1 c,0,a,1,1")]
#[case::gap("episode,step,state\n1,0,a\n1,1,a\n1,3,b\n1,4,b\n", "a,0,a,1,1 b,0,b,1,1")]
#[case::restart("step,idstate\n0,1\n1,1\n0,2\n1,2\n", "1,0,1,1,1 2,0,2,1,1")]
#[case::flags(
    "state,terminated,truncated\na,0,0\na,0,1\nb,0,0\nb,1,1\n",
    "a,0,a,1,1,false b,0,b,0.5,1,false b,0,,0.5,1,true"
)]
#[case::labels(
    "state,next_state\n10.0,-7\n9,1.10\n1.1,9007199254740993\n",
    "9,0,1.10,1,1 10,0,-7,1,1 1.1,0,9007199254740993,1,1"
)]
#[case::composed("state,next_state\n\u{e9},a\ne\u{301},a\n", "\u{e9},0,a,1,2")]
fn estimates(#[case] log: &str, #[case] expected: &str) {
    input(log).gives("estimate in.csv", expected);
}

#[test]
fn an_episode_that_resumes_in_another_file_is_joined_or_refused() {
    let scratch = input("episode,step,state\n1,0,a\n1,1,b\n")
        .with("on.csv", "episode,step,state\n1,2,a\n")
        .with("far.csv", "episode,step,state\n1,5,a\n");
    scratch.gives("estimate on.csv in.csv", "a,0,b,1,1 b,0,a,1,1");
    scratch.gives("estimate in.csv in.csv", "a,0,b,1,2,true");
    scratch.refuses("estimate in.csv far.csv", 1, &["far.csv, line 2", "later step"]);
    let header = "episode,step,state,next_state\n";
    let scratch = input(format!("{header}1,0,a,b\n")).with("on.csv", format!("{header}1,1,b,c\n"));
    scratch.gives("occupancy on.csv in.csv --discount 1", "a,1 b,1 c,1");
}

#[test]
fn done_at_one_length_may_be_a_time_limit() {
    let scratch = input(format!("state,next_state,reward,done\n{}", "a,a,1,0\na,a,1,1\n".repeat(9)));
    scratch.refuses("evaluate in.csv --discount 0.5", 1, &["9 episodes", "--column truncated=done"]);
    scratch.gives("evaluate in.csv --discount 0.5 --column truncated=done", "a,2");
    scratch.gives("evaluate in.csv --discount 1 --column terminated=done", "a,2");
}

#[test]
fn a_folder_is_its_shards() {
    let log = "state,next_state,reward\na,b,1\n";
    let scratch = input(log).with("logs/day=1/0.csv", log).with("logs/_SUCCESS", "").with("by/action=x/0.csv", log);
    scratch.run("convert in.csv -o logs/1.tsv.zst");
    scratch.gives("estimate logs", "a,0,b,1,1,2");
    scratch.gives("estimate by", "a,x,b,1,1,1");
}

#[test]
fn inputs_that_do_not_pool_are_refused() {
    let scratch = input("state,next_state,reward\na,b,1\n")
        .with("bare.csv", "state,next_state\na,b\n")
        .with("model.csv", "state,next_state,probability,reward\na,b,1,1\n")
        .with("edited.csv", "state,next_state,probability,reward,weight\na,a,0.5,1,1\na,b,0.5,1,9\n");
    scratch.refuses("estimate in.csv bare.csv", 1, &["bare.csv", "reward"]);
    scratch.refuses("estimate in.csv model.csv", 1, &["model.csv", "weight"]);
    scratch.refuses("estimate in.csv edited.csv", 1, &["edited.csv", "contradict"]);
    scratch.refuses("estimate in.csv --column reward=eruos", 1, &["\"eruos\""]);
}

#[test]
fn input_past_a_limit_is_refused() {
    input(format!("state,next_state\n{},b\n", "a".repeat(5000))).refuses("estimate in.csv", 1, &["line 2", "4096"]);
    input(format!("state{}\n", ",x".repeat(30_000))).refuses("estimate in.csv", 1, &["columns", "limit"]);
    input(format!("state,next_state\n\"{}", "a,b\n".repeat(7 << 20))).refuses(
        "estimate in.csv",
        1,
        &["line 2", "limit"],
    );
}
