//! The robust Bellman operator.

mod mixture;
mod pass;

use std::ops::Range;

use mdp_analytic::{SolveError, System, kernel};
use mdp_core::{
    Branch, Discount, Mdp, ModelError, Next, Policy, SortedBuilder, SparseRows, Transition, relative_error,
};

use super::{Ambiguity, Budget, RobustMdp, response::Responses};
use crate::{
    bellman::Extent,
    reward_scale::{RewardRange, RewardScale},
};
use mixture::Mixture;
use pass::Pass;

pub(super) struct Operator<'a> {
    pub(super) robust: &'a RobustMdp<'a>,
    pub(super) discount: Discount,
    budget: &'a Budget,
    is_shared: bool,
    /// 1, or −1 if nature helps; it then minimises the values' negatives.
    sign: f64,
    /// The outcomes of each pair.
    groups: Vec<Range<usize>>,
    /// The reward of an unseen successor: the one that suits nature best.
    unseen_reward: f64,
    max_reward_magnitude: f64,
    rounding: f64,
}

/// What both sides chose in one pass.
pub(super) struct Choices {
    /// The probability of each pair.
    pub(super) taken: Vec<f64>,
    /// P and the chance of stopping, for each block of states.
    blocks: Vec<(SparseRows, Vec<f64>)>,
}

impl Choices {
    pub(super) fn system(&self, discount: Discount) -> System<'static> {
        let (rows, stops): (Vec<_>, Vec<_>) = self.blocks.iter().map(|block| (&block.0, &block.1[..])).unzip();
        System::of_rows(&rows, &stops.concat(), discount)
    }
}

/// That of the rewards of all branches.
fn reward_extent(mdp: &Mdp) -> Extent {
    let step = kernel::block_length(mdp.pair_count(), mdp.branch_count());
    let block = |pairs: Range<usize>| {
        pairs.fold(Extent::EMPTY, |all, pair| {
            let shared = &mdp.rewards()[pair..pair + usize::from(!mdp.moves().range(pair).is_empty())];
            let rewards = mdp
                .move_rewards(pair)
                .unwrap_or(shared)
                .iter()
                .chain(mdp.endings(pair).iter().map(|ending| &ending.reward));
            rewards.fold(all, |all, &reward| all.join(Extent { low: reward, high: reward }))
        })
    };
    let firsts = (0..mdp.pair_count().max(1)).step_by(step);
    let all = kernel::fold_each(firsts, |_, first| block(first..mdp.pair_count().min(first + step)), Extent::join);
    if mdp.pair_count() == 0 { Extent::ZERO } else { all }
}

impl<'a> Operator<'a> {
    pub(super) fn new(robust: &'a RobustMdp<'a>, discount: Discount) -> Result<Self, SolveError> {
        let mdp = robust.mdp;
        let (budget, is_shared) = match &robust.ambiguity {
            Ambiguity::PerPair(budget) => (budget, false),
            Ambiguity::PerState(budget) => (budget, true),
        };
        let budgets = match budget {
            Budget::Uniform(budget) => std::slice::from_ref(budget),
            Budget::Each(budgets) => {
                ModelError::check_length(
                    "the list of budgets",
                    if is_shared { mdp.state_count() } else { mdp.pair_count() },
                    budgets.len(),
                )?;
                budgets
            }
        };
        let groups: Vec<_> =
            robust.outcomes.iter().flat_map(|outcomes| outcomes.groups()).map(|group| group.1).collect();
        let source = robust.outcomes.map_or(mdp, |outcomes| outcomes.distributions());
        if robust.outcomes.is_some() {
            ModelError::check_length("the list of pairs with outcomes", mdp.pair_count(), groups.len())?;
        }
        if let Some(weights) = robust.weights {
            let items = if robust.outcomes.is_some() { source.pair_count() } else { mdp.branch_count() };
            ModelError::check_length("the list of weights", items, weights.len())?;
        }
        if !budgets.iter().all(|&budget| budget >= 0.0) {
            return Err(SolveError::Parameter { name: "a budget", rule: "0 or more" });
        } else if !robust.weights.unwrap_or_default().iter().all(|weight| (1e-100..1e100).contains(weight)) {
            return Err(SolveError::Parameter { name: "a weight", rule: "from 1e-100 to 1e100" });
        }

        let sign = if robust.is_optimistic { -1.0 } else { 1.0 };
        let rewards = reward_extent(source);
        let unseen_reward = if robust.is_optimistic { rewards.high } else { rewards.low };
        let max_reward_magnitude = rewards.largest();
        let most_actions = (0..mdp.state_count()).map(|state| mdp.pairs(state).len()).max().unwrap_or(0);
        let most_items = groups.iter().map(Range::len).max().unwrap_or(0) + source.most_branches() + 1;
        // Values fall by at most their range, which is twice the largest, over a few roundings for each shift.
        let rounding = relative_error(
            2 * source.roundings() + 8 * most_items * if is_shared { most_actions } else { 1 } + 4 * most_actions + 16,
        );
        Ok(Self { robust, discount, budget, is_shared, sign, groups, unseen_reward, max_reward_magnitude, rounding })
    }

