mod from_arrays;
mod means;

use std::{borrow::Cow, sync::Arc};

use mdp_core::{Mdp, ModelError, Policy, SparseRows};

use crate::{DistinctRows, SolveError, chosen, kernel, merge::merged, moves::Moves};

use means::{Means, means};

/// Stands for the pair of a state that takes no action.
pub const NO_PAIR: u32 = u32::MAX;

/// The Markov chain that a policy makes of a model: P_π and r_π.
///
/// ```
/// # use {mdp_analytic::Chain, mdp_core::{MdpBuilder, Policy}};
/// let mdp = MdpBuilder::new().add_row(0, 0, 0, 1.0, 0.0).add_row(0, 1, 1, 1.0, 4.0).build()?;
/// let chain = Chain::new(&mdp, &Policy::uniform(&mdp))?;
/// assert_eq!(chain.rewards(), [2.0, 0.0]);
/// assert_eq!(chain.dense_transitions(), [0.5, 0.5, 0.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chain<'a> {
    pub(crate) moves: Arc<Moves<'a>>,
    /// The probability of stopping at each state, which is 1 at a terminal one.
    pub(crate) stops: Vec<f64>,
    pub(crate) rewards: Vec<f64>,
    pub(crate) reward_magnitudes: Vec<f64>,
    /// The most roundings between a stored probability and the exact model's.
    pub(crate) roundings: usize,
    /// The most entries that a pass adds up for one state.
    pub(crate) longest_sum: usize,
    /// An error that every solve on this chain returns.
    pub(crate) validity: Result<(), ModelError>,
}

impl<'a> Chain<'a> {
    /// The chain of a policy.
    ///
    /// # Errors
    /// If the policy takes an invalid action, or leaves out a state that has a choice.
    pub fn new(mdp: &'a Mdp, policy: &Policy) -> Result<Self, SolveError> {
        kernel::in_pool(mdp.branch_count(), || Ok(Self::of_shares(mdp, policy.pair_shares(mdp)?)))
    }

    /// The chain that takes each pair in proportion to its entry in `weights`, as [`Policy::proportional`] does.
    ///
    /// If the weights define no policy, because of their length, a negative or non-finite entry, or a state with several
    /// actions that all have weight 0, then the rewards are NaN and every solve returns the cause as an error.
    #[doc(alias = "from_pair_weights")]
    pub fn mixing(mdp: &'a Mdp, weights: Vec<f64>) -> Self {
        let build = || {
            ModelError::check_length("the list of weights", mdp.pair_count(), weights.len())?;
            Ok(Self::of_shares(mdp, Policy::proportional(mdp, |pair| weights[pair]).pair_shares(mdp)?))
        };
        build().unwrap_or_else(|error| Self {
            rewards: vec![f64::NAN; mdp.state_count()],
            validity: Err(error),
            ..Self::choosing(mdp, &vec![NO_PAIR; mdp.state_count()])
        })
    }

    fn of_shares(mdp: &'a Mdp, probabilities: Cow<[f64]>) -> Self {
        if probabilities.iter().all(|&probability| probability == 0.0 || probability == 1.0) {
            let chosen = |state| mdp.pairs(state).find(|&pair| probabilities[pair] == 1.0);
            return Self::choosing(
                mdp,
                &(0..mdp.state_count()).map(|s| chosen(s).map_or(NO_PAIR, |p| p as u32)).collect::<Vec<_>>(),
            );
        }
        let (Means { stops, rewards, reward_magnitudes }, most_actions) = means(mdp, &probabilities);
        let mixed = Moves::Mixed { mdp, probabilities: Cow::Borrowed(&probabilities), distinct: None };
        let distinct = DistinctRows::for_chain(mdp);
        let moves = if distinct.is_some() { None } else { merged(&mixed) };
        let longest_sum = match &moves {
            Some(Moves::Sparse(rows) | Moves::Joined(rows)) => kernel::fold_each(
                rows.blocks.iter(),
                #[inline(always)]
                |_, rows| rows.longest_row(),
                usize::max,
            ),
            Some(_) => mdp.state_count(),
            None => mdp.most_branches() + most_actions,
        };
        let moves =
            moves.unwrap_or_else(|| Moves::Mixed { mdp, probabilities: probabilities.into_owned().into(), distinct });
        let roundings = mdp.roundings() + 3 * most_actions + 2;
        Self { moves: Arc::new(moves), stops, rewards, reward_magnitudes, roundings, longest_sum, validity: Ok(()) }
    }

    /// The chain that takes one pair in each state, or stops there if it is [`NO_PAIR`].
    ///
    /// # Panics
    /// Unless there is a pair of the model for each state.
    pub fn choosing(mdp: &Mdp, pairs: &[u32]) -> Self {
        assert_eq!(pairs.len(), mdp.state_count());
        let pick = |of: &[f64]| pairs.iter().map(|&pair| of.get(pair as usize).copied().unwrap_or(0.0)).collect();
        let (rewards, reward_magnitudes) = (pick(mdp.rewards()), pick(mdp.reward_magnitudes()));
        let stops = pairs.iter().map(|&pair| chosen::stop(mdp, pair)).collect();
        let (roundings, longest_sum) = (mdp.roundings(), mdp.most_branches());
        Self {
            moves: Arc::new(Moves::Sparse(chosen::gather(mdp, pairs))),
            stops,
            rewards,
            reward_magnitudes,
            roundings,
            longest_sum,
            validity: Ok(()),
        }
    }

    /// The number of states.
    pub fn state_count(&self) -> usize {
        self.stops.len()
    }

    /// r_π.
    pub fn rewards(&self) -> &[f64] {
        &self.rewards
    }

    /// P_π in compressed rows.
    pub fn transitions(&self) -> SparseRows {
        self.moves.to_rows()
    }

    /// P_π as a row-major S×S array.
    pub fn dense_transitions(&self) -> Vec<f64> {
        if let Moves::Dense { entries, .. } = &*self.moves {
            return entries.to_vec();
        }
        let count = self.state_count();
        let mut entries = vec![0.0; count * count];
        for (state, row) in entries.chunks_mut(count.max(1)).enumerate() {
            self.moves.for_each_part(state, |weight, part| part.iter().for_each(|(next, p)| row[next] += weight * p));
        }
        entries
    }
}
