//! Short numbers, parsed from eight bytes at once and without a branch, so that loops over them are vectorised.

const ONES: u64 = u64::MAX / 255;
const ZEROS: u64 = ONES * b'0' as u64;

/// The first `length` bytes of `word` as the last of eight, with each digit's value in its place.
#[inline(always)]
fn aligned(word: u64, length: u64) -> u64 {
    (word ^ ZEROS) << (8_u64.wrapping_sub(length).wrapping_mul(8) & 63)
}

/// The number that eight digits make, and whether all are digits.
#[inline(always)]
fn value_of(digits: u64) -> (u32, bool) {
    // Vector instructions multiply 32 bits far faster than 64.
    let four = |digits: u32| (digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
    let is_digits = (digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80) == 0;
    (four(digits as u32) * 10_000 + four((digits >> 32) as u32), is_digits)
}

/// A whole number with no sign and no leading zero, and whether the field is one.
#[inline(always)]
pub(super) fn whole(word: u64, length: u64) -> (u64, bool) {
    let (value, is_digits) = value_of(aligned(word, length));
    (value.into(), is_digits & (length.wrapping_sub(1) < 8) & ((word as u8 != b'0') | (length == 1)))
}

/// A number such as -12.5, correctly rounded, and whether the field is one. A point is refused unless `allows_point`.
#[inline(always)]
pub(super) fn decimal(word: u64, length: u64, allows_point: bool) -> (f64, bool) {
    let is_negative = word as u8 == b'-';
    let text = aligned(if is_negative { word ^ u64::from(b'-' ^ b'0') } else { word }, length);
    let others = text ^ (ONES * u64::from(b'.' ^ b'0'));
    let points = others.wrapping_sub(ONES) & !others & if allows_point { ONES * 0x80 } else { 0 };
    // The lowest bit of the first point's byte.
    let point = points.isolate_lowest_one() >> 7;
    let (before, after) = (text & point.wrapping_sub(1), text & (point << 8).wrapping_neg());
    let (mantissa, is_digits) = value_of(if point == 0 { text } else { before << 8 | after });
    let power = |places: u64, power: f64| if point & places != 0 { power } else { 1.0 };
    let scale = power(0x00FF_00FF_00FF_00FF, 1e1) * power(0x0000_FFFF_0000_FFFF, 1e2) * power(0xFFFF_FFFF, 1e4);
    // Both sides of the division are exact, so it rounds once.
    let value = f64::from(mantissa as i32) / scale;
    let has_digit = length > u64::from(is_negative) + u64::from(point != 0);
    (if is_negative { -value } else { value }, is_digits & has_digit & (length <= 8))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_the_standard_library(field in "-?[0-9]{0,6}[-./:a]?[0-9]{0,5}", after in "[0-9.,]{8}") {
            let word = u64::from_le_bytes(*(field.clone() + &after).as_bytes().first_chunk().unwrap());
            let (length, is_short) = (field.len() as u64, field.len() <= 8);
            let found = Some(decimal(word, length, true)).filter(|found| found.1).map(|found| found.0.to_bits());
            prop_assert_eq!(found, field.parse().ok().filter(|_| is_short).map(f64::to_bits));
            let found = Some(whole(word, length)).filter(|found| found.1).map(|found| found.0);
            prop_assert_eq!(found, field.parse().ok().filter(|whole: &u64| is_short && whole.to_string() == field));
        }
    }
}
