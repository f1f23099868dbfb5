use mdp_core::{Mdp, Next};
use num_traits::{One, Signed, ToPrimitive, Zero};

/// A rational number.
pub type Exact = num_rational::BigRational;

/// The exact value of a finite float.
pub fn exact(value: f64) -> Exact {
    Exact::from_float(value).expect("the value is finite")
}

/// The nearest float.
pub fn to_f64(value: &Exact) -> f64 {
    value.to_f64().expect("the value is in range")
}

/// |`found` − `truth`|, where a difference that the limit γ → 1 leaves over counts as 0.
pub fn distance(found: f64, truth: &Exact) -> f64 {
    Some(to_f64(&(exact(found) - truth).abs())).filter(|&gap| gap > 1e-35).unwrap_or(0.0)
}

/// P_π and r_π, with each pair's and each state's probabilities divided by their exact sum.
pub struct ExactChain {
    moves: Vec<Vec<Exact>>,
    /// r_π.
    pub rewards: Vec<Exact>,
}

impl ExactChain {
    /// The chain that takes each pair with the given probability.
    pub fn new(mdp: &Mdp, probabilities: &[f64]) -> Self {
        let count = mdp.state_count();
        let mut chain = Self { moves: vec![vec![Exact::zero(); count]; count], rewards: vec![Exact::zero(); count] };
        for (state, pair) in mdp.all_pairs().filter(|&(_, pair)| probabilities[pair] > 0.0) {
            let state_sum: Exact = mdp.pairs(state).map(|pair| exact(probabilities[pair])).sum();
            let pair_sum: Exact = mdp.branches(pair).map(|branch| exact(branch.probability)).sum();
            for branch in mdp.branches(pair) {
                let share = exact(probabilities[pair]) * exact(branch.probability) / &state_sum / &pair_sum;
                chain.rewards[state] += &share * exact(branch.reward);
                if let Next::State(next) = branch.next {
                    chain.moves[state][next as usize] += share;
                }
            }
        }
        chain
    }

    /// r + γP·`next`.
    pub fn backup(&self, discount: f64, next: &[Exact]) -> Vec<Exact> {
        let ahead = |row: &[Exact]| row.iter().zip(next).map(|(probability, value)| probability * value).sum::<Exact>();
        self.moves.iter().zip(&self.rewards).map(|(row, reward)| reward + exact(discount) * ahead(row)).collect()
    }

    /// Solves (I − γP)·X = `columns` by Gauss-Jordan elimination.
    fn solve(&self, discount: &Exact, columns: impl Fn(usize) -> Vec<Exact>) -> Vec<Vec<Exact>> {
        let count = self.moves.len();
        let row = |state: usize| -> Vec<Exact> {
            let entry = |next: usize| exact(f64::from(next == state)) - discount * &self.moves[state][next];
            (0..count).map(entry).chain(columns(state)).collect()
        };
        let mut rows: Vec<_> = (0..count).map(row).collect();
        for step in 0..count {
            let pivot: Vec<Exact> = rows[step].iter().map(|entry| entry / &rows[step][step]).collect();
            for row in rows.iter_mut().filter(|row| !row[step].is_zero()) {
                let factor = row[step].clone();
                row.iter_mut().zip(&pivot).skip(step).for_each(|(entry, pivot)| *entry -= &factor * pivot);
            }
            rows[step] = pivot;
        }
        rows.into_iter().map(|mut row| row.split_off(count)).collect()
    }

    /// Φ. At discount 1, visits that diverge come out above 10⁴⁰.
    pub fn successor(&self, discount: f64) -> Vec<Vec<Exact>> {
        let unit = |state| (0..self.moves.len()).map(|other| exact(f64::from(other == state))).collect();
        self.solve(&near(discount), unit)
    }

    /// V. At discount 1, values that diverge come out beyond ±10⁴⁰.
    pub fn values(&self, discount: f64) -> Vec<Exact> {
        self.values_at(&near(discount))
    }

    fn values_at(&self, discount: &Exact) -> Vec<Exact> {
        self.solve(discount, |state| vec![self.rewards[state].clone()]).into_iter().flatten().collect()
    }

    /// The gain and bias of each state, from the values at two discounts next to 1.
    pub fn gain_and_bias(&self) -> Vec<(Exact, Exact)> {
        let gap = Exact::one() - near(1.0);
        let (nearer, further) = (self.values(1.0), self.values_at(&(near(1.0) - &gap)));
        let split = |(nearer, further): (Exact, Exact)| {
            ((&nearer - &further) * &gap * exact(2.0), further * exact(2.0) - nearer)
        };
        nearer.into_iter().zip(further).map(split).collect()
    }

    /// P*: the long-run share of time in each state, from each.
    pub fn limit(&self) -> Vec<Vec<Exact>> {
        let gap = Exact::one() - near(1.0);
        self.successor(1.0).iter().map(|row| row.iter().map(|visits| visits * &gap).collect()).collect()
    }
}

fn near(discount: f64) -> Exact {
    if discount < 1.0 { exact(discount) } else { Exact::one() - exact(0.5_f64.powi(200)) }
}
