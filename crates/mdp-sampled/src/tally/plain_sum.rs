use bytemuck::Zeroable;

use super::{Entry, FLAGS, Key, ONE_SAMPLE, Tally, VARIES, WITNESSED};

/// The bit of a sum's marks at which its count ends.
const COUNT_END: u32 = 56;

/// A [`Tally`] of samples of weight 1 in half the room: it has no key, and its count is its weight.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub(crate) struct PlainSum {
    reward: f64,
    /// As a tally's, with a longer count. The top byte is all ones where [`VARIES`] is set.
    marks: u64,
}

/// The number of a sample's transition, and below it the flag that the sample sets in its sum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket(u32);

impl Ticket {
    #[inline(always)]
    pub(crate) fn new(number: u32, is_truncated: bool) -> Self {
        Self((number * ONE_SAMPLE) | (u32::from(!is_truncated) * WITNESSED))
    }

    #[inline(always)]
    pub(crate) fn number(self) -> usize {
        (self.0 / ONE_SAMPLE) as usize
    }

    pub(crate) fn is_truncated(self) -> bool {
        self.0 & WITNESSED == 0
    }
}

impl PlainSum {
    /// Rewards are finite, so the first differs from its NaN.
    pub(crate) const EMPTY: Self = Self { reward: f64::NAN, marks: 0 };

    #[inline(always)]
    pub(crate) fn absorb(&mut self, reward: f64, ticket: Ticket) {
        // Many logs have transitions with one reward and others with several, so a branch on that would often be wrong.
        let varies = (self.marks.cast_signed() >> COUNT_END).cast_unsigned();
        if (self.reward.to_bits() ^ reward.to_bits()) & !varies == 0 {
            // Adding 0 would change the sign of −0; subtracting it does not.
            self.reward -= f64::from_bits((-reward).to_bits() & varies);
        } else {
            self.settle(reward);
        }
        self.marks = (self.marks + u64::from(ONE_SAMPLE)) | u64::from(ticket.0 & WITNESSED);
    }

    /// Takes the first reward, or the first that differs, as a tally would.
    #[cold]
    fn settle(&mut self, reward: f64) {
        let entry = Entry { marks: ONE_SAMPLE, reward, ..Entry::zeroed() };
        let mut tally = self.tally([0; 4]).unwrap_or(Tally::empty(&entry));
        tally.absorb_one(&entry);
        self.reward = tally.entry.reward;
        if tally.entry.marks & VARIES != 0 {
            self.marks |= u64::MAX << COUNT_END | u64::from(VARIES);
        }
    }

    /// `None` if there are no samples.
    #[inline]
    pub(crate) fn tally(&self, key: Key) -> Option<Tally> {
        let (entry, count) = (Entry::of_key(key), self.marks % (1 << COUNT_END) / u64::from(ONE_SAMPLE));
        let marks =
            entry.marks | self.marks as u32 & FLAGS | (count.min((u32::MAX / ONE_SAMPLE).into()) as u32 * ONE_SAMPLE);
        (count > 0).then_some(Tally { entry: Entry { marks, reward: self.reward, ..entry }, weight: count as f64 })
    }
}
