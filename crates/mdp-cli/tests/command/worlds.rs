//! `generate`, `simulate`, `plot`, and the successor representation at work.

use rstest::rstest;

use crate::scratch::input;

#[test]
fn every_listed_domain_builds_and_solves() {
    let scratch = input("s #\n  g\n");
    for (name, ..) in mdp_toolkit::DOMAINS {
        scratch.run(&format!("generate {name} -o m.npz{}", if name == "map" { " --map in.csv" } else { "" }));
        assert!(scratch.json("solve m.npz --discount 0.9")["return"].is_number(), "{name}");
    }
    scratch.refuses("generate queue --rows 3", 2, &["no option --rows", "--states"]);
    scratch.refuses("generate garnet --states 999999999", 2, &["at most"]);
}

#[rstest]
fn a_simulated_log_is_the_same_everywhere(#[values("log.csv.gz", "log.parquet", "log.npz")] file: &str) {
    let (scratch, simulate) = (input(""), "simulate m.csv --policy uniform --episodes 3000 --steps 200 --seed 4");
    scratch.run("generate chain -o m.csv");
    let printed = scratch.run(&format!("{simulate} --threads 1")).0;
    assert!(printed.starts_with("episode,step,state,action,next_state,reward,terminated,truncated\n0,0,"));
    scratch.run(&format!("{simulate} --threads 5 -o {file}"));
    scratch.run(&format!("convert {file} -o copy.csv"));
    assert!(scratch.read("copy.csv") == printed);
}

#[test]
fn a_dead_end_cuts_an_episode_off() {
    let scratch = input("episode,state,next_state,reward,truncated\n1,a,bog,2,1\n");
    scratch.gives("simulate in.csv --episodes 1", "0,0,a,0,bog,2,false,true");
}

#[test]
fn features_and_eigenvalues() {
    let scratch = input("state,next_state,probability\na,b,1\nb,a,1\n").with("f.csv", "state,r,w\nb,3,-3\n");
    scratch.gives("successor in.csv --discount 0.5 --features f.csv", "a,2,-2 b,4,-4");
    scratch.gives("successor in.csv --discount 0.5 --eigen 1", "1,2,0,a,0.707106781187,0 1,2,0,b,0.707106781187,0");
}

#[rstest]
#[case("rooms.npz --discount 0.9 --optimal", &["best policy", ">wall<", ">exit<", ">policy<"])]
#[case("rooms.npz --discount 0.9 --policy uniform --kind successor", &["Successor field", ">start<"])]
#[case("rooms.npz --discount 0.9 --policy uniform --kind visits", &["Occupancy"])]
#[case("walks.csv --kind trajectories", &[">episode<", ">samples<"])]
#[case("in.csv --discount 0.9", &["&lt;b&gt;&amp;", ">probability<"])]
#[case("in.csv --discount 0.9 --kind values", &["&lt;b&gt;&amp;", "95% interval"])]
#[case("in.csv --discount 0.9 --kind successor", &["&lt;b&gt;&amp;", "discounted visits"])]
#[case("in.csv --kind coverage", &["&lt;b&gt;&amp;", ">samples<"])]
fn pictures_have_their_legends_and_render(#[case] options: &str, #[case] parts: &[&str]) {
    let scratch = input("state,next_state,reward\n<b>&,\x1b,1\n<b>&,<b>&,0\n");
    scratch.run("generate four-rooms -o rooms.npz");
    scratch.run("simulate rooms.npz --policy uniform -o walks.csv");
    scratch.run(&format!("plot {options} -o p.svg"));
    assert!(parts.iter().all(|part| scratch.read("p.svg").contains(part)));
    scratch.run(&format!("plot {options} -o p.png"));
    assert!(std::fs::read(scratch.path("p.png")).unwrap().starts_with(b"\x89PNG"));
}
