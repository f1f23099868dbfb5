//! Nature's problem in one state: minimise p·z within a weighted L1 distance of the nominal p.
//!
//! The least value is a convex, piecewise linear function of the budget. Each piece is a *shift* of mass from one item
//! to another, and nature makes the shifts in order of what they gain for each unit of budget.

use std::ops::Range;

use mdp_core::cpu::Sorter;

use crate::bellman::ordered_bits;

/// A successor or an outcome.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) value: f64,
    pub(super) probability: f64,
    pub(super) weight: f64,
}

#[derive(Clone, Copy, Debug)]
struct Shift {
    from: usize,
    to: usize,
    mass: f64,
    cost: f64,
    /// The fall in value for each unit of budget.
    rate: f64,
}

/// One action's items and shifts.
#[derive(Clone, Debug)]
pub(super) struct Curve {
    pub(super) pair: usize,
    items: Range<usize>,
    shifts: Range<usize>,
    nominal: f64,
    /// The budget that nature spends on it.
    pub(super) spent: f64,
    /// The probability of the action.
    pub(super) share: f64,
}

/// The actions of one state.
#[derive(Default)]
pub(super) struct Responses {
    items: Vec<Item>,
    shifts: Vec<Shift>,
    pub(super) curves: Vec<Curve>,
    donors: Vec<(f64, usize)>,
    fronts: Vec<(usize, f64)>,
    sorter: Sorter<i64>,
}

/// Rates below this gain nothing that a float can show, and their inverses would overflow.
const LEAST_RATE: f64 = 1e-290;

