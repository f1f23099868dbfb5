//! Pipes, files and terminals.

use std::process::Stdio;

use crate::scratch::input;

const LOG: &str = "state,next_state,reward\na,b,1\n";

#[test]
fn a_failed_run_leaves_the_earlier_file_and_no_other() {
    let scratch = input(format!("{LOG}a,b,oops\n")).with("out.csv", "earlier");
    scratch.refuses("convert in.csv -o out.csv", 1, &["line 3"]);
    assert_eq!(scratch.read("out.csv"), "earlier");
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 2);
}

#[test]
fn a_result_never_replaces_its_log() {
    let scratch = input(LOG);
    scratch.refuses("estimate in.csv -o ./in.csv", 2, &["replace"]);
    scratch.refuses("evaluate . --discount 0.5 -o in.csv", 2, &["replace"]);
    assert_eq!(scratch.read("in.csv"), LOG);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = input((0..50_000).fold(LOG.to_owned(), |log, state| log + &format!("{state},a,1\n")));
    let mut child = scratch.command("estimate in.csv").stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn standard_input_is_an_input() {
    let scratch = input(LOG);
    let output = scratch
        .command("evaluate - --discount 1")
        .stdin(std::fs::File::open(scratch.path("in.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"state,value\na,1\nb,0\n");
}

#[test]
fn labels_stay_text_and_read_back() {
    let scratch = input("state,next_state,reward\n=1+1,\x1b[2J,1\n-7,@x,1\n");
    for format in ["table", "csv", "json"] {
        let (output, summary) = scratch.run(&format!("evaluate in.csv --discount 1 --format {format}"));
        assert!(!(output + &summary).contains('\x1b'));
    }
    scratch.run("estimate in.csv -o model.csv");
    assert!(scratch.read("model.csv").ends_with("\n-7,0,'@x,1,1,1\n'=1+1,0,'\\u{1b}[2J,1,1,1\n"));
    assert_eq!(scratch.json("estimate model.csv")["rows"][1]["next_state"], "\x1b[2J");
}
