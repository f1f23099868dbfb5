use mdp_core::{Mdp, relative_error};

/// Q(s, a) − v(s) from differences of values, so that it stays accurate where values are large and smooth.
#[derive(Clone, Copy)]
pub(crate) struct Advantages<'a> {
    pub(crate) mdp: &'a Mdp,
    pub(crate) discount: f64,
    rounding: f64,
}

impl<'a> Advantages<'a> {
    pub(crate) fn new(mdp: &'a Mdp, discount: f64) -> Self {
        Self { mdp, discount, rounding: relative_error(2 * mdp.roundings() + mdp.most_branches() + 8) }
    }

    #[inline(always)]
    fn leak(&self, pair: usize) -> f64 {
        (1.0 - self.discount) + self.discount * self.mdp.terminated_mass(pair)
    }

    /// The advantage of a pair that pays `reward`, of that `magnitude`, and a bound on its error.
    #[inline(always)]
    pub(crate) fn with_reward(
        &self,
        values: &[f64],
        state: usize,
        pair: usize,
        (reward, magnitude): (f64, f64),
    ) -> (f64, f64) {
        let [drift, spread] = self.mdp.moves().row(pair).sum_and_magnitude(values, values[state]);
        let lost = self.leak(pair) * values[state];
        (reward - lost + self.discount * drift, self.rounding * (magnitude + lost.abs() + spread))
    }

    #[inline(always)]
    pub(crate) fn of(&self, values: &[f64], state: usize, pair: usize) -> (f64, f64) {
        self.with_reward(values, state, pair, (self.mdp.rewards()[pair], self.mdp.reward_magnitudes()[pair]))
    }

    /// The discounted chance of not staying in the state. An advantage divided by it is what repeating the pair gains.
    #[inline(always)]
    pub(crate) fn leaving(&self, state: usize, pair: usize) -> f64 {
        let others =
            self.mdp.moves().row(pair).iter().fold(0.0, |sum, (next, p)| sum + if next == state { 0.0 } else { p });
        self.leak(pair) + self.discount * others
    }
}
