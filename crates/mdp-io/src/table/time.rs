//! Times as integers that order the rows of an episode.

use jiff::{
    civil::{Date, DateTime, Time},
    fmt::{strtime::BrokenDownTime, temporal::Pieces},
    tz::Offset,
};

use crate::read::parse_number;

/// Nanoseconds since 1970; or for a number, that number times [`NUMBER_SCALE`].
pub(crate) type Instant = i128;

/// Keeps every 64-bit integer exact, and fractions to 10⁻¹⁸.
pub(crate) const NUMBER_SCALE: Instant = 1 << 60;
/// An empty cell.
pub(crate) const NO_INSTANT: Instant = Instant::MIN;
/// A cell that does not parse.
pub(crate) const INVALID_INSTANT: Instant = Instant::MIN + 1;

const DATE_PATTERNS: [&str; 23] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d.%m.%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%y/%m/%d",
    "%d-%m-%y",
    "%m-%d-%y",
    "%y-%m-%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%Y-%m",
    "%b %Y",
    "%B %Y",
];
const CLOCK_PATTERNS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// `%Y` also accepts the two digits of a day or a month.
const MIN_YEAR: i16 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TimeFormat {
    Number,
    /// The integers of a typed column.
    Ticks {
        nanoseconds_per_tick: i64,
    },
    /// ISO 8601. A time without an offset counts as UTC.
    Iso,
    /// One of [`DATE_PATTERNS`], perhaps followed by a time of day.
    Date(&'static str),
    /// A time of day alone.
    Clock,
    /// A strftime pattern.
    Custom(String),
}

impl TimeFormat {
    /// Returns the formats that parse all of `cells`. Only date patterns can be several.
    pub(crate) fn detect<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Vec<Self> {
        let parses_all = |format: &Self| cells.clone().all(|cell| format.parse_text(cell).is_some());
        if cells.clone().next().is_none() {
            return Vec::new();
        }
        match [Self::Number, Self::Iso, Self::Clock].into_iter().find(parses_all) {
            Some(format) => vec![format],
            None => DATE_PATTERNS.into_iter().map(Self::Date).filter(parses_all).collect(),
        }
    }

    /// Whether the values are calendar dates or typed times, which no other kind of column would hold.
    pub(crate) fn is_calendar(&self) -> bool {
        !matches!(self, Self::Number | Self::Clock)
    }

    pub(crate) fn convert_integer(&self, integer: i64) -> Option<Instant> {
        match *self {
            Self::Number => Some(Instant::from(integer) * NUMBER_SCALE),
            Self::Ticks { nanoseconds_per_tick } => Some(Instant::from(integer) * Instant::from(nanoseconds_per_tick)),
            _ => self.parse_text(itoa::Buffer::new().format(integer)),
        }
    }

    pub(crate) fn convert_number(number: f64) -> Option<Instant> {
        let scaled = number * NUMBER_SCALE as f64;
        (scaled.abs() < Instant::MAX as f64).then_some(scaled as Instant)
    }

    pub(crate) fn parse_text(&self, text: &str) -> Option<Instant> {
        match self {
            Self::Number | Self::Ticks { .. } => match text.parse() {
                Ok(integer) => self.convert_integer(integer),
                Err(_) => Self::convert_number(parse_number(text)?),
            },
            Self::Iso => {
                let pieces = Pieces::parse(text.strip_suffix(" UTC").unwrap_or(text)).ok()?;
                Some(convert_civil(pieces.date(), pieces.time().unwrap_or_default(), pieces.to_numeric_offset()))
            }
            Self::Date(pattern) => {
                let (fields, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
                let date = Date::new(fields.year()?, fields.month()?, fields.day().unwrap_or(1)).ok()?;
                let time = match text.get(length..)? {
                    "" => Time::MIN,
                    rest => parse_clock(rest.strip_prefix([' ', 'T', ','])?.trim_start())?,
                };
                (date.year() >= MIN_YEAR).then(|| convert_civil(date, time, None))
            }
            Self::Clock => Some(convert_civil(Date::ZERO, parse_clock(text)?, None)),
            Self::Custom(pattern) => {
                let fields = BrokenDownTime::parse(pattern, text).ok()?;
                if let Some(timestamp) = fields.timestamp() {
                    return Some(timestamp.as_nanosecond());
                }
                // The year 0 is a leap year, so it admits every day of a pattern without a year.
                let build_date =
                    |_| Date::new(fields.year().unwrap_or(0), fields.month().unwrap_or(1), fields.day().unwrap_or(1));
                let date = fields.to_date().or_else(build_date).ok()?;
                Some(convert_civil(date, fields.to_time().unwrap_or_default(), fields.offset()))
            }
        }
    }
}

fn parse_clock(text: &str) -> Option<Time> {
    CLOCK_PATTERNS.iter().find_map(|pattern| BrokenDownTime::parse(pattern, text).ok()?.to_time().ok())
}

fn convert_civil(date: Date, time: Time, offset: Option<Offset>) -> Instant {
    const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
    let offset_nanoseconds = offset.map_or(0, |offset| Instant::from(offset.seconds()) * 1_000_000_000);
    date.to_datetime(time).duration_since(EPOCH).as_nanos() - offset_nanoseconds
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("2026-03-14T15:30:00Z")]
    #[case("2026-03-14 16:30:00.000000+01:00")]
    #[case("2026-03-14 15:30:00 UTC")]
    #[case("2026/3/14 15:30")]
    #[case("14.03.2026 15:30:00")]
    #[case("3/14/2026 3:30 PM")]
    #[case("14-Mar-2026 15:30")]
    #[case("March 14, 2026 3:30:00 PM")]
    fn spellings_of_one_instant_agree(#[case] text: &str) {
        let formats = TimeFormat::detect([text].into_iter());
        let instants: Vec<_> = formats.iter().map(|format| format.parse_text(text)).collect();
        assert_eq!(instants, [Some(1_773_502_200 * 1_000_000_000)]);
    }

    #[test]
    fn later_values_settle_the_order_of_day_and_month() {
        assert_eq!(TimeFormat::detect(["01/02/2026"].into_iter()).len(), 2);
        assert_eq!(TimeFormat::detect(["01/02/2026", "13/02/2026"].into_iter()), [TimeFormat::Date("%d/%m/%Y")]);
    }
}
