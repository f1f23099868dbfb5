//! Decides a table's layout, and fills the roles that neither the options nor the standard headers assign.

use foldhash::HashMap;

use super::{
    Layout, Preview, Schema,
    matrix_shape::{self, MatrixShape},
    role::Hint,
};
use crate::{IoError, ReadOptions, Role, quoted, read::parse_number, table::time::TimeFormat};

pub(crate) const LOG_ROLES: [Role; 13] = {
    use Role::*;
    [State, Action, NextState, Reward, Weight, Terminated, Truncated, Done, Episode, Step, Time, Reset, Propensity]
};

const MODEL_ROLES: [Role; 10] = {
    use Role::*;
    [State, Action, Outcome, NextState, Probability, Reward, Weight, Terminated, Truncated, Done]
};

/// The result of [`infer_layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableKind {
    Matrix(MatrixShape),
    Model,
    /// With or without `next_state`.
    Log,
    /// Probabilities without `next_state`: a policy or an initial distribution.
    Distribution,
}

impl Schema {
    /// The unassigned columns with this hint; stored ones if there are any, and otherwise partitions.
    fn find_hinted(&self, hint: Hint) -> Vec<usize> {
        let is_match = |&column: &usize| self.role_of(column).is_none() && self.get_hint(column) == Some(hint);
        let (partitions, stored): (Vec<usize>, Vec<usize>) =
            (0..self.headers.len()).filter(is_match).partition(|&column| self.is_partition(column));
        if stored.is_empty() { partitions } else { stored }
    }

    /// The only column with this hint, if `role` is open.
    fn find_candidate(&self, role: Role, hint: Hint) -> Result<Option<usize>, IoError> {
        match self.find_hinted(hint)[..] {
            [first, second, ..] if self.is_open(role) => Err(self.report_conflict(role, first, second)),
            [only] if self.is_open(role) => Ok(Some(only)),
            _ => Ok(None),
        }
    }

    /// The columns that identify a transition.
    pub(super) fn list_transition_columns(&self) -> Vec<usize> {
        [Role::State, Role::Action, Role::NextState].iter().filter_map(|&role| self.column(role)).collect()
    }

    /// Whether the rows are transitions with no weight and no order, so that each could stand for many.
    pub(super) fn is_unweighted_edge_list(&self) -> bool {
        self.has(Role::NextState)
            && self.is_open(Role::Weight)
            && !self.is_given(Role::Probability)
            && !self.has(Role::Episode)
            && !self.has(Role::Step)
    }
}

/// Decides the layout, and assigns the columns of the states.
pub(crate) fn infer_layout(
    schema: &mut Schema,
    preview: &Preview,
    options: &ReadOptions,
) -> Result<TableKind, IoError> {
    let shape = match options.layout {
        Some(Layout::Matrix) => Some(MatrixShape::assume(schema, preview)),
        Some(_) => None,
        None => MatrixShape::detect(schema, preview, !options.columns.is_empty()),
    };
    if let Some(shape) = shape {
        return Ok(TableKind::Matrix(shape));
    }
    for (role, name) in options.columns.iter().filter(|given| given.0 == Role::State) {
        schema.require_given(*role, name)?;
    }
    if options.layout == Some(Layout::Bandit) {
        options.check_not_transposed()?;
        return declare_bandit(schema).map(|()| TableKind::Log);
    } else if options.layout == Some(Layout::Trajectory) {
        schema.unassign(Role::NextState);
        schema.given_roles.push(Role::NextState);
    }
    infer_endpoints(schema, preview)?;
    let may_be_matrix = options.layout.is_none() && !schema.has(Role::NextState);
    if may_be_matrix && matrix_shape::resembles_matrix(schema, preview) {
        return Err(report_unmatched_matrix(schema));
    }
    schema.require(Role::State)?;
    options.check_not_transposed()?;
    if let Some(column) = schema.find_candidate(Role::Probability, Hint::Probability)?
        && schema.has(Role::NextState)
    {
        schema.assign_inferred(Role::Probability, column);
    }
    match options.layout {
        Some(Layout::Model) => {
            [Role::NextState, Role::Probability].iter().try_for_each(|&role| schema.require(role))?
        }
        Some(Layout::Log) => schema.require(Role::NextState).map(|()| schema.unassign(Role::Probability))?,
        Some(_) => schema.unassign(Role::Probability),
        None => {}
    }
    if schema.has(Role::Probability) {
        return Ok(if schema.has(Role::NextState) { TableKind::Model } else { TableKind::Distribution });
    }
    resolve_step_and_time(schema, preview, options);
    Ok(TableKind::Log)
}