    /// The scale of the rewards for maximizing, or for evaluating `policies`.
    pub(super) fn create_reward_scale(&self, policies: Option<&[Policy]>) -> Result<RewardScale<'_>, ModelError> {
        let scale =
            RewardScale::from_ranges(self.robust.mdp, self.max_reward_magnitude, |pair| self.get_reward_range(pair));
        if let Some(policies) = policies { scale.restrict_to(policies) } else { Ok(scale) }
    }

    /// Nature can keep the nominal distribution, so the nominal reward is one end of the range.
    fn get_reward_range(&self, pair: usize) -> RewardRange {
        let robust = self.robust;
        let source = robust.outcomes.map_or(robust.mdp, |outcomes| outcomes.distributions());
        let source_pairs = self.groups.get(pair).cloned().unwrap_or(pair..pair + 1);
        let rewards = source_pairs.flat_map(|pair| source.branches(pair)).map(|branch| branch.reward);
        let rewards = rewards.chain(robust.allows_unseen.then_some(self.unseen_reward));
        let extent = rewards.fold(Extent::EMPTY, |extent, reward| extent.join(Extent { low: reward, high: reward }));
        let nominal = robust.mdp.rewards()[pair];
        RewardRange {
            low: if robust.is_optimistic { nominal } else { extent.low },
            high: if robust.is_optimistic { extent.high } else { nominal },
            magnitude: extent.largest(),
        }
    }

    /// Bounds the rounding error of one backup, for rewards up to `max_reward` and values up to `max_value` in size.
    pub(super) fn bound_error(&self, max_reward: f64, max_value: f64) -> f64 {
        let magnitude = max_reward + max_value;
        self.rounding * magnitude + if magnitude > 0.0 { 1e-180 } else { 0.0 }
    }

    fn unseen(&self, values: &[f64]) -> Option<Branch> {
        let ending = self.robust.mdp.has_endings().then_some(Next::Terminated(None));
        let all = (0..values.len() as u32).map(Next::State).chain(ending).take_while(|_| self.robust.allows_unseen);
        let next =
            all.min_by(|left, right| (self.sign * left.value(values)).total_cmp(&(self.sign * right.value(values))))?;
        Some(Branch { next, probability: 0.0, reward: self.unseen_reward })
    }

    fn pass(&'a self, values: &'a [f64], unseen: Option<Branch>) -> Pass<'a> {
        Pass {
            operator: self,
            values,
            unseen,
            responses: Responses::default(),
            nominal: Vec::new(),
            first_nominal: 0,
            rivals: Vec::new(),
            probabilities: Vec::new(),
        }
    }

    /// Writes Tv to `backups`: for the given probabilities of the pairs, or else for the best.
    pub(super) fn backup(&self, values: &[f64], policy: Option<&[f64]>, backups: &mut [f64]) -> Choices {
        let (mdp, unseen) = (self.robust.mdp, self.unseen(values));
        let blocks = kernel::fold_blocks(
            [backups],
            mdp.branch_count(),
            #[inline(always)]
            |offset, [backups]| {
                let (mut pass, mut mixture) = (self.pass(values, unseen), Mixture::default());
                let mut rows = SparseRows::with_capacity(
                    backups.len(),
                    backups.len() * mdp.branch_count().div_ceil(mdp.pair_count().max(1)),
                );
                let (mut stops, mut taken) = (Vec::with_capacity(backups.len()), Vec::with_capacity(backups.len()));
                for (state, backup) in (offset..).zip(backups) {
                    *backup = pass.respond(state, policy, false);
                    for curve in pass.responses.curves.iter().filter(|curve| curve.share > 0.0) {
                        taken.push((curve.pair, curve.share));
                    }
                    stops.push(f64::from(mdp.is_terminal(state)) + pass.push_row(&mut rows, &mut mixture));
                }
                vec![((rows, stops), taken)]
            },
            |mut all, more| {
                all.extend(more);
                all
            },
        );
        let mut taken = vec![0.0; mdp.pair_count()];
        blocks.iter().flat_map(|block| &block.1).for_each(|&(pair, share)| taken[pair] = share);
        Choices { taken, blocks: blocks.into_iter().map(|block| block.0).collect() }
    }

    pub(super) fn chosen_model(&self, values: &[f64], policy: Option<&[f64]>) -> Result<Mdp, SolveError> {
        let mdp = self.robust.mdp;
        let mut builder = SortedBuilder::new(mdp.state_count(), mdp.action_count())?;
        let (mut pass, mut transition) = (self.pass(values, self.unseen(values)), Transition::new());
        for state in 0..mdp.state_count() {
            pass.respond(state, policy, true);
            pass.responses.curves.sort_by_key(|curve| curve.pair);
            for index in 0..pass.responses.curves.len() {
                transition.clear();
                pass.for_each_branch(index, |branch| _ = transition.add(branch));
                builder.push(
                    state,
                    mdp.actions()[pass.responses.curves[index].pair] as usize,
                    transition.branches(),
                )?;
            }
        }
        Ok(builder.finish())
    }
}
