//! Averages over the long run, by renewal.
//!
//! Each closed class gets an *anchor*, and the chain is made to stop at anchors. The long-run mean of anything over a
//! class is its expected sum over one excursion from the anchor, divided by the excursion's expected length. This needs
//! no aperiodicity and works for any number of classes.

use mdp_core::{Discount, ModelError, relative_error};

use crate::{
    Backend, Bounded, Chain, Options, Request, Side, SolveError, System, Tolerance, certified::Certified,
    classes::Classes, kernel, moves::Moves,
};

/// The long-run reward per step from each state, and the total by which the rewards from it exceed that.
#[derive(Clone, Debug, PartialEq)]
pub struct GainAndBias {
    /// g = P* r.
    pub gain: Bounded,
    /// h, with g + h = r + P h and P* h = 0.
    pub bias: Bounded,
}

/// The long-run behaviour of a chain. After it stops, it earns 0 a step.
///
/// ```
/// # use {mdp_analytic::{Auto, Chain, LongRun, Options}, mdp_core::{MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 1, 1.0, 4.0).add_row(1, 0, 0, 1.0, 0.0).build()?;
/// let chain = Chain::new(&mdp, &Policy::uniform(&mdp))?;
/// let found = LongRun::new(&chain, &Auto, &Options::default())?.gain_and_bias()?;
/// assert_eq!((found.gain.values, found.bias.values), (vec![2.0, 2.0], vec![1.0, -1.0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LongRun<'a> {
    chain: &'a Chain<'a>,
    classes: Classes,
    /// For each closed class, its anchor and the anchor's own moves.
    anchors: Vec<(usize, Vec<(usize, f64)>)>,
    certified: Certified<'a>,
    tolerance: Tolerance,
    /// The expected steps until an anchor or the end, and how exactly they were asked for.
    lengths: Option<(Bounded, f64)>,
}

impl<'a> LongRun<'a> {
    /// Finds the closed classes and their anchors.
    ///
    /// # Errors
    /// If the back end refuses the chain's size, or the monitor cancels.
    pub fn new(chain: &'a Chain<'a>, backend: &dyn Backend, options: &Options) -> Result<Self, SolveError> {
        options.tolerance.validate()?;
        chain.validity.clone()?;
        let moves = chain.moves.formed();
        let classes = Classes::new(chain, &moves);
        let anchors = busiest_states(chain, &moves, &classes, backend, options)?;
        let mut is_anchor = vec![false; chain.state_count()];
        anchors.iter().for_each(|&anchor| is_anchor[anchor] = true);
        let certified = Certified::stopped(chain, &moves, |state| is_anchor[state], backend, &options.monitor);
        let anchors = anchors.into_iter().map(|anchor| (anchor, moves.row(anchor).iter().collect())).collect();
        Ok(Self { chain, classes, anchors, certified, tolerance: options.tolerance, lengths: None })
    }

