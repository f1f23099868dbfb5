//! One function for each command.

use std::{io::Write, path::Path, time::Instant};

use clap::CommandFactory;

use mdp_toolkit::{
    Criterion, Dataset, Error, Estimator, Improve, Input, Report, Settings, describe,
    io::{self, Format, IoError},
};

use crate::{
    arguments::{self, Arguments, Command},
    options::{Inputs, Output, initial_source},
    output::{Destination, Seconds},
    paths::check_outputs,
    progress::Spinner,
    summary,
};

/// What every command has at hand.
struct Run {
    settings: Settings,
    spinner: Spinner,
    is_quiet: bool,
}

/// An input that has been read, and where its result goes.
struct Job {
    dataset: Dataset,
    destination: Destination,
    read_seconds: f64,
    solving_since: Instant,
}

pub(crate) fn run(arguments: Arguments) -> Result<(), Error> {
    check_outputs(&arguments.command)?;
    let spinner = Spinner::new(arguments.quiet);
    let mut run = Run { settings: Settings::default(), spinner, is_quiet: arguments.quiet };
    run.settings.read.monitor = run.spinner.monitor();
    match arguments.command {
        Command::Inspect(command) => run.inspect(&command),
        Command::Estimate(command) => run.estimate(&command),
        Command::Evaluate(command) => run.evaluate(&command),
        Command::Solve(command) => run.solve(&command),
        Command::Successor(command) => run.successor(&command),
        Command::Occupancy(command) => run.occupancy(&command),
        Command::Convert(command) => run.convert(&command),
        Command::Improve(command) => run.improve(&command),
        Command::Generate(command) => run.generate(command),
        Command::Simulate(command) => run.simulate(&command),
        Command::Plot(command) => run.plot(&command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "mdp", &mut script);
            Ok(std::io::stdout().write_all(&script).map_err(IoError::from)?)
        }
    }
}

impl Run {
    fn load(&mut self, inputs: &Inputs, output: &Output) -> Result<Job, Error> {
        let (destination, started) = (Destination::new(output)?, Instant::now());
        inputs.reading.apply(&mut self.settings.read);
        let dataset =
            io::load(&inputs.paths.iter().cloned().map(Input::from).collect::<Vec<_>>(), &self.settings.read)?;
        Ok(Job { dataset, destination, read_seconds: started.elapsed().as_secs_f64(), solving_since: Instant::now() })
    }

    fn deliver(&self, job: &Job, report: &Report) -> Result<(), Error> {
        let seconds = Seconds { read: job.read_seconds, solve: job.solving_since.elapsed().as_secs_f64() };
        self.spinner.writing(job.destination.is_file());
        job.destination.write(report, job.dataset.schema.as_ref(), seconds)?;
        self.summarize(&job.dataset, report);
        Ok(())
    }

    fn summarize(&self, dataset: &Dataset, report: &Report) {
        self.spinner.clear();
        if !self.is_quiet {
            summary::print(&describe(dataset), report);
        }
    }

    fn inspect(&mut self, command: &arguments::Inspect) -> Result<(), Error> {
        self.settings.initial = initial_source(command.initial.as_ref());
        command.markov.apply(&mut self.settings);
        self.settings.dead_ends = command.dead_ends;
        self.settings.read.keep_rows = command.discount.is_some() || !self.settings.assume_markov;
        self.settings.read.max_kept_rows = command.discount.is_none().then_some(mdp_toolkit::MAX_INSPECTED_ROWS);
        let job = self.load(&command.inputs, &command.output)?;
        let report = match command.discount {
            Some(discount) => {
                mdp_toolkit::inspect_variance(&job.dataset, &self.settings, (discount, &command.policy.get()))?
            }
            None => mdp_toolkit::inspect(&job.dataset, &self.settings)?,
        };
        self.deliver(&job, &report)
    }

    fn estimate(&mut self, command: &arguments::Estimate) -> Result<(), Error> {
        command.markov.apply(&mut self.settings);
        self.settings.read.keep_rows = command.confidence.is_some();
        if command.confidence.is_some() && Destination::new(&command.output)?.npz().is_some() {
            return Err(Error::Usage(
                "a native model has no intervals; write --confidence to .csv or .parquet".to_owned(),
            ));
        }
        let job = self.load(&command.inputs, &command.output)?;
        match command.confidence {
            Some(confidence) => {
                self.deliver(&job, &mdp_toolkit::estimate_intervals(&job.dataset, &self.settings, confidence)?)
            }
            None => self.deliver_model(&job),
        }
    }

