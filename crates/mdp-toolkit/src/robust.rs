use std::borrow::Cow;

use mdp_analytic::Bounded;
use mdp_control::{Ambiguity, Budget, ControlOptions, RobustMdp};
use mdp_core::{Discount, Mdp, Policy};
use mdp_io::{Dataset, Input, Role, quoted, read_amounts};

use crate::{Criterion, Error, Report, Settings, report::counted};

/// What nature may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RobustSet {
    /// Each pair's probabilities, or the weights of its outcomes, within an L1 budget of its own.
    PairL1,
    /// The same, with one budget for all actions of a state.
    StateL1,
    /// Which outcome each pair has.
    WorstOutcome,
}

/// Nature picks the worst model from a set around the given one.
#[derive(Clone, Debug)]
pub struct Robust {
    /// The kind of set.
    pub set: RobustSet,
    /// The budget wherever `budgets` gives none.
    pub budget: Option<f64>,
    /// A table of `state`, `budget` and, for budgets by pair, `action`.
    pub budgets: Option<Input>,
    /// A table of `state`, `action`, `next_state` and `weight`: the cost of changing each probability; 1 if not listed.
    pub weights: Option<Input>,
    /// Nature picks the best model instead.
    pub optimistic: bool,
    /// Put nature's model in the report.
    pub keeps_model: bool,
}

impl Robust {
    /// A pessimistic set with one budget.
    pub fn new(set: RobustSet, budget: Option<f64>) -> Self {
        Self { set, budget, budgets: None, weights: None, optimistic: false, keeps_model: false }
    }

    fn check(&self, dataset: &Dataset, criterion: Criterion) -> Result<(), Error> {
        let (has_budget, has_outcomes) = (self.budget.is_some() || self.budgets.is_some(), dataset.outcomes.is_some());
        let complaint = match (self.set, criterion) {
            (_, Criterion::Average | Criterion::Discounted(Discount::ONE)) => {
                "--robust needs a discount below 1, or a horizon"
            }
            (_, Criterion::Horizon(..)) if self.keeps_model => {
                "nature's model changes with the step, so it cannot be saved with --horizon"
            }
            (RobustSet::WorstOutcome, _) if has_budget || self.weights.is_some() => {
                "worst-outcome takes no budget and no weights"
            }
            (RobustSet::WorstOutcome, _) if !has_outcomes => {
                return Err(Error::Model("worst-outcome needs a model with an outcome column".to_owned()));
            }
            (RobustSet::PairL1 | RobustSet::StateL1, _) if !has_budget => {
                "say how far nature may go, with --budget or --budgets"
            }
            _ if has_outcomes && (self.weights.is_some() || !dataset.dead_ends.is_empty()) => {
                "a robust model with outcomes can have neither --l1-weights nor dead ends"
            }
            _ => return Ok(()),
        };
        Err(Error::Usage(complaint.to_owned()))
    }

    /// A dead end's worth is given, so nature has no budget there.
    fn ambiguity(&self, dataset: &Dataset, mdp: &Mdp, settings: &Settings) -> Result<Ambiguity, Error> {
        let is_shared = self.set == RobustSet::StateL1;
        let uniform = if self.set == RobustSet::WorstOutcome { Some(f64::INFINITY) } else { self.budget };
        let mut budget = Budget::Uniform(uniform.unwrap_or(0.0));
        if self.budgets.is_some() || !dataset.dead_ends.is_empty() {
            let slots = |state: usize| if is_shared { state..state + 1 } else { mdp.pairs(state) };
            let mut budgets = vec![uniform; if is_shared { mdp.state_count() } else { mdp.pair_count() }];
            for row in self
                .budgets
                .iter()
                .map(|input| read_amounts(input, dataset, &settings.read, Role::Budget))
                .next()
                .transpose()?
                .into_iter()
                .flatten()
            {
                match row.pair {
                    Some(_) if is_shared => {
                        return Err(Error::Model(
                            "s-l1 has one budget for each state, so --budgets must have no action column".to_owned(),
                        ));
                    }
                    Some((action, _)) => {
                        mdp.pair(row.state, action).into_iter().for_each(|pair| budgets[pair] = Some(row.amount))
                    }
                    None => budgets[slots(row.state)].fill(Some(row.amount)),
                }
            }
            for state in 0..mdp.state_count() {
                if dataset.mdp.is_terminal(state) {
                    budgets[slots(state)].fill(Some(0.0));
                } else if budgets[slots(state)].contains(&None) {
                    let label = quoted(dataset.states.get(state));
                    return Err(Error::Model(format!(
                        "--budgets lacks state {label}, or an action of it; list it, or give the rest a --budget"
                    )));
                }
            }
            budget = Budget::Each(budgets.into_iter().flatten().collect());
        }
        Ok(if is_shared { Ambiguity::PerState(budget) } else { Ambiguity::PerPair(budget) })
    }