/// A bandit log has no order and no next state. It needs no state either, and its probability is the action's.
fn declare_bandit(schema: &mut Schema) -> Result<(), IoError> {
    use Role::*;
    if let Some(column) = schema.column(Probability).filter(|_| schema.is_open(Propensity)) {
        schema.assign_inferred(Propensity, column);
    }
    for role in [NextState, Probability, Terminated, Truncated, Done, Episode, Step, Time, Reset] {
        schema.unassign(role);
        schema.given_roles.push(role);
    }
    schema.is_bandit = true;
    if schema.has(State) { Ok(()) } else { schema.require(Action) }
}

fn report_unmatched_matrix(schema: &Schema) -> IoError {
    let cause = "the table could be a transition matrix, but its row labels are not all among its headers; pass \
                 --layout matrix to match rows and columns by position";
    match schema.require(Role::State) {
        Ok(()) => IoError::content(format!("{cause}, or --layout trajectory if each row leads to the next")),
        Err(error) => IoError::content(format!("{cause}; otherwise, {error}")),
    }
}

fn infer_endpoints(schema: &mut Schema, preview: &Preview) -> Result<(), IoError> {
    if schema.is_open(Role::NextState)
        && let Some(state) = schema.column(Role::State)
        && let [previous] = schema.find_hinted(Hint::PreviousState)[..]
    {
        schema.assign_inferred(Role::State, previous);
        schema.assign_inferred(Role::NextState, state);
        return Ok(());
    }
    let target = schema.find_candidate(Role::NextState, Hint::Target)?;
    if target.is_some() || schema.has(Role::NextState) {
        let source = schema.find_candidate(Role::State, Hint::Source)?;
        let previous = schema.find_candidate(Role::State, Hint::PreviousState)?;
        source.or(previous).into_iter().for_each(|column| schema.assign_inferred(Role::State, column));
    }
    let (Some(state), Some(target)) = (schema.column(Role::State), target) else { return Ok(()) };
    let states = preview.collect_distinct(state);
    let has_overlap = preview.iterate_values(target).any(|label| states.contains(label));
    let is_source = schema.get_hint(state) == Some(Hint::Source);
    // Within episodes, a next state must also be the state of the next row. A goal, for example, is not.
    let has_episodes = schema.has(Role::Episode) || schema.has(Role::Step) || schema.has_end_flags();
    let is_consistent =
        is_source || !has_episodes || preview.is_shifted(&preview.find_consecutive_rows(schema), target, state);
    if has_overlap && is_consistent {
        schema.assign_inferred(Role::NextState, target);
    } else if is_source {
        return Err(schema.report_ambiguity(target, Role::NextState, "has none of the states of the first rows"));
    }
    Ok(())
}

/// Leaves at most one of `step` and `time`.
fn resolve_step_and_time(schema: &mut Schema, preview: &Preview, options: &ReadOptions) {
    let Some(step) = schema.column(Role::Step) else { return };
    if schema.has(Role::Time) && !schema.is_given(Role::Step) {
        return schema.unassign(Role::Step);
    }
    schema.unassign(Role::Time);
    let formats = detect_time_formats(schema, preview, step, options);
    if formats.first().is_some_and(|format| *format != TimeFormat::Number) {
        schema.candidates[Role::Time as usize] = std::mem::take(&mut schema.candidates[Role::Step as usize]);
        schema.given_roles.push(Role::Time);
    }
}

fn detect_time_formats(schema: &Schema, preview: &Preview, column: usize, options: &ReadOptions) -> Vec<TimeFormat> {
    let custom = options.time_format.clone().map(TimeFormat::Custom);
    match custom.filter(|format| preview.holds_only(column, |cell| format.parse_text(cell).is_some())) {
        Some(format) => vec![format],
        None => preview.detect_time_formats(schema, column),
    }
}

/// Assigns the remaining roles of a model or a log.
pub(crate) fn infer_roles(
    schema: &mut Schema,
    kind: TableKind,
    preview: &Preview,
    options: &ReadOptions,
) -> Result<(), IoError> {
    if kind == TableKind::Distribution {
        schema.require(Role::NextState)?;
    }
    let is_log = kind == TableKind::Log;
    if options.needs_rewards {
        schema.require(Role::Reward)?;
    }
    if !is_log {
        return schema.restrict(&MODEL_ROLES);
    }
    infer_episode(schema, preview)?;
    let has_only_done = schema.has(Role::Done) && !schema.has(Role::Terminated) && !schema.has(Role::Truncated);
    let uses_order = !schema.has(Role::NextState) || schema.has(Role::Episode);
    if !uses_order {
        schema.unassign(Role::Time);
        if schema.has_end_flags() && !has_only_done {
            schema.unassign(Role::Step);
        }
    } else {
        infer_time(schema, preview, options)?;
    }
    if let Some(column) = schema.find_candidate(Role::Reset, Hint::Reset)? {
        schema.assign_inferred(Role::Reset, column);
    }
    let is_probability = |cell: &str| parse_number(cell).is_some_and(|number| (0.0..=1.0).contains(&number));
    if let [column] = schema.find_hinted(Hint::Propensity)[..]
        && schema.is_open(Role::Propensity)
        && schema.has(Role::Action)
        && preview.holds_only(column, is_probability)
    {
        schema.assign_inferred(Role::Propensity, column);
    }
    infer_weight(schema, preview)?;
    schema.restrict(&LOG_ROLES)
}

