//! Python environments under `target`, one for each list of requirements.

use std::path::PathBuf;

use xshell::{Shell, cmd};

/// The interpreter of an environment that holds `requirements`, made or brought up to date if need be.
pub fn environment(shell: &Shell, name: &str, requirements: &str) -> anyhow::Result<PathBuf> {
    let folder = shell.current_dir().join("target/python").join(name);
    let (python, installed) =
        (folder.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" }), folder.join("installed.txt"));
    let wanted = shell.read_file(requirements)?;
    if shell.read_file(&installed).ok().as_ref() != Some(&wanted) {
        cmd!(shell, "python3 -m venv {folder}").run()?;
        cmd!(shell, "{python} -m pip install --quiet --requirement {requirements}").run()?;
        shell.write_file(installed, wanted)?;
    }
    Ok(python)
}