    fn branch_weights(&self, dataset: &Dataset, mdp: &Mdp, settings: &Settings) -> Result<Option<Vec<f64>>, Error> {
        let Some(input) = &self.weights else { return Ok(None) };
        let mut weights = vec![1.0; mdp.branch_count()];
        for row in read_amounts(input, dataset, &settings.read, Role::Weight)? {
            let Some((pair, next)) = row.pair.and_then(|(action, next)| Some((mdp.pair(row.state, action)?, next)))
            else {
                continue;
            };
            let positions = mdp.branch_range(pair).zip(mdp.branches(pair));
            positions
                .filter(|branch| branch.1.next.state() == next)
                .for_each(|(position, _)| weights[position] = row.amount);
        }
        Ok(Some(weights))
    }

    /// The values of each step under the given policies, or under the best, which are then returned too. `mdp` is the
    /// dataset's model with its dead ends valued.
    pub(crate) fn run(
        &self,
        (dataset, mdp): (&Dataset, &Mdp),
        (criterion, policies): (Criterion, Option<&[Policy]>),
        (settings, options): (&Settings, &ControlOptions),
        report: &mut Report,
    ) -> Result<(Vec<Bounded>, Vec<Policy>), Error> {
        self.check(dataset, criterion)?;
        let (mut mdp, mut outcomes) =
            (Cow::Borrowed(mdp), dataset.outcomes.as_ref().map(|outcomes| Cow::Borrowed(&outcomes.0)));
        if settings.minimize {
            mdp.to_mut().negate_rewards();
            outcomes.iter_mut().for_each(|outcomes| outcomes.to_mut().negate_rewards());
        }
        let (ambiguity, weights) =
            (self.ambiguity(dataset, &mdp, settings)?, self.branch_weights(dataset, &mdp, settings)?);
        let allows_unseen = dataset.counts.is_some();
        let robust = RobustMdp {
            mdp: &mdp,
            outcomes: outcomes.as_deref(),
            ambiguity,
            weights: weights.as_deref(),
            allows_unseen,
            is_optimistic: self.optimistic,
        };
        if allows_unseen {
            let which = if self.optimistic { "best" } else { "worst" };
            report.notes.push(format!("as this is a log, nature may also use an unseen successor: the {which} state, reached with the {which} reward"));
        }
        let (mut values, best) = match (criterion, policies) {
            (Criterion::Horizon(steps, discount), _) => {
                report.fact("method", "robust backward induction");
                let plan = robust.plan(policies, steps, discount, options)?;
                (plan.values, plan.policies)
            }
            (Criterion::Discounted(discount), Some(policies)) => {
                report.fact("method", "policy iteration for nature");
                (vec![robust.evaluate(&policies[0], discount, options)?], Vec::new())
            }
            (Criterion::Discounted(discount), None) => {
                let found = robust.solve(discount, options)?;
                report.fact(
                    "method",
                    format!("partial policy iteration, {}", counted(found.improvements, "improvement")),
                );
                (vec![found.values], vec![found.policy])
            }
            (Criterion::Average, _) => unreachable!("the criterion was checked"),
        };
        if let (Criterion::Discounted(discount), true) = (criterion, self.keeps_model) {
            let mut chosen = robust.chosen_model(&values[0].values, policies.map(|policies| &policies[0]), discount)?;
            if settings.minimize {
                chosen.negate_rewards();
            }
            let labelled = Dataset::labelled(chosen, dataset.states.clone(), dataset.actions.clone());
            report.chosen_model = Some(Box::new(Dataset { initial: dataset.initial.clone(), ..labelled }));
        }
        settings.restore_costs(&mut values);
        Ok((values, best))
    }
}
