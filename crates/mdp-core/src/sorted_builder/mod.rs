mod compressed;
mod derived;

use crate::{
    Branch, MAX_STATES, Mdp, ModelError, Next, SUM_TOLERANCE, SparseRows, divisor_to_one, rounding::settle_reward,
};

/// Builds a large model at the speed of copying, from pairs that come in order.
///
/// ```
/// use mdp_core::{Branch, Next, SortedBuilder};
///
/// let mut builder = SortedBuilder::new(2, 1)?;
/// builder.push(0, 0, &[Branch { next: Next::State(1), probability: 1.0, reward: 3.0 }])?;
/// assert_eq!(builder.finish().rewards(), [3.0]);
/// # Ok::<(), mdp_core::ModelError>(())
/// ```
#[derive(Debug)]
pub struct SortedBuilder {
    mdp: Mdp,
    state_count: usize,
    last_pair: Option<(usize, usize)>,
    normalize: bool,
    move_capacity: usize,
    derived: Vec<Branch>,
    unusual: Vec<Branch>,
}

/// What one pass learns of a pair's branches.
struct Survey {
    count: usize,
    sum: f64,
    /// The reward, if all pay the same.
    shared_reward: Option<f64>,
    /// Whether all are possible moves with finite rewards, in order and in range.
    is_plain: bool,
}

impl Survey {
    #[inline(always)]
    fn of(branches: impl Iterator<Item = Branch> + Clone, state_count: usize) -> Self {
        let first_reward = branches.clone().next().map_or(0.0, |first| first.reward);
        let (mut count, mut sum, mut is_even, mut is_plain, mut last) = (0, 0.0, true, true, -1);
        for Branch { next, probability, reward } in branches {
            let next = if let Next::State(next) = next { i64::from(next) } else { -1 };
            is_plain &= (next > last) & (probability > 0.0) & reward.is_finite();
            (count, sum, is_even, last) = (count + 1, sum + probability, is_even & (reward == first_reward), next);
        }
        Self {
            count,
            sum,
            shared_reward: is_even.then_some(first_reward),
            is_plain: is_plain && last < state_count as i64,
        }
    }
}

impl SortedBuilder {
    /// Starts a model in which every state is terminal.
    ///
    /// # Errors
    /// [`ModelError::TooLarge`] past [`MAX_STATES`].
    pub fn new(state_count: usize, action_count: usize) -> Result<Self, ModelError> {
        let count = state_count.max(action_count);
        if count > MAX_STATES {
            return Err(ModelError::TooLarge { count });
        }
        let mdp = Mdp {
            action_count,
            first_pairs: Vec::with_capacity(state_count + 1),
            actions: Vec::new(),
            rewards: Vec::new(),
            reward_magnitudes: Vec::new(),
            moves: SparseRows::new(),
            move_rewards: Vec::new(),
            first_endings: Vec::new(),
            endings: Vec::new(),
            most_branches: 0,
            inherited_roundings: 0,
        };
        Ok(Self {
            mdp,
            state_count,
            last_pair: None,
            normalize: false,
            move_capacity: 0,
            derived: Vec::new(),
            unusual: Vec::new(),
        })
    }

