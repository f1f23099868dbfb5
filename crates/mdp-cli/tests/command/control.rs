//! `solve`, and `evaluate` under the other criteria.

use rstest::rstest;

use crate::scratch::{Scratch, input};

/// Rows of state, action, next state, probability and reward, with spaces between them.
pub fn model(rows: &str) -> Scratch {
    input(format!("state,action,next_state,probability,reward\n{}\n", rows.replace(' ', "\n")))
}

const FARM: &str = "bare,graze,bare,1,1 bare,sow,ripe,1,0 ripe,reap,ripe,1,4";

#[rstest]
#[case(FARM, "--discount 0.5", "bare,sow,1,4 ripe,reap,1,8")]
#[case(FARM, "--discount 0.5 --method value-iteration --backend sparse", "bare,sow,1,4 ripe,reap,1,8")]
#[case(FARM, "--discount 0.5 --minimize", "bare,graze,1,2 ripe,reap,1,8")]
#[case(FARM, "--discount 0.5 --q", "bare,graze,0,3 bare,sow,1,4 ripe,reap,1,8")]
#[case(FARM, "--horizon 2", "0,bare,sow,1,4 0,ripe,reap,1,8 1,bare,graze,1,1 1,ripe,reap,1,4")]
#[case(FARM, "--average", "bare,sow,1,4,-4 ripe,reap,1,4,0")]
#[case("a,wait,a,1,0 a,go,z,1,3", "--discount 1", "a,go,1,3 z,,1,0")]
#[case("a,wait,a,1,0 a,go,z,1,-3", "--discount 1", "a,wait,1,0 z,,1,0")]
#[case("a,wait,a,1,0 a,out,b,1,2 b,back,a,1,-3 b,go,z,1,-1", "--discount 1", "a,out,1,1 b,go,1,-1 z,,1,0")]
#[case("a,out,b,1,2 b,back,a,1,-1 b,go,z,1,9", "--discount 1", "a,out,1,inf b,back,1,inf z,,1,0")]
#[case(
    "a,dare,pit,0.1,0 a,dare,z,0.9,0 a,pay,z,1,7 pit,x,pit,1,1",
    "--discount 1 --minimize",
    "a,pay,1,7 pit,x,1,inf z,,1,0"
)]
#[case("a,try,a,1,0 a,try,z,1e-18,1 a,quit,z,1,0.5", "--discount 1", "a,try,1,1 z,,1,0")]
fn solves(#[case] rows: &str, #[case] options: &str, #[case] expected: &str) {
    model(rows).gives(&format!("solve in.csv {options}"), expected);
}

#[rstest]
#[case("--discount 0.5", "bare,4 ripe,8")]
#[case("--horizon 2", "0,bare,4 0,ripe,8 1,bare,1 1,ripe,4")]
#[case("--average", "bare,4,-4 ripe,4,0")]
fn a_solution_is_a_policy_file(
    #[case] criterion: &str,
    #[case] expected: &str,
    #[values("csv", "parquet", "npz")] extension: &str,
) {
    let scratch = model(FARM);
    scratch.run(&format!("solve in.csv {criterion} -o best.{extension}"));
    scratch.gives(&format!("evaluate in.csv {criterion} --policy best.{extension}"), expected);
}

#[test]
fn a_fixed_policy_and_a_warm_start() {
    let scratch = model(FARM).with("half.csv", "state,action,probability\nbare,graze,0.5\nbare,sow,0.5\n");
    scratch.gives(
        "solve in.csv --discount 0.5 --fix half.csv",
        "bare,graze,0.5,3.33333333333 bare,sow,0.5,3.33333333333 ripe,reap,1,8",
    );
    scratch.run("solve in.csv --discount 0.5 -o best.csv");
    assert!(scratch.run("solve in.csv --discount 0.5 --warm-start best.csv").1.contains("1 improvement\n"));
}

#[test]
fn refusals() {
    model(FARM).refuses("solve in.csv --discount 0.9 --time-limit 0", 1, &["stopped", "error bound of"]);
    model(FARM).refuses("solve in.csv --horizon 999999999", 1, &["limit"]);
    model(FARM).refuses("solve in.csv --average --discount 0.9", 2, &["--average"]);
    model("tick,x,tock,1,1 tock,x,tick,1,-1").refuses("solve in.csv --discount 1", 1, &["\"tick\""]);
}