    fn deliver_model(&self, job: &Job) -> Result<(), Error> {
        if let Some(path) = job.destination.npz() {
            self.spinner.writing(true);
            job.dataset.save(path)?;
            self.summarize(&job.dataset, &Report::default());
            return Ok(());
        }
        self.deliver(job, &Report { table: job.dataset.to_table(), ..Report::default() })
    }

    fn evaluate(&mut self, command: &arguments::Evaluate) -> Result<(), Error> {
        let request = mdp_toolkit::Evaluate {
            criterion: command.criterion.get()?,
            policy: command.policy.get(),
            action_values: command.q,
            confidence: command.confidence,
            robust: command.robust.get(),
        };
        command.worth.apply(&mut self.settings);
        command.solver.apply(&mut self.settings);
        command.markov.apply(&mut self.settings);
        self.settings.estimator = command.estimator;
        self.settings.read.keep_rows = command.confidence.is_some()
            || command.baseline.is_some()
            || command.estimator == Some(Estimator::DoublyRobust);
        let job = self.load(&command.inputs, &command.output)?;
        let report = match &command.baseline {
            Some(baseline) => {
                request.compare(&command.policy.parse_policy(Some(baseline)), &job.dataset, &self.settings)?
            }
            None => request.run(&job.dataset, &self.settings)?,
        };
        self.deliver_with_model(&job, &report, command.robust.save_model.as_deref())
    }

    fn deliver_with_model(&self, job: &Job, report: &Report, path: Option<&Path>) -> Result<(), Error> {
        report.chosen_model.iter().zip(path).try_for_each(|(model, path)| model.save(path))?;
        self.deliver(job, report)
    }

    fn improve(&mut self, command: &arguments::Improve) -> Result<(), Error> {
        command.worth.apply(&mut self.settings);
        command.solver.apply(&mut self.settings);
        command.markov.apply(&mut self.settings);
        self.settings.read.keep_rows = true;
        let job = self.load(&command.inputs, &command.output)?;
        let request = Improve { discount: command.discount, confidence: command.confidence };
        let run = if command.uncertified { Improve::run_uncertified } else { Improve::run };
        self.deliver(&job, &run(&request, &job.dataset, &self.settings)?)
    }

    fn generate(&self, command: arguments::Generate) -> Result<(), Error> {
        let arguments::Generate {
            name,
            states,
            actions,
            successors,
            size,
            rows,
            columns,
            success,
            epsilon,
            discount,
            seed,
            map,
            output,
        } = command;
        let (destination, solving_since) = (Destination::new(&output)?, Instant::now());
        let map = map.map(|path| io::read_text(&path)).transpose()?;
        let dataset = mdp_toolkit::Generate {
            name,
            states,
            actions,
            successors,
            size,
            rows,
            columns,
            success,
            epsilon,
            discount,
            seed,
            map,
        }
        .run()?;
        self.deliver_model(&Job { dataset, destination, read_seconds: 0.0, solving_since })
    }

    fn simulate(&mut self, command: &arguments::Simulate) -> Result<(), Error> {
        self.settings.initial = initial_source(command.initial.as_ref());
        let job = self.load(&command.inputs, &command.output)?;
        let request = mdp_toolkit::Simulate {
            policy: command.policy.get(),
            episodes: command.episodes,
            steps: command.steps,
            seed: command.seed,
        };
        if !job.destination.can_stream() {
            return self.deliver(&job, &request.run_in_memory(&job.dataset, &self.settings)?);
        }
        let mut report = Report::default();
        job.destination.stream(|write| {
            request.run(&job.dataset, &self.settings, |table| Ok(write(&table)?)).map(|found| report = found)
        })?;
        self.summarize(&job.dataset, &report);
        Ok(())
    }

