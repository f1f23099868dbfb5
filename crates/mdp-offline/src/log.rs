//! The rows of a log, indexed by the pairs and branches of its model.

use mdp_analytic::{SolveError, kernel};
use mdp_core::{Mdp, ModelError, Next, Sample};
use rayon::prelude::*;

use crate::{Evidence, evidence::MODEL_MISMATCH};

/// The number of contiguous blocks that stand in for episodes where those are few.
pub(crate) const BLOCK_COUNT: usize = 20;
/// The effective number of episodes from which they are the independent units.
const MIN_EPISODE_COUNT: f64 = 10.0;
/// Propensities within a pair that differ by a smaller fraction are equal up to their printed digits.
const MIN_PROPENSITY_RANGE: f64 = 0.01;

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) pair: u32,
    pub(crate) branch: u32,
    pub(crate) episode: u32,
    /// Whether the next row is the next step of the same trajectory.
    pub(crate) has_successor: bool,
    /// The fold that holds it out.
    pub(crate) fold: u8,
    /// In units of the log's scale.
    pub(crate) reward: f64,
    pub(crate) weight: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Episode {
    pub(crate) initial_state: u32,
    /// `None` if folds cut through the episodes, and all share their initial states.
    pub(crate) fold: Option<u8>,
    /// The index of its first row, if that is in its initial state.
    pub(crate) first_row: Option<u32>,
    /// The number of identical episodes that it stands for.
    pub(crate) repeat_count: f64,
}

#[derive(Clone)]
pub(crate) struct Log<'a> {
    pub(crate) mdp: &'a Mdp,
    /// Those of positive weight, in order of episode.
    pub(crate) rows: Vec<Row>,
    /// One for each row, or none.
    pub(crate) propensities: Vec<f64>,
    pub(crate) episodes: Vec<Episode>,
    pub(crate) pair_states: Vec<u32>,
    pub(crate) next_states: Vec<Next>,
    pub(crate) is_sampled: Vec<bool>,
    /// The unit of rewards: a power of 2, so that their fourth powers neither overflow nor vanish.
    pub(crate) scale: f64,
    pub(crate) weights_are_counts: bool,
    /// Whether the rows name their episodes.
    pub(crate) has_episodes: bool,
    /// The number of equally long episodes that would be as precise.
    pub(crate) effective_episode_count: f64,
    /// Whether the position of a row can be taken for its time.
    pub(crate) is_chronological: bool,
}

