//! The best of a state's action values, and its lead on the rest.

use std::ops::Range;

use mdp_analytic::NO_PAIR;

const LANES: usize = 8;
pub(super) const WINDOW: usize = 8;

/// The two greatest action values so far, and the first pair that has the greatest.
pub(super) struct Ranking {
    best: f64,
    second: f64,
    pair: u32,
}

#[inline(always)]
fn greater(left: f64, right: f64) -> f64 {
    if left > right { left } else { right }
}

/// The two greatest of `value` and the two greatest so far.
#[inline(always)]
fn top_two(best: f64, second: f64, value: f64) -> (f64, f64) {
    (greater(value, best), greater(if value < best { value } else { best }, second))
}

/// The greatest of the `values` that are less than `limit`.
#[inline(always)]
pub(super) fn greatest_below(limit: f64, values: &[f64]) -> f64 {
    let raise = |most: f64, value: f64| greater(if value < limit { value } else { f64::NEG_INFINITY }, most);
    let ((blocks, rest), mut lanes) = (values.as_chunks::<{ 2 * LANES }>(), [f64::NEG_INFINITY; 2 * LANES]);
    for block in blocks {
        for lane in 0..2 * LANES {
            lanes[lane] = raise(lanes[lane], block[lane]);
        }
    }
    let mut lanes = std::hint::black_box(lanes);
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = raise(*lane, value);
    }
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] = greater(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[0]
}

impl Ranking {
    /// Before any of a state's `pairs` is offered.
    #[inline(always)]
    pub(super) fn before(pairs: &Range<usize>) -> Self {
        let (best, pair) = if pairs.is_empty() { (0.0, NO_PAIR) } else { (f64::NEG_INFINITY, pairs.start as u32) };
        Self { best, second: f64::NEG_INFINITY, pair }
    }

    /// That of a state whose pairs, from `first`, have these `worths`.
    #[inline(always)]
    pub(super) fn of(first: usize, worths: &[f64]) -> Self {
        let mut found = Self::before(&(first..first + worths.len()));
        if worths.len() < 4 * LANES {
            (first..).zip(worths).for_each(|(pair, &worth)| found.offer(pair, worth));
            return found;
        }
        let (blocks, rest) = worths.as_chunks::<LANES>();
        let (mut bests, mut seconds, mut places) = ([found.best; LANES], [found.best; LANES], [0; LANES]);
        for (index, block) in blocks.iter().enumerate() {
            for lane in 0..LANES {
                places[lane] = if block[lane] > bests[lane] { index } else { places[lane] };
                (bests[lane], seconds[lane]) = top_two(bests[lane], seconds[lane], block[lane]);
            }
        }
        for (&best, &second) in bests.iter().zip(&seconds) {
            (found.best, found.second) = top_two(found.best, greater(found.second, second), best);
        }
        let place = |lane: usize| if bests[lane] == found.best { places[lane] * LANES + lane } else { usize::MAX };
        found.pair += (0..LANES).map(place).min().unwrap_or(0) as u32;
        (first + worths.len() - rest.len()..).zip(rest).for_each(|(pair, &worth)| found.offer(pair, worth));
        found
    }

    /// The same without a branch, for `pairs` whose worths are the first in `window`.
    #[inline(always)]
    pub(super) fn of_window(pairs: Range<usize>, window: &[f64; WINDOW]) -> Self {
        const CAPS: [[f64; WINDOW]; 2] = [[f64::INFINITY; WINDOW], [f64::NEG_INFINITY; WINDOW]];
        let (mut found, caps) =
            (Self::before(&pairs), &CAPS.as_flattened()[WINDOW - pairs.len().min(WINDOW)..][..WINDOW]);
        for place in 0..WINDOW {
            found.offer(pairs.start + place, if caps[place] < window[place] { caps[place] } else { window[place] });
        }
        found
    }

    #[inline(always)]
    pub(super) fn offer(&mut self, pair: usize, value: f64) {
        self.pair = std::hint::select_unpredictable(value > self.best, pair as u32, self.pair);
        (self.best, self.second) = top_two(self.best, self.second, value);
    }

    /// Allows for pairs that were not offered, and are worth at most this.
    #[inline(always)]
    pub(super) fn pass_over(&mut self, most: f64) {
        self.second = self.second.max(most);
    }

    /// Returns 1 if the pair changes.
    #[inline(always)]
    pub(super) fn record(self, margin: f64, pair: &mut u32, lead: &mut f64, backup: &mut f64) -> usize {
        // A lead that overflowed must still wear away.
        let ahead = self.best - greater(self.second, f64::MIN);
        (*backup, *lead) = (self.best, if ahead < f64::MAX { ahead } else { f64::MAX } - margin);
        usize::from(std::mem::replace(pair, self.pair) != self.pair)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_ranks_only_its_own_worths() {
        let window = [-1.0, 3.0, 2.0, 3.0, 9.0, f64::INFINITY, 0.0, 4.0];
        for count in 0..=WINDOW {
            let (found, wanted) = (Ranking::of_window(7..7 + count, &window), Ranking::of(7, &window[..count]));
            assert_eq!((found.best, found.second, found.pair), (wanted.best, wanted.second, wanted.pair));
        }
    }

    #[test]
    fn many_worths_rank_as_they_do_one_by_one() {
        for (length, period) in (28..90).flat_map(|length| [1, 5, 13, 101].map(|period| (length, period))) {
            let worths: Vec<f64> = (0..length).map(|index| f64::from((index * 37 + length) % period)).collect();
            let mut wanted = Ranking::before(&(7..7 + worths.len()));
            (7..).zip(&worths).for_each(|(pair, &worth)| wanted.offer(pair, worth));
            let found = Ranking::of(7, &worths);
            assert_eq!((found.best, found.second, found.pair), (wanted.best, wanted.second, wanted.pair));
        }
    }
}
