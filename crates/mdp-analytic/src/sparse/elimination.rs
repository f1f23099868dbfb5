//! Incomplete LU factorisation, read as removing the states of a chain one at a time.
//!
//! Removing a state sends the moves into it on to where it leads. As in the method of Grassmann, Taksar and Heyman
//! (1985), a pivot is the sum of what leaves its state, so nothing is subtracted and tiny leaks keep their digits.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use mdp_core::Row;

use super::triangle::Triangle;
use crate::{System, kernel, moves::Moves};

/// It stays so whatever is added to it.
const ABSENT: f64 = f64::NEG_INFINITY;

/// Which new moves to keep.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    /// The least probability.
    pub(super) threshold: f64,
    /// The most in one row.
    pub(super) most: usize,
}

impl Fill {
    pub(super) const NONE: Self = Self { threshold: f64::INFINITY, most: 0 };
}

/// A ≈ D·(I − L)·(I − U), for a range of the states. A move to any other state is lost.
pub(super) struct Factors {
    pub(super) lower: Triangle,
    pub(super) upper: Triangle,
    pub(super) inverse_pivots: Vec<f64>,
}

impl Factors {
    /// `relaxation` is the share of a dropped move that stays in its state and is not lost.
    pub(super) fn new(system: &System, moves: &Moves, places: Range<usize>, fill: Fill, relaxation: f64) -> Self {
        let count = places.len();
        // The work counts each state once more, and the diagonal and its neighbours lie apart.
        let entries = (moves.work().div_ceil(system.size().max(1)).saturating_sub(4)) * count;
        let [lower, upper] = [(); 2].map(|()| Triangle::with_capacity(count, entries));
        let mut elimination = Elimination {
            factors: Self { lower, upper, inverse_pivots: Vec::with_capacity(count) },
            leaks: Vec::with_capacity(count),
            entries: vec![ABSENT; count + 1],
            left: Vec::new(),
            right: Vec::new(),
            added_left: BinaryHeap::new(),
            room: 0,
            relaxation,
            longest_followed: 0,
            run: 0..0,
            fill,
        };
        kernel::vectorized(
            #[inline(always)]
            || {
                if fill.most == 0 {
                    elimination.run::<false>(system, moves, places)
                } else {
                    elimination.run::<true>(system, moves, places)
                }
            },
        );
        elimination.factors
    }
}

/// The factors so far, and the row being reduced.
struct Elimination {
    factors: Factors,
    /// The chance that each removed state's row is lost.
    leaks: Vec<f64>,
    /// By column; `ABSENT` where the row has no entry. Moves back to the state itself land on its place and are ignored.
    entries: Vec<f64>,
    /// The row's columns on either side of the diagonal.
    left: Vec<u32>,
    right: Vec<u32>,
    added_left: BinaryHeap<Reverse<u32>>,
    /// How many more entries the row may gain.
    room: usize,
    relaxation: f64,
    /// A removed state with more moves than this is a hub. Following it from every row would take quadratic time, and
    /// nearly all of it would be dropped anyway.
    longest_followed: usize,
    /// Columns of the row that are all present, if it is long and has no gaps.
    run: Range<usize>,
    fill: Fill,
}

impl Elimination {
    #[inline(always)]
    fn run<const FILLS: bool>(&mut self, system: &System, moves: &Moves, states: Range<usize>) {
        let Moves::Sparse(rows) = moves else { unreachable!("the moves are formed") };
        let first = states.start;
        rows.for_each_row(
            states,
            #[inline(always)]
            |state, row| {
                let lost = self.load(row, system.discount, first);
                self.reduce::<FILLS>(system.leaks[state] + lost);
            },
        );
        self.factors.lower.finish();
        self.factors.upper.finish();
    }
    /// Spreads the next row out, and returns what it sends beyond the places from `first`.
    #[inline(always)]
    fn load(&mut self, row: Row, discount: f64, first: usize) -> f64 {
        let (place, count, mut lost) = (self.leaks.len(), self.entries.len() - 1, 0.0);
        self.left.clear();
        self.right.clear();
        self.run = 0..0;
        if let Some(run) = row.run().filter(|run| first <= run.start && run.end <= first + count) {
            let run = run.start - first..run.end - first;
            self.entries[run.clone()].iter_mut().zip(row.values).for_each(|(entry, value)| *entry = discount * value);
            self.left.extend(run.start as u32..run.end.min(place) as u32);
            self.right.extend(run.start.max(place + 1) as u32..run.end as u32);
            self.run = run;
        } else {
            for (next, probability) in row.iter() {
                let column = next.wrapping_sub(first);
                if column >= count {
                    lost += discount * probability;
                } else if column != place {
                    self.entries[column] = discount * probability;
                    if column < place { self.left.push(column as u32) } else { self.right.push(column as u32) }
                }
            }
        }
        self.longest_followed = 16 * (4 + row.columns.len() + self.fill.most);
        (self.entries[place], self.room) = (0.0, self.fill.most);
        lost
    }

