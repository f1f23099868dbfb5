//! Labels as text: their normal form, their order, and keeping them harmless on a terminal and in a spreadsheet.

use std::{borrow::Cow, cmp::Ordering, fmt::Write};

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// A label as it is compared: trimmed and in Unicode NFC. An integer loses a fraction of zeros, and a number in a
/// program's scientific notation is spelled as a float column's would be.
///
/// ```
/// # use mdp_io::normalize_label;
/// assert_eq!([" 7.0 ", "7.000000", "7e+00"].map(normalize_label), ["7", "7", "7"]);
/// assert_eq!(["1.10", "12e3"].map(normalize_label), ["1.10", "12e3"]);
/// ```
pub fn normalize_label(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && let Some(number) = normalize_number(text)
    {
        return number;
    }
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

fn normalize_number(text: &str) -> Option<Cow<'_, str>> {
    let is_integer = |text: &str| text == "-0" || is_whole(text);
    if let Some((integer, fraction)) = text.split_once('.')
        && is_integer(integer)
        && !fraction.is_empty()
        && fraction.bytes().all(|digit| digit == b'0')
    {
        return Some(if integer == "-0" { "0" } else { integer }.into());
    }
    // Identifiers such as 12e3 have neither a sign in the exponent nor a point.
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let leading_digits = mantissa.split('.').next()?.trim_start_matches('-');
    let is_scientific = leading_digits.len() == 1 && (exponent.starts_with(['+', '-']) || mantissa.contains('.'));
    let number: f64 = text.parse().ok().filter(|_| is_scientific)?;
    let underflows = number == 0.0 && leading_digits != "0";
    (number.is_finite() && !underflows).then(|| format_float(number).into())
}

/// The label of a float: empty for NaN, and otherwise the fewest digits that read back exactly.
pub fn format_float(number: f64) -> String {
    if number.is_nan() {
        String::new()
    } else if number.fract() == 0.0 && number.abs() < 1e16 {
        (number as i64).to_string()
    } else {
        zmij::Buffer::new().format(number).to_owned()
    }
}

/// Widens a 32-bit float to the decimal that it prints as: 0.1, and not 0.10000000149. An integer keeps its value.
pub fn widen_as_printed(number: f32) -> f64 {
    let is_fraction = number.is_finite() && number.fract() != 0.0;
    let printed = is_fraction.then(|| fast_float2::parse(zmij::Buffer::new().format(number)).ok()).flatten();
    printed.unwrap_or(number.into())
}

/// Whether the text is a whole number as a program prints it.
pub(crate) fn is_whole(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    text == "0" || (digits.first().is_some_and(|&first| first != b'0') && digits.iter().all(u8::is_ascii_digit))
}

/// Returns a label that is empty or repeats an earlier one.
pub(crate) fn find_invalid_label(labels: &mdp_core::Labels) -> Option<&str> {
    let mut seen = foldhash::HashSet::default();
    labels.iter().find(|&label| label.is_empty() || !seen.insert(label))
}

/// The labels as integers, if all are whole numbers that fit.
pub fn whole_numbers(labels: &mdp_core::Labels) -> Option<Vec<i64>> {
    labels.iter().map(|label| label.parse().ok().filter(|_| is_whole(label))).collect()
}

/// Whole numbers first, in numeric order; then text, with runs of digits in numeric order.
pub(crate) fn compare(left: &str, right: &str) -> Ordering {
    match (is_whole(left), is_whole(right), left.starts_with('-'), right.starts_with('-')) {
        (true, true, true, true) => (right.len(), right).cmp(&(left.len(), left)),
        (true, true, left_negative, right_negative) => {
            (right_negative, left.len(), left).cmp(&(left_negative, right.len(), right))
        }
        (false, false, ..) => runs(left).cmp(runs(right)).then_with(|| left.cmp(right)),
        (left_whole, right_whole, ..) => right_whole.cmp(&left_whole),
    }
}

/// Each character that is no digit, and each run of digits, as a key.
fn runs(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
    text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
        let significant = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
        if run[0].is_ascii_digit() { (b'0', significant.len(), significant) } else { (run[0], 0, &run[..0]) }
    })
}

/// Control characters, and those that reverse the direction of what follows.
pub(crate) fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            write!(escaped, "{}", character.escape_unicode()).expect("a string takes any text");
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Text that a terminal shows and does not obey.
///
/// ```
/// assert_eq!(mdp_io::printable("\x1b[2J"), r"\u{1b}[2J");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_active)
}

/// A user's text for a message: printable, in quotes, and cut short if long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("\"{}…\"", printable(&text[..end])),
        None => format!("\"{}\"", printable(text)),
    }
}

fn is_hidden(character: char) -> bool {
    is_active(character) && !matches!(character, '\n' | '\t')
}

fn is_formula(label: &str) -> bool {
    let is_number = || label[1..].bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    label.starts_with(['=', '@']) || (label.starts_with(['+', '-']) && !is_number())
}

fn is_risky(label: &str) -> bool {
    is_formula(label) || label.contains(is_hidden)
}

fn looks_guarded(field: &str) -> bool {
    field.starts_with('\'') && (is_formula(field.trim_start_matches('\'')) || field.contains("\\u{"))
}

/// A label as CSV holds it. One that a spreadsheet would run or a terminal obey gets a leading apostrophe, and its
/// control characters and backslashes are spelled out; so does one that would be mistaken for such.
pub(crate) fn guard(label: &str) -> Cow<'_, str> {
    if is_risky(label) || looks_guarded(label) {
        format!("'{}", escape(label, |character| is_hidden(character) || character == '\\')).into()
    } else {
        label.into()
    }
}

/// The label that [`guard`] turns into `field`, if it is not `field` itself.
pub(crate) fn unguard(field: &str) -> Option<String> {
    if looks_guarded(field) { unescape(&field[1..]) } else { None }
}

fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('\\');
    let mut plain = parts.next()?.to_owned();
    for part in parts {
        let (code, rest) = part.strip_prefix("u{")?.split_once('}')?;
        plain.push(char::from_u32(u32::from_str_radix(code, 16).ok()?).filter(|&c| is_hidden(c) || c == '\\')?);
        plain.push_str(rest);
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn labels_sort_as_people_count() {
        let sorted = ["-10", "-7", "0", "2", "10", "9007199254740993", "1.1", "1.10", "007", "a", "s2", "s10"];
        let mut labels = sorted;
        labels.reverse();
        labels.sort_by(|left, right| compare(left, right));
        assert_eq!(labels, sorted);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_guarded_label_is_harmless_and_reads_back(label in r"('|=|-|1|a|\x1b|\\|\\u\{1b\}|\\u\{5c\}|u\{1b\}){0,6}") {
            let field = guard(&label);
            prop_assert!(!is_risky(&field));
            prop_assert_eq!(unguard(&field).unwrap_or_else(|| field.to_string()), label.as_str());
        }
    }
}