    fn plot(&mut self, command: &arguments::Plot) -> Result<(), Error> {
        let criterion = command.criterion.is_given().then(|| command.criterion.get()).transpose()?;
        let request = mdp_toolkit::Plot {
            kind: command.kind,
            criterion,
            policy: command.policy.get(),
            optimal: command.optimal,
            from: command.from.clone(),
            columns: command.columns,
        };
        command.worth.apply(&mut self.settings);
        command.markov.apply(&mut self.settings);
        (self.settings.read.keep_rows, self.settings.read.needs_rewards) = (true, false);
        let job = self.load(&command.inputs, &Output::default())?;
        let (picture, report) = request.run(&job.dataset, &self.settings)?;
        mdp_toolkit::save_picture(&picture, &command.output)?;
        self.summarize(&job.dataset, &report);
        Ok(())
    }

    fn solve(&mut self, command: &arguments::Solve) -> Result<(), Error> {
        let request = mdp_toolkit::Solve {
            criterion: command.criterion.get()?,
            method: command.method,
            start: command.warm_start.clone().map(|path| mdp_toolkit::WarmStart::File(path.into())),
            fixed: command.fix.clone().map(Input::from),
            action_values: command.q,
            time_limit: command.time_limit,
            robust: command.robust.get(),
        };
        command.worth.apply(&mut self.settings);
        command.solver.apply(&mut self.settings);
        let job = self.load(&command.inputs, &command.output)?;
        self.deliver_with_model(&job, &request.run(&job.dataset, &self.settings)?, command.robust.save_model.as_deref())
    }

    fn successor(&mut self, command: &arguments::Successor) -> Result<(), Error> {
        command.solver.apply(&mut self.settings);
        let job = self.load(&command.inputs, &command.output)?;
        let (dataset, chain) = (&job.dataset, (command.discount, &command.policy.get()));
        if let Some(path) = &command.features {
            let features = io::read_features(&path.clone().into(), dataset, &self.settings.read)?;
            return self.deliver(&job, &mdp_toolkit::successor_features(dataset, &self.settings, chain, &features)?);
        } else if let Some(count) = command.eigen {
            return self.deliver(&job, &mdp_toolkit::eigenpairs(dataset, &self.settings, chain, count)?);
        }
        let (from, to) = (command.from.clone(), command.to.clone());
        let query = mdp_toolkit::SuccessorQuery { discount: command.discount, policy: command.policy.get(), from, to };
        let visits = query.run(&job.dataset, &self.settings)?;
        if let Some(path) = job.destination.npz() {
            self.summarize(&job.dataset, &visits.save_matrix(&job.dataset, path)?);
            return Ok(());
        }
        self.deliver(&job, &visits.into_report(&job.dataset))
    }

    fn occupancy(&mut self, command: &arguments::Occupancy) -> Result<(), Error> {
        command.solver.apply(&mut self.settings);
        self.settings.initial = initial_source(command.initial.as_ref());
        command.markov.apply(&mut self.settings);
        self.settings.read.keep_rows = command.confidence.is_some();
        let job = self.load(&command.inputs, &command.output)?;
        let criterion = command.discount.map_or(Criterion::Average, Criterion::Discounted);
        let request = mdp_toolkit::Occupancy { criterion, policy: command.policy.get() };
        let report = match command.confidence {
            Some(confidence) => request.run_with_confidence(confidence, &job.dataset, &self.settings)?,
            None => request.run(&job.dataset, &self.settings)?,
        };
        self.deliver(&job, &report)
    }

    fn convert(&mut self, command: &arguments::Convert) -> Result<(), Error> {
        command.reading.apply(&mut self.settings.read);
        let input = Input::from(command.input.clone());
        let is_npz = Format::of(&command.output) == Some(Format::Npz);
        let model = if !command.dense {
            io::convert(&input, &self.settings.read, &command.output)?
        } else if is_npz {
            let dataset = io::load(&[input], &self.settings.read)?;
            io::save_dense(&dataset, &command.output)?;
            Some(dataset)
        } else {
            return Err(Error::Usage("--dense writes an .npz file".to_owned()));
        };
        if let Some(dataset) = model {
            let mut report = Report::default();
            if dataset.initial.is_some() && !is_npz {
                report.notes.push("a table has no place for the initial distribution; only .npz keeps it".to_owned());
            } else if dataset.weights.is_some() && command.dense {
                report.notes.push("dense arrays keep the logged policy, as pi, but not the weights".to_owned());
            }
            self.summarize(&dataset, &report);
        }
        Ok(())
    }
}
