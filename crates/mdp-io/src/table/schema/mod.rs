//! The schema step between row batches and samples: a table's layout, and the role of each column.
//!
//! The options assign roles first, then the standard headers. [`inference`] fills the roles that are still empty from
//! hints and a [`Preview`] of the first rows. [`ambiguity`] rejects a table in which ignoring one of the remaining columns
//! could be a misreading.

pub(crate) mod ambiguity;
pub(crate) mod inference;
pub(crate) mod matrix_shape;
mod preview;
pub(crate) mod role;

use std::{fmt, sync::Arc};

use mdp_core::Labels;
pub use preview::PREVIEW_ROWS;
pub(crate) use preview::Preview;
use role::{Hint, NAMES, is_same_header, simplified};

use super::time::TimeFormat;
use crate::{IoError, Role, quoted};

/// How the rows of a table describe transitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Each row is an observed transition.
    Log,
    /// Each row is an observed state, and leads to the next row of its episode.
    Trajectory,
    /// Each row is a transition with its probability.
    Model,
    /// Each row is a source state and each column a next state.
    Matrix,
    /// Each row is an episode of one step.
    Bandit,
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Log => "log",
            Self::Trajectory => "trajectory",
            Self::Model => "model",
            Self::Matrix => "matrix",
            Self::Bandit => "bandit",
        })
    }
}

/// How a table was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSchema {
    /// The layout.
    pub layout: Layout,
    /// The header of each role that has a column.
    pub columns: Vec<(Role, String)>,
}

/// What is known of a column before its cells are read.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "arrow"), allow(dead_code, reason = "only Arrow sources have typed columns"))]
pub(crate) enum ColumnKind {
    Plain,
    /// Dates, times or durations, which are read as integer ticks.
    Temporal {
        nanoseconds_per_tick: i64,
    },
    /// Lists or structures, which are read only if they have a role.
    Nested,
    /// One label for all rows, from the name of a partition directory.
    Constant(Arc<Labels>),
    /// A pandas range index, from the file's metadata.
    Range {
        start: i64,
        step: i64,
    },
}

/// The columns of one table.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) headers: Vec<String>,
    pub(crate) kinds: Vec<ColumnKind>,
    /// For each role, the columns that could have it.
    candidates: [Vec<usize>; NAMES.len()],
    /// The roles that the options assign to a column of this table, or declare absent.
    pub(crate) given_roles: Vec<Role>,
    /// The roles that were filled from a hint.
    inferred_roles: Vec<Role>,
    /// The formats that parse the first rows of the time column. Several remain if day and month are not settled.
    pub(crate) time_formats: Vec<TimeFormat>,
    /// Columns without a role that the ambiguity checks read.
    pub(crate) checked_columns: Vec<usize>,
    /// Whether each row is terminated, whatever its columns.
    pub(crate) is_bandit: bool,
    /// Whether every column is read.
    pub(crate) keeps_all: bool,
}

impl Schema {
    /// Assigns the roles that `given_columns` and the standard headers name.
    pub(crate) fn new(columns: Vec<(String, ColumnKind)>, given_columns: &[(Role, String)]) -> Self {
        let (headers, kinds) = columns.into_iter().unzip();
        let mut schema = Self {
            headers,
            kinds,
            candidates: Default::default(),
            given_roles: Vec::new(),
            inferred_roles: Vec::new(),
            time_formats: Vec::new(),
            checked_columns: Vec::new(),
            is_bandit: false,
            keeps_all: false,
        };
        for (role, name) in given_columns {
            let mut matches = schema.find_columns(|header| !name.is_empty() && header.trim() == name);
            if matches.is_empty() {
                matches = schema.find_columns(|header| is_same_header(header, name));
            }
            if !matches.is_empty() || name.is_empty() {
                schema.given_roles.push(*role);
                schema.candidates[*role as usize] = matches;
            }
        }
        let assigned = schema.candidates.concat();
        for column in (0..schema.headers.len()).filter(|column| !assigned.contains(column)) {
            let Some(role) = Role::of_header(&schema.headers[column]) else { continue };
            if !schema.is_given(role) && (!schema.is_partition(column) || schema.accepts_partition(role, column)) {
                schema.candidates[role as usize].push(column);
            }
        }
        schema
    }

    /// Experiment directories are often named after parameters, such as `p=0.3`. So a key of one or two letters is a role
    /// only beside equally short headers.
    fn accepts_partition(&self, role: Role, column: usize) -> bool {
        let is_short = |column: usize| simplified(&self.headers[column]).len() <= 2;
        role != Role::Episode && !self.has(role) && (!is_short(column) || self.column(Role::State).is_none_or(is_short))
    }

