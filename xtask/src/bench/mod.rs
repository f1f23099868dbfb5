//! The benchmark against other tools. `docs/performance.md` gives the method.

mod inputs;
mod ours;
mod peers;
mod shapes;
mod table;
mod verbs;
mod workloads;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;
use xshell::{Shell, cmd};

use peers::Peers;
use table::Row;
use workloads::{Job, Workload};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the workloads whose names hold one of these texts; join texts that must all be there with +
    filters: Vec<String>,
    /// Use inputs a tenth of the size, and fewer of them
    #[arg(long)]
    quick: bool,
    /// Time mdp's library alone
    #[arg(long)]
    no_peers: bool,
    /// The threads that each side may use [default: one for each core]
    #[arg(long)]
    threads: Option<usize>,
}

#[derive(clap::Subcommand)]
pub enum Step {
    Prepare { workload: String, folder: PathBuf },
    Time { workload: String, folder: PathBuf },
}

impl Step {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Prepare { workload, folder } => inputs::prepare(&serde_json::from_str(&workload)?, &folder),
            Self::Time { workload, folder } => {
                println!("{}", serde_json::to_string(&ours::time(&serde_json::from_str(&workload)?, &folder)?)?);
                Ok(())
            }
        }
    }
}

/// The best time of one side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Timing {
    /// The tool and its setting, or the method.
    name: String,
    seconds: f64,
    peak_bytes: u64,
}

pub fn run(shell: &Shell, options: &Options) -> anyhow::Result<()> {
    let threads = options.threads.unwrap_or(std::thread::available_parallelism()?.get());
    let folder = shell.create_dir("target/bench")?;
    let is_wanted = |workload: &Workload| {
        let matches = |filter: &String| filter.split('+').all(|part| workload.name().contains(part));
        (options.filters.is_empty() || options.filters.iter().any(matches)) && !(options.no_peers && workload.in_python)
    };
    let workloads: Vec<Workload> = workloads::all(options.quick).into_iter().filter(is_wanted).collect();
    ensure!(!workloads.is_empty(), "no workload's name matches");
    // The build below may replace this program's file, and the system then no longer tells its path.
    let program = std::env::current_exe()?;
    let binary = program.with_file_name("mdp");
    let mut peers = None;
    cmd!(shell, "cargo build --quiet --release --workspace").run()?;
    if !options.no_peers {
        peers = Some(Peers::start(shell, &program, threads)?);
    }

    let mut rows = Vec::new();
    for workload in workloads {
        let name = workload.name();
        let step = |step: &str, workload: &Workload| {
            let mut command = Command::new(&program);
            measure(command.args(["bench-step", step, &serde_json::to_string(workload)?]).arg(&folder), threads)
                .with_context(|| name.clone())
        };
        let time = |workload: &Workload| {
            step("time", workload)
                .and_then(|(output, peak_bytes)| Ok(Timing { peak_bytes, ..serde_json::from_str(&output)? }))
        };
        step("prepare", &workload)?;
        let is_command = workload.job == Job::Estimate;
        let command = workload.command(&folder).filter(|_| is_command || !(options.no_peers || workload.in_python));
        let command = command.map(|arguments| time_command(&binary, &arguments, threads)).transpose()?;
        // The library's run also leaves the answer that Python's is checked against.
        let mut time_ours = |workload: &Workload| {
            let timing = command.clone().filter(|_| is_command).map_or_else(|| time(workload), Ok)?;
            let Some(peers) = peers.as_mut().filter(|_| workload.in_python) else { return anyhow::Ok(timing) };
            peers.time(workload, &folder, true)?.with_context(|| format!("{name} did not finish in Python"))
        };
        let (ours, is_robust) = (time_ours(&workload)?, matches!(workload.job, Job::RobustPair | Job::RobustState));
        let nominal = is_robust.then(|| time_ours(&Workload { job: Job::Control, ..workload.clone() })).transpose()?;
        let peer = match (workload.job, &mut peers) {
            _ if is_robust => nominal.map(|timing| Timing { name: "mdp, nominal".to_owned(), ..timing }),
            (Job::Simulate | Job::Verb, _) | (_, None) => None,
            // Storm's answer here is not the closed form, and no other peer takes discount 1.
            (Job::Total, _) if workload.shape == "corridor" => None,
            (_, Some(peers)) => peers.time(&workload, &folder, false).with_context(|| name.clone())?,
        };
        let group = format!("{}{}", if workload.in_python { "Python: " } else { "" }, workload.job.group());
        let row = Row { name, group, ours, command: command.filter(|_| !workload.in_python), peer };
        eprintln!("{}", row.line());
        rows.push(row);
    }
    table::print(shell, rows, threads);
    Ok(())
}

/// Runs a process to its end, and gives its output and its peak memory.
fn measure(command: &mut Command, threads: usize) -> anyhow::Result<(String, u64)> {
    let mut child = command.env("RAYON_NUM_THREADS", threads.to_string()).stdout(Stdio::piped()).spawn()?;
    let output = std::io::read_to_string(child.stdout.take().expect("the output is piped"))?;
    let usage = child.wait4()?;
    ensure!(usage.status.success(), "{command:?} failed");
    Ok((output, usage.rusage.maxrss))
}

/// Two to five runs, since the first may have to bring the input into the file cache.
fn runs_from_file() -> impl Iterator<Item = usize> {
    let started = Instant::now();
    (0..5).take_while(move |&run| run < 2 || started.elapsed().as_secs_f64() < 2.0)
}

fn time_command(binary: &Path, arguments: &[String], threads: usize) -> anyhow::Result<Timing> {
    let mut best = Timing { name: "mdp".to_owned(), seconds: f64::INFINITY, peak_bytes: 0 };
    for _ in runs_from_file() {
        // Replacing a file makes the file system write the new one out first, on either side.
        let _ = std::fs::remove_file(arguments.last().expect("the last argument is the output"));
        let start = Instant::now();
        best.peak_bytes = measure(Command::new(binary).args(arguments).arg("--quiet"), threads)?.1;
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}