impl Responses {
    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.shifts.clear();
        self.curves.clear();
    }

    /// Adds an action with the items that `fill` appends and the shifts that `budget` could pay for. Returns its value
    /// if it gets all of that budget.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        pair: usize,
        budget: f64,
        is_weighted: bool,
        fill: impl FnOnce(&mut Vec<Item>),
    ) -> f64 {
        let (first_item, first_shift) = (self.items.len(), self.shifts.len());
        fill(&mut self.items);
        if is_weighted {
            self.weighted_shifts(first_item)
        } else {
            self.even_shifts(first_item, budget)
        }
        let nominal = self.items[first_item..].iter().fold(0.0, |sum, item| sum + item.probability * item.value);
        let (items, shifts) = (first_item..self.items.len(), first_shift..self.shifts.len());
        self.curves.push(Curve { pair, items, shifts, nominal, spent: budget, share: 0.0 });
        self.value(&self.curves[self.curves.len() - 1])
    }

    /// With equal weights, the lowest item takes mass from the highest ones in turn.
    #[inline(always)]
    fn even_shifts(&mut self, first: usize, mut budget: f64) {
        let items = &self.items[first..];
        let order = self.sorter.order(items.iter().map(
            #[inline(always)]
            |item| ordered_bits(item.value),
        ));
        let Some((to, donors)) = order.split_first().map(|(&to, donors)| (to as usize, donors)) else { return };
        for from in donors.iter().rev().map(|&from| from as usize) {
            let rate = (items[from].value - items[to].value) / 2.0;
            if rate < LEAST_RATE {
                return;
            }
            let mass = items[from].probability;
            if mass > 0.0 {
                self.shifts.push(Shift { from, to, mass, cost: 2.0 * mass, rate });
            }
            budget -= 2.0 * mass;
            if budget < 0.0 {
                return;
            }
        }
    }

    /// At a price λ for the budget, the receiver is the item with the least z + λ·w, and an item gives up its mass once
    /// z − λ·w exceeds that. As λ falls, donors join and the receiver changes to lower, costlier ones.
    fn weighted_shifts(&mut self, first: usize) {
        let items = &self.items[first..];
        let lightest = |&left: &usize, &right: &usize| {
            (items[left].weight, items[left].value).partial_cmp(&(items[right].weight, items[right].value))
        };
        let Some(start) =
            (0..items.len()).min_by(|left, right| lightest(left, right).unwrap_or(std::cmp::Ordering::Equal))
        else {
            return;
        };
        // The receivers, each with the price at which it takes over.
        self.fronts.clear();
        self.fronts.push((start, f64::INFINITY));
        while let Some(&(last, price)) = self.fronts.last() {
            let is_lower =
                |&next: &usize| items[next].value < items[last].value && items[next].weight > items[last].weight;
            let takes_over = |next: usize| {
                (next, ((items[last].value - items[next].value) / (items[next].weight - items[last].weight)).min(price))
            };
            let best = (0..items.len())
                .filter(is_lower)
                .map(takes_over)
                .max_by(|a, b| a.1.total_cmp(&b.1).then(items[b.0].value.total_cmp(&items[a.0].value)));
            let Some(next) = best.filter(|next| next.1 >= LEAST_RATE) else { break };
            self.fronts.push(next);
        }
        let gives_at = |item: &Item| {
            self.fronts
                .iter()
                .map(|&(to, _)| (item.value - items[to].value) / (item.weight + items[to].weight))
                .fold(0.0, f64::max)
        };
        self.donors.clear();
        self.donors.extend(
            items
                .iter()
                .map(gives_at)
                .zip(0..)
                .filter(|&(rate, from)| rate >= LEAST_RATE && items[from].probability > 0.0),
        );
        self.donors.sort_unstable_by(|left, right| right.0.total_cmp(&left.0));

        let (mut to, mut moved, mut receivers) = (start, 0.0, self.fronts[1..].iter().peekable());
        for donor in self.donors.iter().map(Some).chain([None]) {
            while let Some(&(next, rate)) =
                receivers.next_if(|receiver| donor.is_none_or(|donor| receiver.1 >= donor.0))
            {
                let cost = moved * (items[next].weight - items[to].weight);
                self.shifts.extend((cost > 0.0).then_some(Shift { from: to, to: next, mass: moved, cost, rate }));
                to = next;
            }
            if let Some(&(rate, from)) = donor {
                let mass = items[from].probability;
                self.shifts.push(Shift { from, to, mass, cost: mass * (items[from].weight + items[to].weight), rate });
                moved += mass;
            }
        }
    }

    /// Each shift that the curve's budget reaches, and the budget that it gets.
    #[inline(always)]
    fn paid(&self, curve: &Curve) -> impl Iterator<Item = (&Shift, f64)> {
        self.shifts[curve.shifts.clone()].iter().scan(curve.spent, |left, shift| {
            let paid = shift.cost.min(*left);
            *left -= paid;
            (paid > 0.0).then_some((shift, paid))
        })
    }

    #[inline(always)]
    pub(super) fn value(&self, curve: &Curve) -> f64 {
        self.paid(curve).fold(curve.nominal, |value, (shift, paid)| value - shift.rate * paid)
    }

    /// The probabilities of the curve's items once nature has spent its budget.
    #[inline(always)]
    pub(super) fn probabilities(&self, curve: &Curve, probabilities: &mut Vec<f64>) {
        probabilities.clear();
        probabilities.extend(self.items[curve.items.clone()].iter().map(|item| item.probability));
        for (shift, paid) in self.paid(curve) {
            let mass = (shift.mass * (paid / shift.cost)).min(probabilities[shift.from]);
            probabilities[shift.from] -= mass;
            probabilities[shift.to] += mass;
        }
    }

    /// Spends a shared budget where it costs the policy most, given each curve's share.
    pub(super) fn spend_against_policy(&mut self, mut budget: f64) {
        self.donors.clear();
        for curve in &mut self.curves {
            curve.spent = 0.0;
            self.donors.extend(curve.shifts.clone().map(|shift| (curve.share * self.shifts[shift].rate, shift)));
        }
        self.donors.sort_by(|left, right| right.0.total_cmp(&left.0));
        for &(_, shift) in &self.donors {
            let paid = self.shifts[shift].cost.min(budget);
            let owner = self.curves.partition_point(|curve| curve.shifts.end <= shift);
            self.curves[owner].spent += paid;
            budget -= paid;
        }
    }

    /// The saddle point of a shared budget: nature presses the best actions down to one level, and the policy takes
    /// each in proportion to the budget that a further fall would cost. Sets each curve's share, and returns the level.
    pub(super) fn level(&mut self, mut budget: f64) -> f64 {
        let Self { curves, shifts, fronts, .. } = self;
        // For each curve, its present shift and the value at which that began.
        fronts.clear();
        fronts.extend(curves.iter().map(|curve| (curve.shifts.start, curve.nominal)));
        curves.iter_mut().for_each(|curve| curve.spent = 0.0);
        let mut level = curves.iter().fold(f64::NEG_INFINITY, |level, curve| level.max(curve.nominal));
        loop {
            let (mut next_level, mut price) = (f64::NEG_INFINITY, 0.0);
            for index in 0..curves.len() {
                let (curve, (shift, top)) = (&mut curves[index], &mut fronts[index]);
                let bottom = |shift: usize, top: f64| top - shifts[shift].rate * shifts[shift].cost;
                while *shift < curve.shifts.end && bottom(*shift, *top) >= level {
                    (*shift, *top) = (*shift + 1, bottom(*shift, *top));
                }
                if curve.nominal < level {
                    (curve.share, next_level) = (0.0, next_level.max(curve.nominal));
                } else if *shift < curve.shifts.end {
                    (curve.share, next_level) = (shifts[*shift].rate.recip(), next_level.max(bottom(*shift, *top)));
                    price += curve.share;
                } else {
                    // This action can fall no further.
                    curves.iter_mut().enumerate().for_each(|(other, curve)| curve.share = f64::from(other == index));
                    return level;
                }
            }
            let is_last = (level - next_level) * price >= budget || !level.is_finite() || next_level.is_nan();
            let fall = if is_last { budget / price } else { level - next_level };
            curves.iter_mut().for_each(|curve| curve.spent += fall * curve.share);
            if is_last {
                curves.iter_mut().for_each(|curve| curve.share /= price);
                return level - fall;
            }
            (level, budget) = (next_level, budget - fall * price);
        }
    }
}