    fn find_columns(&self, is_match: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.headers.len()).filter(|&column| is_match(&self.headers[column])).collect()
    }

    /// Keeps only these roles.
    ///
    /// # Errors
    /// If two columns could both have one of them.
    pub(crate) fn restrict(&mut self, roles: &[Role]) -> Result<(), IoError> {
        for (role, ..) in NAMES {
            if !roles.contains(&role) {
                self.unassign(role);
            } else if let [first, second, ..] = self.candidates[role as usize][..] {
                return Err(self.report_conflict(role, first, second));
            }
        }
        Ok(())
    }

    fn report_conflict(&self, role: Role, first: usize, second: usize) -> IoError {
        let remedy = if self.headers[first] == self.headers[second] {
            "rename one".to_owned()
        } else {
            format!("choose with --column {role}=NAME")
        };
        let [first, second] = [first, second].map(|column| quoted(&self.headers[column]));
        IoError::content(format!("the columns {first} and {second} could both be {role}; {remedy}"))
    }

    fn assign_inferred(&mut self, role: Role, column: usize) {
        self.candidates[role as usize] = vec![column];
        self.inferred_roles.push(role);
    }

    pub(crate) fn unassign(&mut self, role: Role) {
        self.candidates[role as usize].clear();
    }

    pub(crate) fn column(&self, role: Role) -> Option<usize> {
        self.candidates[role as usize].first().copied()
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.column(role).is_some()
    }

    pub(crate) fn has_end_flags(&self) -> bool {
        self.is_bandit || END_FLAG_ROLES.iter().any(|&role| self.has(role))
    }

    /// The layout of a table that is a log.
    pub(crate) fn get_log_layout(&self) -> Layout {
        match (self.is_bandit, self.has(Role::NextState)) {
            (true, _) => Layout::Bandit,
            (false, true) => Layout::Log,
            (false, false) => Layout::Trajectory,
        }
    }

    pub(crate) fn is_given(&self, role: Role) -> bool {
        self.given_roles.contains(&role)
    }

    pub(crate) fn is_inferred(&self, role: Role) -> bool {
        self.inferred_roles.contains(&role)
    }

    /// Whether the role has no column, and is not declared absent either.
    pub(crate) fn is_open(&self, role: Role) -> bool {
        !self.has(role) && !self.is_given(role)
    }

    pub(crate) fn is_partition(&self, column: usize) -> bool {
        matches!(self.kinds[column], ColumnKind::Constant(_))
    }

    /// Whether a scan reads the column.
    pub(crate) fn is_read(&self, column: usize) -> bool {
        self.keeps_all || self.role_of(column).is_some() || self.checked_columns.contains(&column)
    }

    pub(crate) fn get_hint(&self, column: usize) -> Option<Hint> {
        let header = &self.headers[column];
        let is_episode_partition = self.is_partition(column) && Role::of_header(header) == Some(Role::Episode);
        if is_episode_partition { Some(Hint::Subject) } else { Hint::from_header(header) }
    }

    /// The stored columns without a role whose values could matter: all but nested ones and an unnamed index.
    pub(crate) fn list_unassigned(&self) -> Vec<usize> {
        let could_matter = |&column: &usize| {
            matches!(self.kinds[column], ColumnKind::Plain | ColumnKind::Temporal { .. })
                && self.role_of(column).is_none()
                && self.get_hint(column) != Some(Hint::Index)
        };
        (0..self.headers.len()).filter(could_matter).collect()
    }

    pub(crate) fn require(&self, role: Role) -> Result<(), IoError> {
        if self.has(role) {
            return Ok(());
        }
        let headers = self.format_headers(0..self.headers.len());
        Err(IoError::content(format!(
            "there is no {role} column among {headers}; name it in the header, or with --column {role}=NAME"
        )))
    }

    /// Checks that the column which the options name for `role` exists.
    pub(crate) fn require_given(&self, role: Role, name: &str) -> Result<(), IoError> {
        if self.is_given(role) {
            return Ok(());
        }
        let headers = self.format_headers(0..self.headers.len());
        Err(IoError::content(format!("--column {role}: there is no column {} among {headers}", quoted(name))))
    }

    pub(crate) fn role_of(&self, column: usize) -> Option<Role> {
        NAMES.iter().map(|entry| entry.0).find(|&role| self.column(role) == Some(column))
    }

    pub(crate) fn summarize(&self, layout: Layout) -> TableSchema {
        let get_header = |role: Role| Some((role, self.headers[self.column(role)?].trim().to_owned()));
        TableSchema { layout, columns: NAMES.iter().filter_map(|entry| get_header(entry.0)).collect() }
    }

    /// A note that names the stored columns which have no role.
    pub(crate) fn describe_ignored(&self) -> Option<String> {
        let is_ignored = |&column: &usize| self.role_of(column).is_none() && !self.is_partition(column);
        let list = self.format_headers((0..self.headers.len()).filter(is_ignored));
        (!list.is_empty()).then(|| format!("ignored columns: {list}"))
    }

    pub(crate) fn format_headers(&self, columns: impl Iterator<Item = usize>) -> String {
        const MAX_LISTED_HEADERS: usize = 20;
        let mut names = columns.map(|column| self.headers[column].trim()).filter(|name| !name.is_empty()).map(quoted);
        let list = names.by_ref().take(MAX_LISTED_HEADERS).collect::<Vec<_>>().join(", ");
        if names.next().is_some() { list + ", …" } else { list }
    }

    /// The option that assigns `role` to `column`, quoted for a shell if necessary.
    pub(crate) fn format_option(&self, role: Role, column: usize) -> String {
        let header = self.headers[column].trim();
        if header.chars().all(|character| character.is_alphanumeric() || "_-.:".contains(character)) {
            format!("--column {role}={header}")
        } else {
            format!("--column '{role}={}'", header.replace('\'', "'\\''"))
        }
    }

    /// The error for a column that could have `role`, with both remedies. `evidence` follows the column's name.
    pub(crate) fn report_ambiguity(&self, column: usize, role: Role, evidence: &str) -> IoError {
        IoError::content(format!(
            "the column {} {evidence}; pass {} to use it, or --column {role}= to ignore it",
            quoted(self.headers[column].trim()),
            self.format_option(role, column)
        ))
    }
}

pub(crate) const END_FLAG_ROLES: [Role; 3] = [Role::Terminated, Role::Truncated, Role::Done];