fn infer_episode(schema: &mut Schema, preview: &Preview) -> Result<(), IoError> {
    let mut subjects = schema.find_hinted(Hint::Subject);
    // An edge list needs no episodes, so it does not use a column that is incomplete.
    let is_edge_list = schema.has(Role::NextState);
    subjects.retain(|&column| !is_edge_list || preview.get_column(column).iter().all(|cell| !cell.is_empty()));
    if !schema.is_open(Role::Episode) || subjects.is_empty() {
        return Ok(());
    }
    let determines = |fine: usize, coarse: usize| {
        let mut owners = HashMap::default();
        let mut rows = preview.get_column(fine).iter().zip(preview.get_column(coarse).iter());
        rows.all(|(label, owner)| *owners.entry(label).or_insert(owner) == owner)
    };
    // A session lies within one user, so the finest column is the episode.
    let is_finest = |&&fine: &&usize| subjects.iter().all(|&coarse| coarse == fine || determines(fine, coarse));
    let Some(&column) = subjects.iter().find(is_finest) else {
        return if is_edge_list {
            Ok(())
        } else {
            Err(schema.report_conflict(Role::Episode, subjects[0], subjects[1]))
        };
    };
    // Steps that restart within a subject delimit its episodes themselves.
    if schema.column(Role::Step).is_none_or(|step| !preview.has_duplicates(&[column, step])) {
        schema.assign_inferred(Role::Episode, column);
    }
    Ok(())
}

fn infer_time(schema: &mut Schema, preview: &Preview, options: &ReadOptions) -> Result<(), IoError> {
    if let Some(column) = schema.column(Role::Time) {
        schema.time_formats = detect_time_formats(schema, preview, column, options);
        if schema.time_formats.is_empty() {
            // The scan reports the first cell that this format rejects.
            let first_formats = TimeFormat::detect(preview.iterate_values(column).take(1));
            let custom = options.time_format.clone().map(TimeFormat::Custom);
            schema.time_formats.push(custom.or(first_formats.into_iter().next()).unwrap_or(TimeFormat::Iso));
        }
        return Ok(());
    } else if schema.has(Role::Step) || !schema.is_open(Role::Time) {
        return Ok(());
    }
    let hinted = schema.find_hinted(Hint::Time);
    for &column in &hinted {
        let formats = detect_time_formats(schema, preview, column, options);
        let has_digits = preview.holds_only(column, |cell| cell.contains(|character: char| character.is_ascii_digit()));
        if formats.is_empty() && has_digits && !schema.has(Role::NextState) && !schema.is_partition(column) {
            let example =
                preview.iterate_values(column).find(|&cell| TimeFormat::detect([cell].into_iter()).is_empty());
            return Err(IoError::content(format!(
                "the column {} holds times of no single known format{}; give the format with --time-format, or pass \
                 --column time= to keep the order of the file",
                quoted(schema.headers[column].trim()),
                example.map_or(String::new(), |cell| format!(", such as {}", quoted(cell)))
            )));
        }
        // Where only flags delimit the episodes, sorting would mix them. The ambiguity checks examine such a column.
        let can_sort = schema.has(Role::Episode) || !schema.has_end_flags();
        let is_complete = preview.get_column(column).iter().all(|cell| !cell.is_empty());
        if hinted.len() == 1 && can_sort && is_complete && !formats.is_empty() {
            schema.time_formats = formats;
            schema.assign_inferred(Role::Time, column);
        }
    }
    Ok(())
}

fn infer_weight(schema: &mut Schema, preview: &Preview) -> Result<(), IoError> {
    if let Some(column) = schema.find_candidate(Role::Weight, Hint::Frequency)?
        && schema.is_unweighted_edge_list()
        && preview.holds_non_negative_numbers(schema, column)
    {
        if preview.has_duplicates(&schema.list_transition_columns()) {
            return Err(schema.report_ambiguity(
                column,
                Role::Weight,
                "could count the transitions, although some repeat",
            ));
        }
        schema.assign_inferred(Role::Weight, column);
    }
    Ok(())
}
