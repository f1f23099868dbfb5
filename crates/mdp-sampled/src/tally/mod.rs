mod plain_sum;

use bytemuck::Zeroable;
use mdp_core::{Next, Sample};
pub(crate) use plain_sum::{PlainSum, Ticket};

/// A transition and what is known of its samples, apart from their weight.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub(crate) state: u32,
    pub(crate) action: u32,
    next_state: u32,
    /// The flags below, and above them the number of samples.
    marks: u32,
    /// The one reward seen, so that it is kept to the last digit; or Σwr once `VARIES` is set.
    reward: f64,
}

/// The sums of one distinct transition, in half a cache line.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Tally {
    pub(crate) entry: Entry,
    pub(crate) weight: f64,
}

/// What tells transitions apart: the state, the action, the next state and the [`KEY_FLAGS`].
pub(crate) type Key = [u32; 4];
/// That of no transition, since only a terminated one lacks a next state.
pub(crate) const NO_KEY: Key = [0, 0, 0, NO_NEXT_STATE];

const TERMINATED: u32 = 1;
const NO_NEXT_STATE: u32 = 2;
/// Some sample arrived without being truncated.
const WITNESSED: u32 = 4;
const VARIES: u32 = 8;
pub(crate) const KEY_FLAGS: u32 = TERMINATED | NO_NEXT_STATE;
/// No sample can change these flags again.
const SETTLED: u32 = VARIES | WITNESSED;
const ONE_SAMPLE: u32 = 16;
const FLAGS: u32 = ONE_SAMPLE - 1;

impl Entry {
    #[inline(always)]
    pub(crate) fn of(sample: &Sample) -> Self {
        let (next_state, kind) = pack(sample.next);
        let marks = if sample.weight > 0.0 { kind | evidence(sample.truncated) } else { kind };
        Self { state: sample.state, action: sample.action, next_state, marks, reward: sample.reward }
    }

    /// A transition with no samples.
    pub(crate) fn of_key([state, action, next_state, marks]: Key) -> Self {
        Self { state, action, next_state, marks, reward: 0.0 }
    }

    #[inline]
    pub(crate) fn next(&self) -> Next {
        match self.marks & KEY_FLAGS {
            0 => Next::State(self.next_state),
            TERMINATED => Next::Terminated(Some(self.next_state)),
            _ => Next::Terminated(None),
        }
    }

    #[inline]
    pub(crate) fn renumbered(self, state: u32, action: u32, next: Next) -> Self {
        Self { state, action, next_state: pack(next).0, ..self }
    }

    /// Orders the entries of one state by action, then as [`Next`] does.
    #[inline]
    pub(crate) fn rank_within_state(&self) -> u64 {
        let kind = u64::from(0b01_00_10_00_u32 >> (2 * (self.marks & KEY_FLAGS)) & 3);
        u64::from(self.action) << 34 | kind << 32 | u64::from(self.next_state)
    }

    /// The number of samples of positive weight, which stops at 2²⁸ − 1.
    pub(crate) fn count(&self) -> u32 {
        self.marks / ONE_SAMPLE
    }

    pub(crate) fn is_witnessed(&self) -> bool {
        self.marks & WITNESSED != 0
    }

    #[inline(always)]
    pub(crate) fn key(&self) -> Key {
        [self.state, self.action, self.next_state, self.marks & KEY_FLAGS]
    }

    #[inline(always)]
    fn key_words(&self) -> (u64, u64) {
        let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        (join(self.action, self.state), join(self.marks & KEY_FLAGS, self.next_state))
    }

    #[inline(always)]
    pub(crate) fn has_key_of(&self, other: &Self) -> bool {
        let (own, other) = (self.key_words(), other.key_words());
        (own.0 ^ other.0) | (own.1 ^ other.1) == 0
    }

