//! Takes the rows of logs in their final order, and turns them into sums, episodes and kept samples.

use mdp_core::Sample;
use mdp_sampled::{Batch, SampledMdp};
use rayon::prelude::*;

use crate::{
    ReadOptions,
    load::{
        episodes::{Episodes, Positions, Scope, resolve_incomplete_row},
        time_limit::TimeLimit,
    },
    table::rows::Rows,
};

/// What the inputs of one scope have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LogKind {
    pub(super) scope: Scope,
    pub(super) is_trajectory: bool,
    /// Whether `done` is the only end flag, so that it may mark a time limit.
    pub(super) has_only_done: bool,
    /// Whether the rows belong to known episodes.
    pub(super) has_episodes: bool,
    pub(super) has_weights: bool,
}

/// The episodes of all logs of one layout, and their samples if those are kept.
#[derive(Default)]
pub(super) struct Collection {
    pub(super) episodes: Episodes,
    pub(super) samples: Vec<Sample>,
    pub(super) positions: Positions,
}

pub(super) struct Sink<'a> {
    options: &'a ReadOptions,
    pub(super) sums: SampledMdp,
    pub(super) keeps_rows: bool,
    /// Samples that are not in the sums yet.
    pending: Vec<Batch>,
    pub(super) logs: Collection,
    pub(super) trajectories: Collection,
    pub(super) time_limit: TimeLimit,
}

impl<'a> Sink<'a> {
    pub(super) fn new(options: &'a ReadOptions) -> Self {
        Self {
            options,
            sums: SampledMdp::new(),
            keeps_rows: options.keep_rows,
            pending: Vec::new(),
            logs: Collection::default(),
            trajectories: Collection::default(),
            time_limit: TimeLimit::default(),
        }
    }

    pub(super) fn get_collection(&mut self, kind: LogKind) -> &mut Collection {
        if kind.is_trajectory { &mut self.trajectories } else { &mut self.logs }
    }

    pub(super) fn add_batches(&mut self, batches: impl IntoIterator<Item = Batch>) {
        self.pending.extend(batches);
        if self.pending.iter().map(Batch::sample_count).sum::<usize>() >= self.sums.samples_worth_gathering() {
            self.flush();
        }
    }

    /// Adds samples whose numbers are known to be valid, in groups of the size of a batch.
    pub(super) fn add_samples(&mut self, groups: &[impl AsRef<[Sample]> + Sync]) {
        let batcher = self.sums.batcher();
        let create_batch = |samples: &[Sample]| batcher.batch(samples.len(), |index| samples[index]);
        let batches =
            groups.par_iter().map(|samples| create_batch(samples.as_ref()).expect("the reader checked the numbers"));
        self.add_batches(batches.collect::<Vec<_>>());
    }

    pub(super) fn flush(&mut self) {
        self.sums.add_batches(&std::mem::take(&mut self.pending));
    }

    fn drop_kept_rows(&mut self) {
        self.keeps_rows = false;
        for collection in [&mut self.logs, &mut self.trajectories] {
            collection.samples = Vec::new();
            collection.positions = Positions::default();
        }
    }

    /// The samples of a log with `next_state` do not depend on the order, so the caller adds those to the sums.
    pub(super) fn add_rows(&mut self, batches: Vec<Rows>, kind: LogKind) {
        let options = self.options;
        let mut linked = Vec::new();
        for mut rows in batches {
            if rows.is_excluded.is_some() {
                rows = Rows::gather(rows.iterate_included().map(|row| (&rows, row)));
            }
            if kind.has_only_done {
                self.time_limit.observe(&rows, options.weights_are_counts);
            }
            if options
                .max_kept_rows
                .is_some_and(|limit| self.logs.samples.len() + self.trajectories.samples.len() > limit)
            {
                self.drop_kept_rows();
            }
            let keeps_rows = self.keeps_rows;
            let collection = self.get_collection(kind);
            let positions = keeps_rows.then_some(&mut collection.positions);
            if kind.is_trajectory {
                let samples = collection.episodes.link(&rows, positions);
                collection.samples.extend(samples.iter().filter(|_| keeps_rows));
                linked.push(samples);
                continue;
            } else if kind.has_episodes {
                collection.episodes.observe(&rows, options.missing.is_empty(), positions);
            }
            if keeps_rows {
                for (row, sample) in rows.samples().enumerate() {
                    let Some(sample) = resolve_incomplete_row(sample, kind.scope) else { continue };
                    collection.samples.push(sample);
                    collection.positions.propensities.extend(rows.get_propensity(row));
                }
            }
        }
        if kind.is_trajectory {
            self.add_samples(&linked);
        }
    }
}
