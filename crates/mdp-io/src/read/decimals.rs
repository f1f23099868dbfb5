//! Numbers with either decimal mark. A file must show which it uses: 1,234 alone could be read two ways.

use super::batch::Lines;
use crate::{DecimalMark, IoError, Place};

const POINT: usize = 0;
const COMMA: usize = 1;

/// The first numbers seen that certainly, or only possibly, have each mark before decimals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimals {
    separator: Option<u8>,
    given: Option<DecimalMark>,
    sure: [Option<Place>; 2],
    doubtful: [Option<Place>; 2],
    /// Whether a plain number can still tell anything.
    pub(super) is_watching: bool,
}

impl Decimals {
    pub(super) fn new(separator: Option<u8>, given: Option<DecimalMark>) -> Self {
        Self { separator, given, sure: [None; 2], doubtful: [None; 2], is_watching: given != Some(DecimalMark::Point) }
    }

    /// Parses a number. What it shows is noted under `row`, until [`locate`](Self::locate) is called.
    #[inline(always)]
    pub(super) fn parse(&mut self, text: &[u8], row: usize) -> Option<f64> {
        match fast_float2::parse(text) {
            Ok(number) if !self.is_watching || !text.contains(&b'.') => Some(number),
            _ => self.parse_as_typed(text, row),
        }
    }

    fn parse_as_typed(&mut self, text: &[u8], row: usize) -> Option<f64> {
        let text = std::str::from_utf8(text).ok()?.trim();
        let (text, is_percent) = text.strip_suffix('%').map_or((text, false), |text| (text.trim_end(), true));
        let unsigned = text.trim_start_matches(['-', '−', '+']);
        let marks = |mark: char| unsigned.matches(mark).count();
        let decimal = match (self.given, unsigned.rfind(['.', ','])) {
            (Some(DecimalMark::Point), _) | (None, None) => POINT,
            (Some(DecimalMark::Comma), _) => COMMA,
            (None, Some(at)) => {
                let last = usize::from(unsigned.as_bytes()[at] == b',');
                let is_repeated = marks(['.', ','][last]) > 1;
                let is_doubtful = marks('.') + marks(',') == 1 && is_grouped(unsigned, ['.', ','][last]);
                let decimal = if is_repeated { 1 - last } else { last };
                let seen = if is_doubtful { &mut self.doubtful } else { &mut self.sure };
                seen[decimal].get_or_insert(Place::Row(row as u64));
                self.is_watching = self.sure[POINT].is_none();
                decimal
            }
        };
        let (whole, fraction) = unsigned.split_once(['.', ','][decimal]).unwrap_or((unsigned, ""));
        let group =
            [[',', '.'][decimal], ' ', '\u{A0}', '\u{202F}', '\'', '’'].into_iter().find(|&mark| whole.contains(mark));
        let mut plain = text[..text.len() - unsigned.len()].replace('−', "-");
        match group {
            Some(mark) if is_grouped(whole, mark) => plain.extend(whole.chars().filter(char::is_ascii_digit)),
            _ => plain.push_str(whole),
        }
        if group.is_some() && plain.contains('.') {
            return None;
        } else if whole.len() < unsigned.len() {
            plain.extend([".", fraction]);
        }
        fast_float2::parse(plain + if is_percent { "e-2" } else { "" }).ok()
    }

    /// Turns the rows of one batch into places in the file.
    pub(super) fn locate(&mut self, before: &Self, lines: &Lines) {
        let seen = self.sure.iter_mut().chain(&mut self.doubtful);
        for (seen, before) in seen.zip(before.sure.iter().chain(&before.doubtful)) {
            if let (Some(Place::Row(row)), None) = (*seen, before) {
                *seen = Some(lines.place(row as usize));
            }
        }
    }

    /// If sure numbers show that the doubtful ones had thousands after all, how to read the batch again.
    pub(super) fn settled(&self) -> Option<Self> {
        let is_shown = |mark: usize| {
            self.sure[mark].is_some() && self.sure[1 - mark].is_none() && self.doubtful[1 - mark].is_some()
        };
        let mark =
            [(POINT, DecimalMark::Point), (COMMA, DecimalMark::Comma)].into_iter().find(|mark| is_shown(mark.0))?.1;
        Some(Self { sure: self.sure, ..Self::new(self.separator, Some(mark)) })
    }

    pub(super) fn merge(&mut self, later: Self) {
        for mark in [POINT, COMMA] {
            self.sure[mark] = self.sure[mark].or(later.sure[mark]);
            self.doubtful[mark] = self.doubtful[mark].or(later.doubtful[mark]);
        }
    }

    /// Refuses a file whose numbers were read in a way that it does not bear out.
    pub(super) fn check(&self) -> Result<(), IoError> {
        const ADVICE: &str = "say which with --decimal point or --decimal comma";
        let seen = |mark: usize| self.sure[mark].or(self.doubtful[mark]);
        if let (Some(point), Some(comma)) = (seen(POINT), seen(COMMA)) {
            let message = format!("a comma here and a point in {point} cannot both mark decimals; {ADVICE}");
            return Err(IoError::content(message).at(comma));
        }
        // Spreadsheets separate by semicolons where the comma marks decimals.
        let unusual = if self.separator == Some(b';') { POINT } else { COMMA };
        match (self.doubtful[unusual], self.sure[unusual]) {
            (Some(place), None) => {
                let example = ["1.234", "1,234"][unusual];
                Err(IoError::content(format!("a number like {example} could have decimals or thousands; {ADVICE}"))
                    .at(place))
            }
            _ => Ok(()),
        }
    }
}

/// Whether the text is digits in groups of three, such as 12,345.
fn is_grouped(text: &str, mark: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = text.split(mark);
    let first = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0'));
    first && groups.all(|group| group.len() == 3 && is_digits(group))
}
