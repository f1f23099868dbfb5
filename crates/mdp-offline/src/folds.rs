//! Assigns the rows of a log to folds, so that dependent rows are held out together.

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Binomial, Distribution};

use crate::log::{Episode, Log, Row};

/// The log is cut into this many parts, and each is held out in turn.
pub const FOLDS: usize = 5;

impl Log<'_> {
    /// The folds hold episodes if there are many; otherwise contiguous blocks, or the rows of a log without order.
    pub(crate) fn assign_folds(&mut self) {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        if self.rows.iter().any(|row| self.get_repeat_count(row) > 1.0) {
            return self.split_repeats(&mut random);
        }
        let unit_count = self.count_clusters();
        let has_many_episodes = self.has_many_episodes();
        // Shuffled, because logs are often periodic.
        let mut folds: Vec<u8> = (0..if has_many_episodes { self.episodes.len() } else { unit_count })
            .map(|unit| (unit % FOLDS) as u8)
            .collect();
        folds.shuffle(&mut random);
        (0..self.rows.len()).for_each(|index| self.rows[index].fold = folds[self.get_cluster(index).0]);
        if has_many_episodes {
            self.episodes.iter_mut().zip(folds).for_each(|(episode, fold)| episode.fold = Some(fold));
        }
    }

    /// Deals the repeats of each episode or row to the folds at random, as if they were listed one by one.
    fn split_repeats(&mut self, random: &mut ChaCha8Rng) {
        let is_by_episode = self.has_many_episodes();
        let (mut rows, mut propensities, mut episodes) = (Vec::new(), Vec::new(), Vec::<Episode>::new());
        let mut first_row = 0;
        for unit in self.rows.chunk_by(|left, right| is_by_episode && left.episode == right.episode) {
            let repeat_count = unit[0].weight.ceil() as u64;
            let mut remaining_count = repeat_count;
            for fold in 0..FOLDS as u8 {
                let probability = 1.0 / f64::from(FOLDS as u8 - fold);
                let count = Binomial::new(remaining_count, probability)
                    .map_or(remaining_count, |binomial| binomial.sample(random));
                remaining_count -= count;
                if count == 0 {
                    continue;
                }
                let episode = if is_by_episode { episodes.len() as u32 } else { unit[0].episode };
                let fraction = count as f64 / repeat_count as f64;
                rows.extend(unit.iter().map(|row| Row { episode, fold, weight: fraction * row.weight, ..*row }));
                propensities.extend(self.propensities.get(first_row..first_row + unit.len()).unwrap_or_default());
                episodes.extend(
                    is_by_episode.then(|| Episode { fold: Some(fold), ..self.episodes[unit[0].episode as usize] }),
                );
            }
            first_row += unit.len();
        }
        (self.rows, self.propensities) = (rows, propensities);
        if is_by_episode {
            self.episodes = episodes;
            self.index_episodes();
        } else {
            self.rows.iter_mut().for_each(|row| row.has_successor = false);
            self.episodes.iter_mut().for_each(|episode| episode.first_row = None);
        }
    }
}