    /// Whether to rescale probabilities whatever their sum, which lets them be counts or weights.
    pub fn normalizing(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// Makes room for this many pairs and moves in all.
    pub fn with_capacity(mut self, pairs: usize, moves: usize) -> Self {
        if self.mdp.actions.is_empty() {
            self.mdp.moves = SparseRows::with_capacity(pairs, moves);
        }
        self.move_capacity = moves;
        self.mdp.actions.reserve(pairs);
        self.mdp.rewards.reserve(pairs);
        self.mdp.reward_magnitudes.reserve(pairs);
        self
    }

    /// Adds the next pair. Branches of probability 0 are left out, and a pair with no others stays invalid.
    ///
    /// # Errors
    /// If pairs or branches are out of order or range, a number is not finite, a probability is negative, or the
    /// probabilities do not sum to 1 within [`SUM_TOLERANCE`].
    pub fn push(&mut self, state: usize, action: usize, branches: &[Branch]) -> Result<(), ModelError> {
        self.push_from(state, action, branches.iter().copied())
    }

    /// As [`push`](Self::push), from branches that are not stored as such.
    ///
    /// # Errors
    /// As [`push`](Self::push).
    #[inline(always)]
    pub fn push_from(
        &mut self,
        state: usize,
        action: usize,
        branches: impl Iterator<Item = Branch> + Clone,
    ) -> Result<(), ModelError> {
        let survey = Survey::of(branches.clone(), self.state_count);
        if survey.is_plain && self.comes_next(state, action) && self.accepts(survey.sum) {
            self.append((state, action), &survey, branches, std::iter::empty());
            return Ok(());
        }
        let mut all = std::mem::take(&mut self.unusual);
        all.clear();
        all.extend(branches);
        let pushed = self.push_unusual(state, action, &mut all);
        self.unusual = all;
        pushed
    }

    /// For a pair with endings, impossible branches or a fault.
    fn push_unusual(&mut self, state: usize, action: usize, branches: &mut Vec<Branch>) -> Result<(), ModelError> {
        self.check(state, action, branches)?;
        branches.retain(|branch| branch.probability > 0.0);
        let (moves, endings) = branches.split_at(branches.partition_point(|branch| !branch.next.is_terminated()));
        self.append(
            (state, action),
            &Survey::of(branches.iter().copied(), self.state_count),
            moves.iter().copied(),
            endings.iter().copied(),
        );
        Ok(())
    }

    /// Adds a pair whose branches are checked and all possible.
    #[inline(always)]
    fn append(
        &mut self,
        (state, action): (usize, usize),
        survey: &Survey,
        moves: impl Iterator<Item = Branch> + Clone,
        endings: impl Iterator<Item = Branch> + Clone,
    ) {
        self.last_pair = Some((state, action));
        if survey.count == 0 {
            return;
        }
        let (mdp, divisor) = (&mut self.mdp, divisor_to_one(survey.sum, survey.count));
        // A possible branch stays possible, however small its share.
        let share = |branch: Branch| (branch.probability / divisor).max(f64::from_bits(1));
        if survey.shared_reward.is_none() && mdp.move_rewards.is_empty() {
            mdp.move_rewards.reserve(self.move_capacity);
            for (pair, &reward) in mdp.rewards.iter().enumerate() {
                mdp.move_rewards.resize(mdp.moves.range(pair).end, reward);
            }
        }
        if survey.shared_reward.is_none() || !mdp.move_rewards.is_empty() {
            mdp.move_rewards.extend(moves.clone().map(|branch| branch.reward));
        }
        let successors = moves.clone().map(|branch| branch.next.state().unwrap_or_default());
        if divisor == 1.0 {
            mdp.moves.extend(successors, moves.clone().map(|branch| branch.probability));
        } else {
            mdp.moves.extend(successors, moves.clone().map(share));
        }
        let endings_before = mdp.endings.len();
        endings.clone().for_each(|branch| mdp.endings.push(Branch { probability: share(branch), ..branch }));
        mdp.moves.end_row();
        if mdp.has_endings() {
            mdp.first_endings.resize(mdp.actions.len() + 1, endings_before);
            mdp.first_endings.push(mdp.endings.len());
        }
        let (reward, magnitude) = survey.shared_reward.map_or_else(
            #[inline(always)]
            || {
                let shares = mdp.moves.row(mdp.actions.len()).values.iter().copied();
                let paid = shares.zip(moves).chain(endings.map(|branch| (share(branch), branch)));
                let (mean, magnitude) = paid.fold((0.0, 0.0), |(mean, magnitude), (share, branch)| {
                    (mean + share * branch.reward, magnitude + share * branch.reward.abs())
                });
                (settle_reward(mean, magnitude, survey.count), magnitude)
            },
            |reward| (reward, reward.abs()),
        );
        while mdp.first_pairs.len() <= state {
            mdp.first_pairs.push(mdp.actions.len());
        }
        mdp.actions.push(action as u32);
        mdp.rewards.push(reward);
        mdp.reward_magnitudes.push(magnitude);
        mdp.most_branches = mdp.most_branches.max(survey.count);
    }

    #[inline(always)]
    fn comes_next(&self, state: usize, action: usize) -> bool {
        self.last_pair < Some((state, action)) && state < self.state_count && action < self.mdp.action_count
    }

    #[inline(always)]
    fn accepts(&self, sum: f64) -> bool {
        (sum - 1.0).abs() <= SUM_TOLERANCE * (1.0 + 1e-9) || sum == 0.0 || (self.normalize && sum.is_finite())
    }

    /// Names what is wrong with a pair, if anything is.
    fn check(&self, state: usize, action: usize, branches: &[Branch]) -> Result<(), ModelError> {
        let in_range = |branch: &Branch| branch.next.state().is_none_or(|next| (next as usize) < self.state_count);
        let in_order = self.comes_next(state, action)
            && branches.iter().all(in_range)
            && branches.is_sorted_by(|left, right| left.next < right.next);
        if !in_order {
            return Err(ModelError::Order { state, action });
        }
        let mut sum = 0.0;
        for branch in branches {
            ModelError::check_probability(state, action, branch.probability)?;
            if !branch.reward.is_finite() && branch.probability > 0.0 {
                return Err(ModelError::Reward { state, action, value: branch.reward });
            }
            sum += branch.probability;
        }
        if self.accepts(sum) { Ok(()) } else { Err(ModelError::Sum { state, action, sum }) }
    }

    /// Freezes the model.
    pub fn finish(mut self) -> Mdp {
        self.mdp.first_pairs.resize(self.state_count + 1, self.mdp.actions.len());
        self.mdp
    }
}
