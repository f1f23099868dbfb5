//! A policy in a table.

use super::SideTable;
use crate::{Dataset, Input, IoError, MISSING, ReadOptions, Role, npz, quoted};
use mdp_core::{Labels, ModelError, Policy};

/// A policy as its file gives it. Whether it fits the model is for the caller to judge.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyFile {
    /// The policy of each step, or a single one for all if `has_steps` is false.
    pub policies: Vec<Policy>,
    /// Whether the file has a `step` column.
    pub has_steps: bool,
    /// The model's actions, followed by any others that the file names.
    pub actions: Labels,
}

/// Reads a policy: a table of `state`, `action` and perhaps `probability` and `step`, or the array `pi` of an `.npz`.
///
/// Rows for states that the model lacks, or in which it has no action, are ignored.
///
/// # Errors
/// If the file cannot be read, none of its states is the model's, or a state's probabilities do not sum to 1.
pub fn read_policy(input: &Input, dataset: &Dataset, options: &ReadOptions) -> Result<PolicyFile, IoError> {
    read(input, dataset, options, true)
}

/// As [`read_policy`], for a policy that is to be kept in the states that it lists.
///
/// # Errors
/// Also if it lists a state that the model lacks.
pub fn read_fixed_policy(input: &Input, dataset: &Dataset, options: &ReadOptions) -> Result<PolicyFile, IoError> {
    read(input, dataset, options, false)
}

fn read(
    input: &Input,
    dataset: &Dataset,
    options: &ReadOptions,
    allows_unknown_states: bool,
) -> Result<PolicyFile, IoError> {
    let attempt = || {
        let input = npz::array_as_table(input, "pi", &["state", "action"])?.unwrap_or_else(|| input.clone());
        let roles = [Role::State, Role::Action, Role::Probability, Role::Step];
        let mut table = SideTable::read(&input, dataset, options, &roles, Role::Probability)?;
        table.require(Role::Action)?;
        if !allows_unknown_states {
            table.entries.iter().try_for_each(|entry| table.state(entry).map(drop))?;
        } else if let Some(first) = table.entries.first()
            && !table.entries.iter().any(|entry| table.states.contains_key(&entry.state))
        {
            let label = quoted(&table.dictionaries.states.label(first.state));
            let example = dataset.states.iter().next().map_or(String::new(), quoted);
            let message =
                format!("no state of the policy, such as {label}, is a state of the model, such as {example}");
            return Err(IoError::content(message).at(first.place));
        }
        let mut actions = Labels::clone(&dataset.actions);
        let mut choices = Vec::new();
        for entry in table.entries.iter().filter(|entry| entry.action != MISSING && entry.amount > 0.0) {
            let Some(&state) =
                table.states.get(&entry.state).filter(|&&state| !dataset.mdp.is_terminal(state as usize))
            else {
                continue;
            };
            if entry.step.fract() != 0.0 || entry.step >= table.entries.len() as f64 {
                return Err(IoError::content("steps must be whole numbers from 0, with none left out").at(entry.place));
            }
            let action = *table.actions.entry(entry.action).or_insert_with(|| {
                actions.push(&table.dictionaries.actions.label(entry.action));
                actions.len() as u32 - 1
            });
            choices.push(((entry.step as usize, state as usize), action as usize, entry));
        }
        choices.sort_by_key(|choice| choice.0);
        if choices.array_windows().any(|[left, right]| left.0 == right.0) {
            table.check_probability_candidate()?;
        }
        let mut rest = &choices[..];
        let mut policy_of_step = |step: usize| {
            let (now, later) = rest.split_at(rest.partition_point(|choice| choice.0.0 == step));
            rest = later;
            let mut states = now.chunk_by(|left, right| left.0 == right.0).peekable();
            let listed = now.last().map_or(0, |last| last.0.1 + 1);
            let of_state = |state| {
                states.next_if(|rows| rows[0].0.1 == state).unwrap_or(&[]).iter().map(|row| (row.1, row.2.amount))
            };
            Policy::stochastic((0..listed).map(of_state)).map_err(|error| match error {
                ModelError::PolicySum { state, sum } => {
                    let name = quoted(dataset.states.get(state));
                    let first = now.iter().find(|choice| choice.0.1 == state).expect("the state has rows").2;
                    IoError::content(format!("the probabilities of state {name} sum to {sum}, not 1")).at(first.place)
                }
                other => IoError::content(other),
            })
        };
        let policies =
            (0..=choices.last().map_or(0, |last| last.0.0)).map(&mut policy_of_step).collect::<Result<_, _>>()?;
        Ok(PolicyFile { policies, has_steps: table.schema.has(Role::Step), actions })
    };
    attempt().map_err(|error: IoError| error.in_file(&input.name()))
}