impl<'a> Log<'a> {
    pub(crate) fn new(evidence: &Evidence<'a>, propensities: &[f64]) -> Result<Self, SolveError> {
        let Evidence { mdp, samples, weights_are_counts, .. } = *evidence;
        if !propensities.is_empty() {
            ModelError::check_length("the list of propensities", samples.len(), propensities.len())?;
        }
        let mut order: Vec<u32> =
            (0..samples.len() as u32).filter(|&index| samples[index as usize].weight != 0.0).collect();
        let get_episode = |index: u32| evidence.episodes.get(index as usize).copied().unwrap_or(0);
        if !evidence.episodes.is_sorted() {
            order.par_sort_by_key(|&index| get_episode(index));
        }
        let find_max =
            |get: fn(&Sample) -> f64| order.iter().map(|&index| get(&samples[index as usize])).fold(0.0, f64::max);
        let max_reward = find_max(|sample| sample.reward.abs()).max(kernel::largest(mdp.rewards()));
        let scale = if max_reward.is_normal() { max_reward.log2().floor().min(1023.0).exp2() } else { 1.0 };
        let weight_unit = if weights_are_counts { 1.0 } else { find_max(|sample| sample.weight) };
        let create_row = |(position, &index): (usize, &u32)| {
            let sample = &samples[index as usize];
            let is_valid = sample.weight > 0.0 && (sample.state as usize) < mdp.state_count();
            let pair = is_valid.then(|| mdp.pair(sample.state as usize, sample.action as usize))??;
            let is_successor = |&later: &u32| {
                get_episode(later) == get_episode(index) && sample.next == Next::State(samples[later as usize].state)
            };
            Some(Row {
                pair: pair as u32,
                branch: mdp.branch_position(pair, sample.next)? as u32,
                episode: get_episode(index),
                has_successor: order.get(position + 1).is_some_and(is_successor),
                fold: 0,
                reward: sample.reward / scale,
                weight: sample.weight / weight_unit,
            })
        };
        let rows = order.iter().enumerate().map(create_row).collect::<Option<Vec<_>>>().ok_or(MODEL_MISMATCH)?;
        let propensities: Vec<f64> =
            order.iter().filter_map(|&index| propensities.get(index as usize).copied()).collect();
        if !propensities.iter().all(|&propensity| propensity > 0.0 && propensity <= 1.0) {
            return Err(SolveError::Parameter { name: "each propensity", rule: "above 0 and at most 1" });
        }
        let mut is_sampled = vec![false; mdp.pair_count()];
        rows.iter().for_each(|row| is_sampled[row.pair as usize] = true);
        let create_episode = |&initial_state| Episode { initial_state, fold: None, first_row: None, repeat_count: 1.0 };
        let mut log = Self {
            mdp,
            rows,
            propensities,
            episodes: evidence.starts.iter().map(create_episode).collect(),
            pair_states: mdp.all_pairs().map(|(state, _)| state as u32).collect(),
            next_states: mdp.map_branches(|branch| branch.next),
            is_sampled,
            scale,
            weights_are_counts,
            has_episodes: !evidence.episodes.is_empty(),
            effective_episode_count: 0.0,
            is_chronological: false,
        };
        log.index_episodes();
        log.is_chronological = log.rows.iter().all(|row| log.get_repeat_count(row) == 1.0)
            && (log.is_chained() || !log.is_sorted_by_outcome());
        Ok(log)
    }

    /// Finds each episode's first row and repeat count.
    pub(crate) fn index_episodes(&mut self) {
        if !self.has_episodes {
            return;
        }
        let (mut first_row, mut length_sum, mut length_squares) = (0, 0.0, 0.0);
        for rows in self.rows.chunk_by(|left, right| left.episode == right.episode) {
            let (repeat_count, state) = (self.get_repeat_count(&rows[0]), self.get_state(&rows[0]));
            let episode = &mut self.episodes[rows[0].episode as usize];
            episode.repeat_count = repeat_count;
            episode.first_row = (state == episode.initial_state as usize).then_some(first_row);
            first_row += rows.len() as u32;
            length_sum += repeat_count * rows.len() as f64;
            length_squares += repeat_count * (rows.len() as f64).powi(2);
        }
        self.effective_episode_count = length_sum * length_sum / length_squares.max(f64::MIN_POSITIVE);
    }

    /// Whether most rows that are not terminated are followed by their next step.
    pub(crate) fn is_chained(&self) -> bool {
        let open_rows = self.rows.iter().filter(|row| !self.get_next(row).is_terminated());
        2 * self.rows.iter().filter(|row| row.has_successor).count() >= open_rows.count().max(1)
    }

    /// Whether nothing can follow any row.
    pub(crate) fn has_only_single_steps(&self) -> bool {
        self.next_states
            .iter()
            .all(|&next| !matches!(next, Next::State(state) if !self.mdp.is_terminal(state as usize)))
    }

