//! Tasks for working on mdp. Run them with `cargo xtask`.

mod bench;
mod checks;
mod limits;
mod python;
mod study;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

/// The command's allocator, so that the library is timed as it runs there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the Rust and the Python tests
    Test,
    /// Run ruff and mypy
    LintPython,
    /// Set a Bellman sweep against memory bandwidth, and the dense inverse against a matrix product
    Limits,
    /// Time mdp beside its peers, check that they agree, and print the ratios, worst first
    Bench(bench::Options),
    /// Measure how often intervals cover the truth, and whether `improve` ever does harm
    Study(study::Options),
    /// One step of the benchmark, in a process of its own so that its peak memory is its own
    #[command(hide = true, subcommand)]
    BenchStep(bench::Step),
}

fn main() -> anyhow::Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace"));
    match Task::parse() {
        Task::Bench(options) => bench::run(&shell, &options),
        Task::Test => checks::test(&shell),
        Task::LintPython => checks::lint_python(&shell),
        Task::Limits => limits::run(),
        Task::Study(options) => study::run(&shell, &options),
        Task::BenchStep(step) => step.run(),
    }
}
