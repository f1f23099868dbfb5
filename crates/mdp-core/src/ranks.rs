//! Sorting a few dozen keys by counting the lesser ones, which has no branch to mispredict.

/// How many keys [`ranks`] takes at once.
pub const RANK_LANES: usize = 16;
/// Vector instructions do not pay for this many keys.
const FEW: usize = 4;
/// More keys are sorted by comparison.
const MOST_RANKED: usize = 128;

/// For each of `keys`, how many of `all` are less.
#[inline(always)]
pub fn ranks<T: Ord + Copy>(keys: &[T; RANK_LANES], all: &[T]) -> [u32; RANK_LANES] {
    count_lesser(keys, all)
}

#[inline(always)]
fn count_lesser<T: Ord + Copy, const LANES: usize>(keys: &[T; LANES], all: &[T]) -> [u32; LANES] {
    let mut ranks = [0; LANES];
    for &other in all {
        // Keeps the compiler from vectorising this loop in place of the inner one.
        std::hint::black_box(());
        for lane in 0..LANES {
            ranks[lane] += u32::from(other < keys[lane]);
        }
    }
    ranks
}

/// Finds the order of one short list after another.
///
/// ```
/// assert_eq!(mdp_core::cpu::Sorter::default().order([7, 2, 7, 0].into_iter()), [3, 1, 0, 2]);
/// ```
#[derive(Debug, Default)]
pub struct Sorter<T> {
    keys: Vec<T>,
    order: Vec<u32>,
}

impl<T: Ord + Copy + Default> Sorter<T> {
    /// The positions of the keys, from the least. Equal ones keep their order.
    #[inline(always)]
    pub fn order(&mut self, keys: impl ExactSizeIterator<Item = T>) -> &[u32] {
        let count = keys.len();
        if self.order.len() <= count {
            self.keys.resize(count + RANK_LANES, T::default());
            self.order.resize(count + 1, 0);
        }
        for (slot, key) in self.keys.iter_mut().zip(keys) {
            *slot = key;
        }
        let (keys, order, mut rank_sum) = (&self.keys[..], &mut self.order[..count], 0);
        if count <= FEW {
            for (position, key) in keys[..count].iter().enumerate() {
                let rank = keys[..FEW].iter().enumerate().fold(0, |rank, (other, own)| {
                    rank + usize::from((other < count) & ((own < key) | ((own == key) & (other < position))))
                });
                order[rank] = position as u32;
            }
            return order;
        } else if count <= MOST_RANKED {
            let mut first = 0;
            let mut place = |first: usize, ranks: &[u32]| {
                for (position, &rank) in (first..count).zip(ranks) {
                    (order[rank as usize], rank_sum) = (position as u32, rank_sum + rank as usize);
                }
                first + ranks.len()
            };
            while first + RANK_LANES < count {
                let twice: &[T; 2 * RANK_LANES] = keys[first..].first_chunk().expect("the keys are padded");
                first = place(first, &count_lesser(twice, &keys[..count]));
            }
            if first < count {
                place(first, &ranks(keys[first..].first_chunk().expect("the keys are padded"), &keys[..count]));
            }
        }
        // Equal keys share a rank, which shows in the sum.
        if 2 * rank_sum + count != count * count {
            (0..).zip(&mut *order).for_each(|(position, slot)| *slot = position);
            order.sort_unstable_by_key(|&position| (keys[position as usize], position));
        }
        order
    }
}