    /// Whether the log is a sorted export: its rewards are monotonic, or each pair's rows are contiguous and monotonic in
    /// their reward or next state.
    fn is_sorted_by_outcome(&self) -> bool {
        let is_monotonic = |rows: &[Row], get_key: fn(&Row) -> f64| {
            rows.is_sorted_by_key(get_key) || rows.is_sorted_by_key(|row| -get_key(row))
        };
        let mut is_seen = vec![false; self.mdp.pair_count()];
        let is_sorted_group = |rows: &[Row]| {
            let has_one_reward = rows.iter().all(|row| row.reward == rows[0].reward);
            !std::mem::replace(&mut is_seen[rows[0].pair as usize], true)
                && (is_monotonic(rows, |row| row.branch.into())
                    && (has_one_reward || rows[0].branch != rows[rows.len() - 1].branch)
                    || (!has_one_reward && is_monotonic(rows, |row| row.reward)))
        };
        let has_rewards =
            self.rows.first().zip(self.rows.last()).is_some_and(|(first, last)| first.reward != last.reward);
        (has_rewards && is_monotonic(&self.rows, |row| row.reward))
            || self.rows.chunk_by(|left, right| left.pair == right.pair).all(is_sorted_group)
    }

    /// Whether the logging policy saw more than the state.
    pub(crate) fn is_confounded(&self) -> bool {
        let mut first_propensities = vec![None; self.mdp.pair_count()];
        self.rows.iter().zip(&self.propensities).any(|(row, &propensity)| {
            let first: f64 = *first_propensities[row.pair as usize].get_or_insert(propensity);
            (propensity - first).abs() > MIN_PROPENSITY_RANGE * first
        })
    }

    pub(crate) fn has_many_episodes(&self) -> bool {
        self.effective_episode_count >= MIN_EPISODE_COUNT
    }

    pub(crate) fn get_block(&self, row_index: usize) -> usize {
        row_index * BLOCK_COUNT / self.rows.len()
    }

    /// One more than the cluster of the last row.
    pub(crate) fn count_clusters(&self) -> usize {
        self.rows.len().checked_sub(1).map_or(0, |last| self.get_cluster(last).0 + 1)
    }

    /// Returns the independent unit of a row, and how often that unit repeats. Units ascend with the rows.
    pub(crate) fn get_cluster(&self, row_index: usize) -> (usize, f64) {
        let row = &self.rows[row_index];
        if self.has_many_episodes() {
            (row.episode as usize, self.episodes[row.episode as usize].repeat_count)
        } else if self.is_chronological {
            (self.get_block(row_index), 1.0)
        } else {
            (row_index, self.get_repeat_count(row))
        }
    }

    #[inline]
    pub(crate) fn get_repeat_count(&self, row: &Row) -> f64 {
        if self.weights_are_counts { row.weight } else { 1.0 }
    }

    #[inline]
    pub(crate) fn get_state(&self, row: &Row) -> usize {
        self.pair_states[row.pair as usize] as usize
    }

    #[inline]
    pub(crate) fn get_next(&self, row: &Row) -> Next {
        self.next_states[row.branch as usize]
    }

    /// The rows that `fold` holds out, or all rows, with their indices.
    pub(crate) fn iterate_rows(&self, fold: Option<u8>) -> impl Iterator<Item = (usize, &Row)> + Clone {
        self.rows.iter().enumerate().filter(move |(_, row)| fold.is_none_or(|fold| row.fold == fold))
    }

    /// The episodes whose initial states count in `fold`, or all episodes, with their indices.
    pub(crate) fn iterate_episodes(&self, fold: Option<u8>) -> impl Iterator<Item = (usize, &Episode)> + Clone {
        let is_included = move |episode: &Episode| fold.is_none() || episode.fold.is_none() || episode.fold == fold;
        self.episodes.iter().enumerate().filter(move |(_, episode)| is_included(episode))
    }

    /// The distribution of the initial states of `fold`, with each episode weighted by `get_factor` of its index.
    pub(crate) fn estimate_initial(&self, fold: Option<u8>, get_factor: impl Fn(usize) -> f64) -> Option<Vec<f64>> {
        let mut weights = vec![0.0; self.mdp.state_count()];
        for (index, episode) in self.iterate_episodes(fold) {
            weights[episode.initial_state as usize] += episode.repeat_count * get_factor(index);
        }
        let total = kernel::sum(&weights);
        (total > 0.0).then(|| weights.iter().map(|weight| weight / total).collect())
    }
}
