//! What a step leaves of a residual, with a bound on the rounding of that.

use std::borrow::Cow;

use mdp_core::relative_error;

use crate::{Side, System, kernel};

/// A vector and its largest absolute entry, which the pass that writes it finds at next to no cost.
pub(crate) struct Measured<'a> {
    /// Empty for errors of which only the largest is known.
    pub(crate) entries: Cow<'a, [f64]>,
    pub(crate) largest: f64,
}

impl<'a> Measured<'a> {
    pub(crate) fn new(entries: impl Into<Cow<'a, [f64]>>) -> Self {
        let entries = entries.into();
        Self { largest: kernel::largest(&entries), entries }
    }
}

impl System<'_> {
    /// As [`update_residual`](Self::update_residual) on the direct side, for the cost of a plain product. One bound serves
    /// for the errors of all entries, and it grows with the step, not with the step's differences.
    pub(crate) fn update_residual_roughly(
        &self,
        [residual, errors]: [&Measured; 2],
        step: &[f64],
    ) -> ([Measured<'static>; 2], f64) {
        let mut updated = vec![0.0; self.size()];
        let [largest, largest_step] = self.multiply_and(
            &self.rows_of(Side::Direct),
            (step, 0.0),
            [&mut updated],
            #[inline(always)]
            |offset, [image]| {
                image.iter_mut().zip(&residual.entries[offset..]).for_each(|(image, entry)| *image = entry - *image);
                [kernel::largest(image), kernel::largest(&step[offset..][..image.len()])]
            },
            |left, right| [left[0].max(right[0]), left[1].max(right[1])],
        );
        let error = errors.largest + self.rough_error(residual.largest, largest_step);
        (
            [Measured { entries: updated.into(), largest }, Measured { entries: Cow::default(), largest: error }],
            largest_step,
        )
    }

    /// Bounds the rounding of that update. Each row of |A| sums to at most 2, and the last term covers underflow.
    pub(crate) fn rough_error(&self, residual: f64, step: f64) -> f64 {
        (1.0 + f64::EPSILON) * self.rounding() * (residual + 2.0 * step) + f64::MIN_POSITIVE
    }

    /// `residual` − A·`step`, and its `errors` with a bound on each entry's new rounding added; and the largest of `step`.
    pub(crate) fn update_residual(
        &self,
        side: Side,
        [residual, errors]: [&[f64]; 2],
        step: &[f64],
    ) -> ([Measured<'static>; 2], f64) {
        let [mut updated, mut new_errors] = [(); 2].map(|()| vec![0.0; self.size()]);
        let (transposed, rounding) = ((side == Side::Transposed).then(|| self.transposed()), self.rounding());
        let own_factors = transposed.map_or(&self.leaks, |transposed| &transposed.diagonal);
        let largest = kernel::fold_blocks(
            [&mut updated, &mut new_errors],
            self.moves.work(),
            #[inline(always)]
            |offset, [updated, new_errors]| {
                // The outputs first hold each row's sum over the other states, and that of its terms' absolute values.
                let states = offset..offset + updated.len();
                if let Some(transposed) = transposed {
                    for (index, row) in transposed.rows.rows(states.clone()).enumerate() {
                        [updated[index], new_errors[index]] = row.sum_and_magnitude(step, 0.0);
                    }
                } else {
                    // Differences from the state's own value are small where values are large and smooth.
                    self.moves.sum_parts(
                        states.clone(),
                        #[inline(always)]
                        |state, row| row.sum_and_magnitude(step, step[state]),
                        #[inline(always)]
                        |state, sums| [updated[state - offset], new_errors[state - offset]] = sums,
                    );
                }
                let [residual, errors, own_factors, step] =
                    [residual, errors, own_factors, step].map(|vector| &vector[offset..][..updated.len()]);
                let new_errors = &mut new_errors[..updated.len()];
                for index in 0..updated.len() {
                    let own = own_factors[index] * step[index];
                    updated[index] = residual[index] - own + self.discount * updated[index];
                    let magnitude = residual[index].abs() + own.abs() + new_errors[index];
                    let rounding = transposed.map_or(rounding, |transposed| {
                        rounding + relative_error(transposed.rows.range(offset + index).len() + self.longest_sum)
                    });
                    // The last term covers products that underflow.
                    let error = rounding * magnitude + if magnitude > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
                    new_errors[index] = errors[index] + (1.0 + f64::EPSILON) * error;
                }
                [kernel::largest(updated), kernel::largest(new_errors), kernel::largest(step)]
            },
            |left, right| std::array::from_fn(|index| left[index].max(right[index])),
        );
        let measured = |entries: Vec<f64>, largest| Measured { entries: entries.into(), largest };
        ([measured(updated, largest[0]), measured(new_errors, largest[1])], largest[2])
    }
}

#[cfg(test)]
mod tests {
    use mdp_core::{Discount, Policy};

    use super::*;
    use crate::Chain;

    /// Where the step is large and smooth, the fine update is nearly exact, and the rough one is at its worst.
    #[rstest::rstest]
    fn the_rough_update_is_within_its_bound(#[values(1, 3, 40)] successors: usize) {
        let mdp = mdp_sim::domains::garnet(500, 4, successors, 1).unwrap();
        let system = System::new(&Chain::new(&mdp, &Policy::uniform(&mdp)).unwrap(), Discount::new(0.999_999).unwrap());
        let step: Vec<f64> = (0..500).map(|state| 1e6 + kernel::noise(state)).collect();
        let [residual, zeros] = [1.0, 0.0].map(|entry| Measured::new(vec![entry; 500]));
        let ([rough, rough_errors], _) = system.update_residual_roughly([&residual, &zeros], &step);
        let ([fine, fine_errors], _) = system.update_residual(Side::Direct, [&residual.entries, &zeros.entries], &step);
        let gaps: Vec<f64> = rough.entries.iter().zip(&*fine.entries).map(|(rough, fine)| rough - fine).collect();
        let gap = kernel::largest(&gaps);
        assert!(100.0 * fine_errors.largest < gap && gap + fine_errors.largest <= rough_errors.largest, "{gap}");
    }
}
