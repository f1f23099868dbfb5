//! An output replaces no input and no other output.

use rstest::rstest;

use crate::scratch::input;

const MODEL: &str = "state,action,next_state,probability,reward\nx,stay,x,1,1\nx,go,y,1,0\ny,stay,y,1,5\n";
const LOG: &str = "state,next_state\nx,x\n";

#[rstest]
#[case("evaluate in.csv --discount 0.5 --policy side.csv -o side.csv")]
#[case("evaluate in.csv --discount 0.5 --initial side.csv -o ./side.csv")]
#[case("solve in.csv --discount 0.5 --fix side.csv -o side.csv")]
#[case("solve in.csv --discount 0.5 --warm-start side.csv -o side.csv")]
#[case("solve in.csv --discount 0.5 --robust sa-l1 --budgets side.csv --save-model side.csv")]
#[case("solve in.csv --discount 0.5 --robust sa-l1 --l1-weights side.csv -o side.csv")]
#[case("successor in.csv --discount 0.5 --features side.csv -o side.csv")]
#[case("occupancy in.csv --discount 0.5 --initial side.csv -o side.csv")]
#[case("simulate in.csv --policy side.csv -o side.csv")]
#[case("generate grid --map side.csv -o side.csv")]
fn side_table_is_not_replaced(#[case] arguments: &str) {
    let scratch = input(MODEL).with("side.csv", "state,action\nx,go\n");
    scratch.refuses(arguments, 2, &["would replace the input", "side.csv"]);
    assert_eq!(scratch.read("side.csv"), "state,action\nx,go\n");
}

#[cfg(target_os = "linux")]
#[test]
fn redirected_input_is_not_replaced() {
    let scratch = input(LOG);
    let file = std::fs::File::open(scratch.path("in.csv")).unwrap();
    assert_eq!(scratch.command("estimate - -o in.csv").stdin(file).output().unwrap().status.code(), Some(2));
    assert_eq!(scratch.read("in.csv"), LOG);
}

#[test]
fn two_outputs_do_not_share_a_path() {
    let arguments = "solve in.csv --discount 0.5 --robust sa-l1 --budget 0.1 --save-model out.csv -o ./out.csv";
    input(MODEL).refuses(arguments, 2, &["-o and --save-model", "out.csv"]);
}

#[test]
fn result_in_an_input_directory_is_not_read_back() {
    let scratch = input(LOG).with("logs/0.csv", LOG);
    scratch.refuses("estimate logs -o logs/model.csv", 2, &["model.csv", "outside the directory"]);
    scratch.run("estimate in.csv -o logs/model.csv");
    scratch.refuses("estimate logs", 1, &["model.csv", "same directory"]);
}
