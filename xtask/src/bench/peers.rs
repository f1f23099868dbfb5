//! The other side: a Python process that times each workload that it is sent.

use std::{
    env::consts::{DLL_PREFIX, DLL_SUFFIX},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, bail};
use serde_json::{Value, json};
use xshell::Shell;

use super::{Timing, workloads::Workload};

pub struct Peers {
    process: Child,
    replies: BufReader<ChildStdout>,
}

/// Lays out the Python package around the library that was built with the command, and gives its folder.
fn package(shell: &Shell, program: &Path) -> anyhow::Result<PathBuf> {
    let (folder, library) =
        (shell.create_dir("target/python/package/mdp_rs")?, format!("{DLL_PREFIX}mdp_rs_core{DLL_SUFFIX}"));
    for source in shell.read_dir("crates/mdp-python/python/mdp_rs")?.iter().filter(|source| source.is_file()) {
        shell.copy_file(source, &folder)?;
    }
    shell.copy_file(
        program.with_file_name(library),
        folder.join(if cfg!(windows) { "_core.pyd" } else { "_core.abi3.so" }),
    )?;
    Ok(folder.join(".."))
}

impl Peers {
    pub fn start(shell: &Shell, program: &Path, threads: usize) -> anyhow::Result<Self> {
        let mut command = Command::new(crate::python::environment(shell, "peers", "benches/peers/requirements.txt")?);
        command.current_dir(shell.current_dir().join("benches")).args(["-m", "peers"]);
        command.env("PYTHONPATH", package(shell, program)?);
        // These two would hold numpy to an older processor's kernels.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        for variable in
            ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"]
        {
            command.env(variable, threads.to_string());
        }
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut peers = Self { replies: BufReader::new(process.stdout.take().expect("the output is piped")), process };
        // Nothing may be timed while it is still importing.
        peers.reply()?;
        Ok(peers)
    }

    fn reply(&mut self) -> anyhow::Result<Value> {
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        serde_json::from_str(&line).context("the peers stopped")
    }

    /// The fastest peer whose answer agrees with ours, or our own Python package; `None` if none finished in its time.
    pub fn time(&mut self, workload: &Workload, folder: &Path, is_ours: bool) -> anyhow::Result<Option<Timing>> {
        let request = json!({
            "side": if is_ours { "ours" } else if workload.in_python { "python peers" } else { "peers" },
            "job": workload.job,
            "verb": workload.verb, "horizon": super::workloads::HORIZON, "budget": super::workloads::BUDGET,
            "discount": workload.discount, "input": workload.input(folder), "answer": workload.answer(folder),
        });
        writeln!(self.process.stdin.as_ref().expect("the input is piped"), "{request}")?;
        match self.reply()? {
            Value::String(disagreement) => bail!(disagreement),
            timing => Ok(serde_json::from_value(timing)?),
        }
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
