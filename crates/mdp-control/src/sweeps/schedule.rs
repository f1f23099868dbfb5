//! Which sweeps follow each improvement of a search.

use std::cell::OnceCell;

use mdp_core::Mdp;

use super::{Sweep, SweepOrder, has_short_rows};

/// A search is crawling if it still changes a few actions after this many improvements, or any after three times as many.
const CRAWL: usize = 6;
/// Until then it is not, while each improvement changes this many times fewer than the last.
const CLOSING: usize = 4;
/// One that has crawled this often may be sweeping across the paths that value takes, and gets a second order. With
/// long rows that costs dozens of improvements, so it takes three times as many.
const MOST_CRAWLS: usize = 3;

pub(crate) struct Sweeper<'a> {
    mdp: &'a Mdp,
    discount: f64,
    order: OnceCell<Option<SweepOrder>>,
    second_order: OnceCell<SweepOrder>,
    crawls: usize,
    /// By the last improvement.
    changed: usize,
}

impl<'a> Sweeper<'a> {
    pub(crate) fn new(mdp: &'a Mdp, discount: f64) -> Self {
        Self { mdp, discount, order: OnceCell::new(), second_order: OnceCell::new(), crawls: 0, changed: 0 }
    }

    /// Makes the sweeps that are worth their serial pass after an improvement that `changed` so many actions, and returns
    /// whether there was one. Ties show states that value has yet to reach.
    pub(crate) fn follow(
        &mut self,
        improvements: usize,
        changed: usize,
        has_many_ties: bool,
        values: &mut [f64],
    ) -> bool {
        let is_closing = CLOSING * changed <= std::mem::replace(&mut self.changed, changed);
        let (mdp, discount, is_late) = (self.mdp, self.discount, improvements >= CRAWL && !is_closing);
        let are_few = 64 * changed <= mdp.state_count();
        // With long rows, policy iteration must first have proved slow.
        let pays = if has_short_rows(mdp) { has_many_ties || !are_few || is_late } else { improvements >= 2 * CRAWL };
        if !pays {
            return false;
        }
        let is_crawling = changed > 0 && ((is_late && are_few) || improvements >= 3 * CRAWL);
        let first = self.order.get_or_init(|| SweepOrder::new(mdp)).as_ref();
        self.crawls += usize::from(is_crawling);
        let most_crawls = if has_short_rows(mdp) { MOST_CRAWLS } else { 3 * MOST_CRAWLS };
        let second = (is_crawling && self.crawls > most_crawls)
            .then(|| self.second_order.get_or_init(|| SweepOrder::along_likely_moves(mdp)));
        for order in first.into_iter().chain(second) {
            order.sweep(if is_crawling { Sweep::Waiting } else { Sweep::Plain }, mdp, discount, values);
        }
        first.or(second).is_some()
    }
}