    /// The linear method last used, in a few words.
    pub fn method(&self) -> &'static str {
        self.certified.solver.method()
    }

    /// Whether the long run is the same from every state: one class is closed, and the chain never stops.
    pub fn forgets_its_start(&self) -> bool {
        self.anchors.len() == 1 && self.chain.stops.iter().all(|&stop| stop == 0.0)
    }

    /// The gain and the bias.
    ///
    /// # Errors
    /// If the tolerance cannot be proven.
    pub fn gain_and_bias(&mut self) -> Result<GainAndBias, SolveError> {
        // An error in the gain adds up over a whole excursion in the bias.
        let share = match self.tolerance {
            Tolerance::Relative(share) if share > 0.0 => share / (16.0 * self.lengths(1e-2)?.largest().max(1.0)),
            _ => 0.0,
        };
        let (rewards, mut errors) = (&self.chain.rewards, self.chain.reward_errors());
        let gain = self.limit_of(rewards, &errors, share)?;
        let excess: Vec<f64> = rewards.iter().zip(&gain.values).map(|(reward, gain)| reward - gain).collect();
        errors
            .iter_mut()
            .zip(&excess)
            .for_each(|(error, excess)| *error += gain.error_bound + f64::EPSILON * excess.abs());
        let mut bias = self.until_anchor(&excess, &errors, share)?;
        // A mean of errors is no larger than the largest, so they need not pass through the solve.
        let offset = self.limit_of(&bias.values, &vec![0.0; excess.len()], share.max(self.harmless_share(&bias)))?;
        bias.error_bound = 2.0 * bias.error_bound + offset.error_bound + 2.0 * f64::EPSILON * bias.largest();
        kernel::add_scaled(&mut bias.values, -1.0, &offset.values);
        let scale = gain.largest().max(bias.largest()).max(kernel::largest(&self.chain.reward_magnitudes));
        self.tolerance.accept_floor(bias.error_bound.max(gain.error_bound), scale)?;
        Ok(GainAndBias { gain, bias })
    }

    /// The share to which the long-run mean of `bias` may be solved, so as to add a sixteenth to the error that it has.
    fn harmless_share(&self, bias: &Bounded) -> f64 {
        let Some((lengths, _)) = &self.lengths else { return 0.0 };
        // The error is a share of a sum over the longest way to an anchor, and is divided by an excursion's length.
        let longest = lengths.largest().max(1.0);
        let shortest = (0..self.anchors.len()).map(|index| self.excursion_length(index).0).fold(longest, f64::min);
        bias.error_bound / bias.largest().max(bias.error_bound).max(f64::MIN_POSITIVE) * shortest / (16.0 * longest)
    }

    /// The long-run share of time in each state, from an initial distribution. Mass that stops counts nowhere.
    ///
    /// # Errors
    /// If the length is wrong, or the tolerance cannot be proven.
    pub fn distribution(&mut self, initial: &[f64]) -> Result<Bounded, SolveError> {
        let count = self.chain.state_count();
        ModelError::check_length("the initial distribution", count, initial.len())?;
        let tightest = Tolerance::Relative(0.0);
        let arrivals = self.certified.solve(Side::Transposed, initial.into(), vec![0.0; count], tightest)?;
        let mut departures = vec![0.0; count];
        self.anchors
            .iter()
            .flat_map(|anchor| &anchor.1)
            .for_each(|&(next, probability)| departures[next] = probability);
        let errors = departures.iter().map(|share| relative_error(self.chain.roundings) * share).collect();
        let visits = self.certified.solve(Side::Transposed, departures.into(), errors, tightest)?;
        self.lengths(0.0)?;
        let mut shares = Bounded { values: vec![0.0; count], error_bound: 0.0 };
        for (index, &class) in self.classes.closed.iter().enumerate() {
            let (length, length_error) = self.excursion_length(index);
            let reach = arrivals.values[self.anchors[index].0].max(0.0);
            for state in self.classes.components.members(class) {
                let (share, error) =
                    quotient((visits.values[state].max(0.0), visits.error_bound), (length, length_error));
                shares.values[state] = reach * share;
                let error = reach * (error + f64::EPSILON * share) + arrivals.error_bound * (share + error);
                shares.error_bound = shares.error_bound.max(error);
            }
        }
        self.tolerance.accept_floor(shares.error_bound, kernel::sum(initial))?;
        Ok(shares)
    }

    /// The long-run mean of `amounts` in each closed class, with its error bound.
    pub(crate) fn class_means(
        &mut self,
        amounts: &[f64],
        errors: &[f64],
        share: f64,
    ) -> Result<Vec<(f64, f64)>, SolveError> {
        if self.anchors.is_empty() {
            return Ok(Vec::new());
        }
        self.lengths(share)?;
        let recurrent = |of: &[f64]| -> Vec<f64> {
            of.iter().enumerate().map(|(state, &x)| if self.classes.is_recurrent(state) { x } else { 0.0 }).collect()
        };
        let sums = self.until_anchor(&recurrent(amounts), &recurrent(errors), share)?;
        let mean = |index: usize| {
            let anchor = self.anchors[index].0;
            quotient(self.over_excursion(index, (amounts[anchor], errors[anchor]), &sums), self.excursion_length(index))
        };
        Ok((0..self.anchors.len()).map(mean).collect())
    }

    /// P*·`amounts`: the long-run mean from each state.
    fn limit_of(&mut self, amounts: &[f64], errors: &[f64], share: f64) -> Result<Bounded, SolveError> {
        let means = self.class_means(amounts, errors, share)?;
        let worst = means.iter().fold(0.0_f64, |worst, mean| worst.max(mean.1));
        let count = amounts.len();
        let mut limit = if self.forgets_its_start() {
            Bounded { values: vec![means[0].0; count], error_bound: 0.0 }
        } else {
            let mut at_anchors = vec![0.0; count];
            self.anchors.iter().zip(&means).for_each(|(anchor, mean)| at_anchors[anchor.0] = mean.0);
            self.certified.solve(Side::Direct, at_anchors.into(), vec![0.0; count], Tolerance::Relative(share))?
        };
        for (&class, mean) in self.classes.closed.iter().zip(&means) {
            self.classes.components.members(class).for_each(|state| limit.values[state] = mean.0);
        }
        limit.error_bound += worst;
        Ok(limit)
    }

    /// The expected sum of `amounts` before the chain first stands on an anchor.
    fn until_anchor(&mut self, amounts: &[f64], errors: &[f64], share: f64) -> Result<Bounded, SolveError> {
        let (mut amounts, mut errors) = (amounts.to_vec(), errors.to_vec());
        self.anchors.iter().for_each(|&(anchor, _)| (amounts[anchor], errors[anchor]) = (0.0, 0.0));
        self.certified.solve(Side::Direct, amounts.into(), errors, Tolerance::Relative(share))
    }

    fn lengths(&mut self, share: f64) -> Result<&Bounded, SolveError> {
        let count = self.chain.state_count();
        let known = match self.lengths.take() {
            Some(known) if known.1 <= share => known,
            _ => (self.until_anchor(&vec![1.0; count], &vec![0.0; count], share)?, share),
        };
        Ok(&self.lengths.insert(known).0)
    }

    fn excursion_length(&self, index: usize) -> (f64, f64) {
        self.over_excursion(index, (1.0, 0.0), &self.lengths.as_ref().expect("lengths are solved first").0)
    }

    /// What the step from an anchor adds, plus the `rest` from wherever it leads.
    fn over_excursion(&self, index: usize, first: (f64, f64), rest: &Bounded) -> (f64, f64) {
        let (anchor, moves) = &self.anchors[index];
        let away = || moves.iter().filter(|next| next.0 != *anchor);
        let terms = || away().map(|&(next, probability)| probability * rest.values[next]);
        let magnitude = first.0.abs() + terms().map(f64::abs).sum::<f64>();
        let rounding = relative_error(self.chain.roundings + moves.len() + 2);
        let inherited = rest.error_bound * away().map(|next| next.1).sum::<f64>() * (1.0 + rounding);
        (first.0 + terms().sum::<f64>(), first.1 + inherited + rounding * magnitude)
    }
}

