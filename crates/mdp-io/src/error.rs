use std::{fmt, io};

use mdp_core::Cancelled;

use crate::printable;

/// Where in a file something is, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A line of a text file.
    Line(u64),
    /// A row of any other table.
    Row(u64),
}

/// What went wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// It could not be opened, read or written.
    #[error(transparent)]
    System(#[from] io::Error),
    /// Its content is wrong or ambiguous; the text says why, and what to do.
    #[error("{0}")]
    Content(String),
    /// The options contradict each other, or do not apply to this kind of input.
    #[error("{0}")]
    Usage(String),
    /// It is past one of the [`limits`](crate::limits).
    #[error("{0}")]
    Limit(String),
    /// The monitor stopped the job.
    #[error("cancelled")]
    Cancelled,
}

/// A problem, with the file and the place in it as far as they are known.
#[derive(Debug)]
pub struct IoError {
    /// The file's name.
    pub file: Option<String>,
    /// The line or row.
    pub place: Option<Place>,
    /// The cause.
    pub problem: Problem,
}

impl IoError {
    pub(crate) fn content(message: impl fmt::Display) -> Self {
        Problem::Content(message.to_string()).into()
    }

    pub(crate) fn limit(what: impl fmt::Display, limit: usize) -> Self {
        Problem::Limit(format!("{what} is past the limit of {limit}")).into()
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: self.place.or(Some(place)), ..self }
    }

    pub(crate) fn in_file(self, name: &str) -> Self {
        Self { file: self.file.or_else(|| Some(name.to_owned())), ..self }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(formatter, "line {line}"),
            Self::Row(row) => write!(formatter, "row {row}"),
        }
    }
}

impl fmt::Display for IoError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_deref().map(printable), self.place) {
            (Some(file), Some(place)) => write!(formatter, "{file}, {place}: ")?,
            (Some(file), None) => write!(formatter, "{file}: ")?,
            (None, _) => {}
        }
        formatter.write_str(&printable(&self.problem.to_string()))
    }
}

impl std::error::Error for IoError {}

impl From<Problem> for IoError {
    fn from(problem: Problem) -> Self {
        Self { file: None, place: None, problem }
    }
}

impl From<io::Error> for IoError {
    fn from(error: io::Error) -> Self {
        Problem::System(error).into()
    }
}

impl From<Cancelled> for IoError {
    fn from(_: Cancelled) -> Self {
        Problem::Cancelled.into()
    }
}