    /// Removes the loaded row's moves to earlier states, and adds it to the factors.
    #[inline(always)]
    fn reduce<const FILLS: bool>(&mut self, mut leak: f64) {
        let (place, mut position) = (self.leaks.len(), 0);
        loop {
            if FILLS
                && let Some(&Reverse(added)) = self.added_left.peek()
                && self.left.get(position).is_none_or(|&own| added < own)
            {
                self.left.insert(position, added);
                self.added_left.pop();
            }
            let Some(column) = self.left.get(position).map(|&column| column as usize) else { break };
            position += 1;
            let mass = self.entries[column];
            leak += mass * self.leaks[column] + (1.0 - self.relaxation) * self.send_on::<FILLS>(column, mass);
        }
        if FILLS {
            self.right.sort_unstable();
        }
        let entries = &mut self.entries[..];
        let mut onward = 1e-150;
        for &column in &self.right {
            onward += entries[column as usize];
        }
        let inverse = (leak + onward).recip();
        let mut take = |column: u32| std::mem::replace(&mut entries[column as usize], ABSENT) * inverse;
        take(place as u32);
        let (beside, others) = match &self.left[..] {
            [others @ .., last] if *last as usize + 1 == place => (take(*last), others),
            others => (0.0, others),
        };
        self.factors.lower.push_row(beside, others, &mut take);
        let (beside, others) = match &self.right[..] {
            [first, others @ ..] if *first as usize == place + 1 => (take(*first), others),
            others => (0.0, others),
        };
        self.factors.upper.push_row(beside, others, &mut take);
        self.leaks.push(leak * inverse);
        self.factors.inverse_pivots.push(inverse);
    }

    /// Sends the `mass` that moves to a removed state on to where that leads, and returns what was dropped.
    #[inline(always)]
    fn send_on<const FILLS: bool>(&mut self, removed: usize, mass: f64) -> f64 {
        let Self { factors, entries, added_left, right, room, fill, leaks, longest_followed, run: present, .. } = self;
        let (beside, row) = (factors.upper.beside[removed], factors.upper.others.row(removed));
        if row.columns.len() > *longest_followed {
            return mass * (1.0 - leaks[removed]).max(0.0);
        }
        let (entries, mut dropped) = (&mut entries[..], 0.0);
        let mut send = |column: usize, mass: f64| {
            let entry = &mut entries[column];
            if FILLS && (*entry < 0.0) & (mass > fill.threshold) & (*room > 0) {
                (*entry, *room) = (0.0, *room - 1);
                if column < leaks.len() { added_left.push(Reverse(column as u32)) } else { right.push(column as u32) }
            }
            dropped += std::hint::select_unpredictable(*entry < 0.0, mass, 0.0);
            *entry += mass;
        };
        if beside != 0.0 {
            send(removed + 1, mass * beside);
        }
        let Some(run) = row.run().filter(|_| !FILLS) else {
            for (column, share) in row.iter() {
                send(column, mass * share);
            }
            return dropped;
        };
        let (may_drop, entries) = (run.start < present.start || run.end > present.end, &mut entries[run]);
        if may_drop && entries.iter().fold(false, |any, &entry| any | (entry < 0.0)) {
            dropped += mass * kernel::sum_by(entries, row.values, |entry, share| if entry < 0.0 { share } else { 0.0 });
        }
        kernel::add_scaled_run(entries, mass, row.values);
        dropped
    }
}