    /// Its high bits are well mixed.
    #[inline(always)]
    pub(crate) fn hash(&self) -> u64 {
        let (pair, next) = self.key_words();
        let product = u128::from(pair ^ 0x243F_6A88_85A3_08D3) * u128::from(next ^ 0x1319_8A2E_0370_7344);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

impl Tally {
    /// The entry's transition, with no samples yet.
    #[inline(always)]
    pub(crate) fn empty(entry: &Entry) -> Self {
        Self { entry: Entry { marks: entry.marks & KEY_FLAGS, ..*entry }, weight: 0.0 }
    }

    /// The same, as if every sample had paid the mean reward.
    #[inline(always)]
    pub(crate) fn averaged(self) -> Self {
        let reward = self.entry.reward / pick(self.entry.marks & VARIES != 0, self.weight, 1.0);
        Self { entry: Entry { marks: self.entry.marks & !VARIES, reward, ..self.entry }, ..self }
    }

    /// That of every sample, once it is [`averaged`](Self::averaged).
    #[inline(always)]
    pub(crate) fn reward(&self) -> f64 {
        debug_assert!(self.entry.marks & VARIES == 0);
        self.entry.reward
    }

    #[inline(always)]
    fn reward_sum(&self) -> f64 {
        if self.entry.marks & VARIES == 0 { self.entry.reward * self.weight } else { self.entry.reward }
    }

    #[cold]
    fn underflows_with(self, other: Self) -> bool {
        let underflows = |tally: Self| tally.entry.reward != 0.0 && tally.reward_sum().abs() < f64::MIN_POSITIVE;
        self.weight + other.weight < 1.0 && (underflows(self) || underflows(other))
    }

    /// As [`absorb`](Self::absorb), for one sample of weight 1.
    #[inline(always)]
    pub(crate) fn absorb_one(&mut self, entry: &Entry) {
        let own = &mut self.entry;
        let (varied, differs) = (own.marks & VARIES != 0, own.reward != entry.reward);
        if (own.marks >= u32::MAX - ONE_SAMPLE) | ((own.marks < ONE_SAMPLE) & differs) {
            return self.absorb_rare(entry);
        }
        own.reward = pick(varied | differs, own.reward * pick(varied, 1.0, self.weight) + entry.reward, own.reward);
        own.marks = (own.marks + ONE_SAMPLE) | (entry.marks & WITNESSED) | (u32::from(differs) * VARIES);
        self.weight += 1.0;
    }

    /// The same, and faster where most tallies have seen several samples.
    #[inline(always)]
    pub(crate) fn absorb_another(&mut self, entry: &Entry) {
        match self.entry.marks & (SETTLED | 1 << 31) {
            SETTLED => self.entry.reward += entry.reward,
            WITNESSED if self.entry.reward == entry.reward => {}
            _ => return self.absorb_one(entry),
        }
        self.entry.marks += ONE_SAMPLE;
        self.weight += 1.0;
    }

    #[cold]
    fn absorb_rare(&mut self, &entry: &Entry) {
        self.absorb(Self { entry, weight: 1.0 });
    }

    #[inline(always)]
    pub(crate) fn absorb(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
            return;
        }
        let (own, more) = (self.entry, other.entry);
        let mut flags = (own.marks | more.marks) & FLAGS;
        if (flags & VARIES != 0) | (own.reward != more.reward) && other.weight > 0.0 {
            let sum = self.reward_sum() + other.reward_sum();
            // A sum that has lost its digits is spoilt, so that the model is refused.
            let is_lost = sum.abs() < f64::MIN_POSITIVE && self.underflows_with(other);
            self.entry.reward = if is_lost { f64::NAN } else { sum };
            flags |= VARIES;
        }
        self.weight += other.weight;
        self.entry.marks = (own.marks & !FLAGS).saturating_add(more.marks & !FLAGS) & !FLAGS | flags;
    }
}

/// Chooses without a branch, which in a thin log would be as often wrong as right.
#[inline(always)]
fn pick(condition: bool, chosen: f64, other: f64) -> f64 {
    // The compiler makes a branch of any choice between floats that it can see through.
    let mask = std::hint::black_box(u64::from(condition).wrapping_neg());
    f64::from_bits(chosen.to_bits() & mask | other.to_bits() & !mask)
}

#[inline(always)]
fn evidence(is_truncated: bool) -> u32 {
    if is_truncated { ONE_SAMPLE } else { ONE_SAMPLE | WITNESSED }
}

#[inline]
fn pack(next: Next) -> (u32, u32) {
    match next {
        Next::State(state) => (state, 0),
        Next::Terminated(Some(state)) => (state, TERMINATED),
        Next::Terminated(None) => (0, TERMINATED | NO_NEXT_STATE),
    }
}
