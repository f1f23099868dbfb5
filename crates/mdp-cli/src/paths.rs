//! The files that a command reads and writes. An output must replace neither an input nor another output.

use std::path::{Path, PathBuf};

use mdp_toolkit::{
    Error,
    io::{is_model_file, is_shard_of, printable, resolve_path},
};

use crate::{
    arguments::Command,
    options::{Inputs, Output, RobustOptions},
};

#[derive(Default)]
struct Paths<'a> {
    inputs: Vec<&'a Path>,
    /// Each with the option that names it.
    outputs: Vec<(&'static str, &'a Path)>,
}

impl<'a> Paths<'a> {
    fn new(inputs: &'a Inputs, output: &'a Output) -> Self {
        Self::default().add_inputs(&inputs.paths).add_output("-o", output.path.as_ref())
    }

    fn add_inputs(mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let name_stdin = |path: &'a PathBuf| if path.as_os_str() == "-" { Path::new("/dev/stdin") } else { path };
        self.inputs.extend(paths.into_iter().map(name_stdin));
        self
    }

    fn add_output(mut self, option: &'static str, path: Option<&'a PathBuf>) -> Self {
        self.outputs.extend(path.filter(|path| path.as_os_str() != "-").map(|path| (option, path.as_path())));
        self
    }

    fn add_robust(self, options: &'a RobustOptions) -> Self {
        self.add_inputs(&options.budgets)
            .add_inputs(&options.l1_weights)
            .add_output("--save-model", options.save_model.as_ref())
    }

    fn list(command: &'a Command) -> Self {
        match command {
            Command::Inspect(command) => Self::new(&command.inputs, &command.output)
                .add_inputs(command.policy.get_path())
                .add_inputs(&command.initial),
            Command::Estimate(command) => {
                let mut paths = Self::new(&command.inputs, &command.output);
                // A model may be updated in place, but a log is not replaced by its estimate.
                if let Some(model) = command.output.path.as_deref().filter(|path| is_model_file(path)) {
                    paths.inputs.retain(|input| resolve_path(input) != resolve_path(model));
                }
                paths
            }
            Command::Evaluate(command) => Self::new(&command.inputs, &command.output)
                .add_inputs(command.policy.get_path())
                .add_inputs(&command.baseline)
                .add_inputs(&command.worth.initial)
                .add_robust(&command.robust),
            Command::Solve(command) => Self::new(&command.inputs, &command.output)
                .add_inputs([&command.fix, &command.warm_start, &command.worth.initial].into_iter().flatten())
                .add_robust(&command.robust),
            Command::Improve(command) => Self::new(&command.inputs, &command.output).add_inputs(&command.worth.initial),
            Command::Successor(command) => Self::new(&command.inputs, &command.output)
                .add_inputs(command.policy.get_path())
                .add_inputs(&command.features),
            Command::Occupancy(command) => Self::new(&command.inputs, &command.output)
                .add_inputs(command.policy.get_path())
                .add_inputs(&command.initial),
            Command::Simulate(command) => Self::new(&command.inputs, &command.output)
                .add_inputs(command.policy.get_path())
                .add_inputs(&command.initial),
            Command::Convert(command) => {
                Self::default().add_inputs([&command.input]).add_output("-o", Some(&command.output))
            }
            Command::Generate(command) => {
                Self::default().add_inputs(&command.map).add_output("-o", command.output.path.as_ref())
            }
            Command::Plot(command) => Self::default()
                .add_inputs(command.inputs.paths.iter().chain(command.policy.get_path()).chain(&command.worth.initial))
                .add_output("-o", Some(&command.output)),
            Command::Completions { .. } => Self::default(),
        }
    }
}

pub(crate) fn check_outputs(command: &Command) -> Result<(), Error> {
    let Paths { inputs, outputs } = Paths::list(command);
    let format_path = |path: &Path| printable(&path.to_string_lossy()).into_owned();
    for (index, &(option, output)) in outputs.iter().enumerate() {
        // A device or a pipe holds nothing that could be lost.
        let Some(target) = resolve_path(output).filter(|target| target.is_file() || !target.exists()) else { continue };
        let is_target = |path: &Path| resolve_path(path).as_ref() == Some(&target);
        let name = format_path(output);
        let conflict = if inputs.iter().any(|input| is_target(input)) && target.exists() {
            format!("{option} would replace the input {name}; name another file")
        } else if let Some((other, _)) = outputs[..index].iter().find(|other| is_target(other.1)) {
            format!("{other} and {option} both name {name}; name two files")
        } else if let Some(directory) = inputs.iter().find(|input| is_shard_of(output, input)) {
            let effect = if target.exists() { "would replace the input" } else { "would add to the input the file" };
            format!("{option} {effect} {name}; name a file outside the directory {}", format_path(directory))
        } else {
            continue;
        };
        return Err(Error::Usage(conflict));
    }
    Ok(())
}
