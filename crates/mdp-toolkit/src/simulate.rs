use mdp_core::{Next, Progress};
use mdp_io::{Column, Dataset, MISSING, Table};
use mdp_sim::Simulation;
use rayon::prelude::*;

use crate::{Error, PolicyChoice, Report, Settings};

/// The most steps of one episode, whose rows are held at once.
const MOST_STEPS: u32 = 100_000_000;
/// About how many rows one thread makes at a time.
const TABLE_ROWS: usize = 1 << 16;

/// A log drawn from a model.
#[derive(Clone, Debug)]
pub struct Simulate {
    /// The policy to follow.
    pub policy: PolicyChoice,
    /// How many episodes.
    pub episodes: u32,
    /// The most steps of each.
    pub steps: u32,
    /// The same seed gives the same log, on any number of threads.
    pub seed: u64,
}

impl Simulate {
    /// Hands the log to `write` as tables, in order; there is at least one. The report tells what was done.
    ///
    /// # Errors
    /// If a count is out of range, the policy does not fit, or `write` fails.
    pub fn run(
        &self,
        dataset: &Dataset,
        settings: &Settings,
        mut write: impl FnMut(Table) -> Result<(), Error>,
    ) -> Result<Report, Error> {
        if self.episodes == 0 || !(1..=MOST_STEPS).contains(&self.steps) {
            return Err(Error::Usage(format!("--episodes must be at least 1, and --steps from 1 to {MOST_STEPS}")));
        }
        let mut report = Report::default();
        let (policy, initial) = (self.policy.stationary(dataset, settings, &mut report)?, settings.initial(dataset)?);
        let simulation = Simulation::new(&dataset.mdp, &policy, initial.as_deref())?;
        let (mut done, mut rows) = (0, 0);
        while done < self.episodes {
            settings
                .read
                .monitor
                .report(Progress::Parts(done as usize, self.episodes as usize))
                .map_err(mdp_io::IoError::from)?;
            let length = if done == 0 { self.steps as usize } else { (rows / done as usize).max(1) };
            let batch = TABLE_ROWS.div_ceil(length) as u32;
            let end = self.episodes.min(done.saturating_add(batch * 2 * rayon::current_num_threads() as u32));
            let firsts: Vec<u32> = (done..end).step_by(batch as usize).collect();
            for table in firsts
                .par_iter()
                .map(|&first| self.table(dataset, &simulation, first..end.min(first.saturating_add(batch))))
                .collect::<Vec<_>>()
            {
                rows += table.row_count();
                write(table)?;
            }
            done = end;
        }
        report.fact(
            "log",
            format!(
                "{rows} steps in {} episodes, from {}",
                self.episodes,
                if initial.is_some() { "the initial distribution" } else { "uniform starts" }
            ),
        );
        Ok(report)
    }

    /// The whole log as the report's table.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_in_memory(&self, dataset: &Dataset, settings: &Settings) -> Result<Report, Error> {
        let mut tables = Vec::new();
        let report = self.run(dataset, settings, |table| {
            tables.push(table);
            Ok(())
        })?;
        Ok(Report { table: Table::stack(&tables), ..report })
    }

    fn table(&self, dataset: &Dataset, simulation: &Simulation, episodes: std::ops::Range<u32>) -> Table {
        let mut columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = Default::default();
        for episode in episodes {
            simulation.episode(episode, self.steps, self.seed, |step, sample| {
                // The model does not know what follows a dead end, so the episode is cut off there and has not ended.
                let is_cut_off = matches!(sample.next, Next::Terminated(Some(next)) if dataset.is_dead_end(next as usize))
                    && !ends_there(dataset, sample.state, sample.action, sample.next);
                let (terminated, next) = (sample.next.is_terminated() && !is_cut_off, sample.next.state().unwrap_or(MISSING));
                columns.extend([(i64::from(episode), i64::from(step), sample.state, sample.action, next, sample.reward, terminated, sample.truncated || is_cut_off)]);
            });
        }
        Table::default()
            .with("episode", Column::Integers(columns.0))
            .with("step", Column::Integers(columns.1))
            .with("state", Column::Labels(columns.2, dataset.states.clone()))
            .with("action", Column::Labels(columns.3, dataset.actions.clone()))
            .with("next_state", Column::Labels(columns.4, dataset.states.clone()))
            .with_optional("reward", dataset.has_rewards.then_some(Column::Numbers(columns.5)))
            .with("terminated", Column::Flags(columns.6))
            .with("truncated", Column::Flags(columns.7))
    }
}

/// Whether the model itself has this terminated branch.
fn ends_there(dataset: &Dataset, state: u32, action: u32, next: Next) -> bool {
    dataset
        .mdp
        .pair(state as usize, action as usize)
        .is_some_and(|pair| dataset.mdp.branches(pair).any(|branch| branch.next == next))
}