/// Divides numbers given with their error bounds. The divisor is truly at least 1.
fn quotient((top, top_error): (f64, f64), (bottom, bottom_error): (f64, f64)) -> (f64, f64) {
    let value = top / bottom;
    let error = (top_error + value.abs() * bottom_error) / (bottom - bottom_error).max(1.0);
    (value, error * (1.0 + relative_error(4)) + f64::EPSILON * value.abs())
}

/// A much visited state of each closed class. Excursions from a rare one would be too long to bound.
fn busiest_states(
    chain: &Chain,
    moves: &Moves,
    classes: &Classes,
    backend: &dyn Backend,
    options: &Options,
) -> Result<Vec<usize>, SolveError> {
    let count = chain.state_count();
    let mut visits: Vec<f64> = (0..count).map(|state| f64::from(classes.is_recurrent(state))).collect();
    let can_wander = |&class: &usize| classes.components.members(class).any(|state| moves.row(state).columns.len() > 1);
    if classes.closed.iter().any(can_wander) {
        let horizon = (16 * count).max(10_000) as f64;
        let system = System::new(chain, Discount::new(1.0 - 1.0 / horizon)?);
        let request = Request {
            side: Side::Transposed,
            rhs: &visits,
            absolute: 0.1,
            relative: 1e-2 / horizon,
            monitor: &options.monitor,
        };
        visits = backend.solver().solve_unscaled(&system, request)?;
    }
    let busiest = |&class: &usize| classes.components.members(class).max_by(|&a, &b| visits[a].total_cmp(&visits[b]));
    Ok(classes.closed.iter().filter_map(busiest).collect())
}
