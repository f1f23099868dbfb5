//! The commands in the manual print what it shows. With `UPDATE_MANUAL` set, it is rewritten instead.

use std::path::Path;

use rstest::rstest;

use crate::scratch::{Scratch, input};

/// What a terminal would show.
fn screen(scratch: &Scratch, command: &str) -> String {
    if let Some((count, file)) = command.strip_prefix("head -n ").and_then(|rest| rest.split_once(' ')) {
        return scratch.read(file).split_inclusive('\n').take(count.parse().unwrap()).collect();
    }
    let arguments = command.strip_prefix("mdp ").unwrap();
    let (output, summary) =
        scratch.run(&format!("{arguments}{}", if arguments.contains(" -o ") { "" } else { " --format table" }));
    [output, summary].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

#[rstest]
fn shows_what_the_command_prints(#[values("README.md", "docs/tutorials.md")] page: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let copy = |scratch: Scratch, name: &str| scratch.with(name, std::fs::read(root.join(name)).unwrap());
    let scratch = ["examples/shop.csv", "examples/queue.csv"].into_iter().fold(input(""), copy);
    let shown = std::fs::read_to_string(root.join(page)).unwrap();
    let (mut printed, mut is_console) = (String::new(), false);
    for line in shown.lines() {
        if !is_console || line == "```" || line.starts_with("$ ") {
            printed += &format!("{line}\n");
        }
        printed.extend(line.strip_prefix("$ ").filter(|_| is_console).map(|command| screen(&scratch, command)));
        is_console = line == "```console" || (is_console && line != "```");
    }
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        return std::fs::write(root.join(page), printed).unwrap();
    }
    // The digits of a bound depend on the processor.
    let lines = |text: &str| {
        text.lines().filter(|line| !line.starts_with("error bound")).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(lines(&printed), lines(&shown));
}
