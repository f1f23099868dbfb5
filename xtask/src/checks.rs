//! The tests and the lints.

use std::path::PathBuf;

use xshell::{Shell, cmd};

fn python(shell: &Shell) -> anyhow::Result<PathBuf> {
    crate::python::environment(shell, "tests", "crates/mdp-python/requirements-test.txt")
}

/// The Python package is tested as a wheel, installed outside the sources.
pub fn test(shell: &Shell) -> anyhow::Result<()> {
    cmd!(shell, "cargo test --workspace").run()?;
    let (python, wheels) = (python(shell)?, shell.create_temp_dir()?);
    let wheels = wheels.path();
    let maturin = python.with_file_name("maturin");
    cmd!(shell, "{maturin} build --quiet --profile dev --strip --interpreter {python} --manifest-path crates/mdp-python/Cargo.toml --out {wheels}").run()?;
    cmd!(shell, "{python} -m pip install --quiet --force-reinstall --no-deps").args(shell.read_dir(wheels)?).run()?;
    Ok(cmd!(shell, "{python} -m pytest --quiet crates/mdp-python/tests").run()?)
}

pub fn lint_python(shell: &Shell) -> anyhow::Result<()> {
    let python = python(shell)?;
    for arguments in [&["ruff", "check"][..], &["ruff", "format", "--check"], &["mypy"]] {
        cmd!(shell, "{python} -m {arguments...}").run()?;
    }
    Ok(())
}
