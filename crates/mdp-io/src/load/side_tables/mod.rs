//! Tables that speak of a model's states and actions by their labels.

mod policy;

use foldhash::HashMap;
use mdp_core::SUM_TOLERANCE;

use crate::{
    Dataset, Input, IoError, MISSING, Place, ReadOptions, Role, npz, quoted,
    read::{Reader, RowBatch, codes::Dictionary},
    table::{
        rows::Dictionaries,
        schema::{Schema, role::Hint},
    },
};
pub use policy::{PolicyFile, read_fixed_policy, read_policy};

/// One row, with its labels as codes.
struct Entry {
    state: u32,
    action: u32,
    next: u32,
    step: f64,
    amount: f64,
    place: Place,
}

struct SideTable {
    entries: Vec<Entry>,
    schema: Schema,
    /// A column without a role that could hold the amounts, if no header names them.
    amount_candidate: Option<usize>,
    dictionaries: Dictionaries,
    /// The model's number for each code of a state, and of an action.
    states: HashMap<u32, u32>,
    actions: HashMap<u32, u32>,
}

impl SideTable {
    /// Reads the columns `roles`, of which `amount` is the number in each row; 1 where there is no such column.
    fn read(
        input: &Input,
        dataset: &Dataset,
        options: &ReadOptions,
        roles: &[Role],
        amount: Role,
    ) -> Result<Self, IoError> {
        let mut reader = Reader::open_side_table(input, options, roles)?;
        let amount_candidate = reader.with_preview(|schema, preview| {
            let columns = if schema.has(amount) { Vec::new() } else { schema.list_unassigned() };
            columns.into_iter().find(|&column| preview.holds_non_negative_numbers(schema, column))
        });
        let (schema, dictionaries) = (reader.schema.clone(), Dictionaries::default());
        let numbers = |dictionary: &Dictionary, labels| {
            Ok::<_, IoError>(dictionary.codes(labels)?.into_iter().zip(0..).collect())
        };
        let (states, actions) =
            (numbers(&dictionaries.states, &dataset.states)?, numbers(&dictionaries.actions, &dataset.actions)?);
        let parse = |batch: &mut RowBatch| {
            let states = batch.labels(Role::State, &dictionaries.states)?.expect("every schema has states");
            let actions = batch.optional_labels(Role::Action, &dictionaries.actions)?;
            let (steps, next_states) =
                (batch.amounts(Role::Step, None)?, batch.optional_labels(Role::NextState, &dictionaries.states)?);
            let amounts =
                if amount == Role::Value { batch.guesses(amount) } else { batch.amounts(amount, Some(f64::NAN)) }?;
            let entry = |row: usize| {
                let (action, amount_here) =
                    (actions.as_ref().map_or(0, |codes| codes[row]), amounts.as_ref().map_or(1.0, |all| all[row]));
                if amount_here.is_nan() && action != MISSING && amount != Role::Value {
                    return Err(batch.reject(amount, row, "is empty"));
                }
                let step = steps.as_ref().map_or(0.0, |steps| steps[row]);
                Ok(Entry {
                    state: states[row],
                    action,
                    next: next_states.as_ref().map_or(MISSING, |codes| codes[row]),
                    step,
                    amount: amount_here,
                    place: batch.lines.place(row),
                })
            };
            (0..states.len()).map(entry).collect::<Result<Vec<_>, _>>()
        };
        let mut entries = Vec::new();
        reader.scan(parse, |batches| {
            entries.extend(batches.into_iter().flatten());
            Ok(())
        })?;
        Ok(Self { entries, schema, amount_candidate, dictionaries, states, actions })
    }

    fn require(&self, role: Role) -> Result<(), IoError> {
        let headers = self.schema.format_headers(0..self.schema.headers.len());
        let message = format!("there is no {role} column among {headers}; name it in the header");
        if self.schema.has(role) { Ok(()) } else { Err(IoError::content(message)) }
    }

    /// For a table in which the rows would otherwise count as equally likely.
    fn check_probability_candidate(&self) -> Result<(), IoError> {
        let Some(column) = self.amount_candidate else { return Ok(()) };
        Err(IoError::content(format!(
            "there is no probability column, but {} holds non-negative numbers; rename it to probability, or delete it",
            quoted(self.schema.headers[column].trim())
        )))
    }

    fn state(&self, entry: &Entry) -> Result<usize, IoError> {
        self.states.get(&entry.state).map(|&state| state as usize).ok_or_else(|| {
            IoError::content(format!("the model has no state {}", quoted(&self.dictionaries.states.label(entry.state))))
                .at(entry.place)
        })
    }
}

/// Reads an initial distribution: a table of `state` and perhaps `probability`, or the array `p0` of an `.npz`.
///
/// Without probabilities, every row is equally likely.
///
/// # Errors
/// If the file cannot be read, names a state that the model lacks, or has probabilities that do not sum to 1.
pub fn read_initial(input: &Input, dataset: &Dataset, options: &ReadOptions) -> Result<Vec<f64>, IoError> {
    let attempt = || {
        let input = npz::array_as_table(input, "p0", &["state"])?.unwrap_or_else(|| input.clone());
        let table = SideTable::read(&input, dataset, options, &[Role::State, Role::Probability], Role::Probability)?;
        table.check_probability_candidate()?;
        let mut initial = vec![0.0; dataset.states.len()];
        for entry in table.entries.iter().filter(|entry| entry.amount > 0.0) {
            initial[table.state(entry)?] += entry.amount;
        }
        rescale_initial(&mut initial, options.normalize || !table.schema.has(Role::Probability)).map(|()| initial)
    };
    attempt().map_err(|error| error.in_file(&input.name()))
}

/// Reads values to start a search from: a table of `state` and `value`. A state that it lacks gets NaN.
///
/// # Errors
/// If the file cannot be read.
pub fn read_values(input: &Input, dataset: &Dataset, options: &ReadOptions) -> Result<Vec<f64>, IoError> {
    let attempt = || {
        let table = SideTable::read(input, dataset, options, &[Role::State, Role::Value], Role::Value)?;
        table.require(Role::Value)?;
        let mut values = vec![f64::NAN; dataset.states.len()];
        for entry in &table.entries {
            table
                .states
                .get(&entry.state)
                .into_iter()
                .for_each(|&state| values[state as usize] = entry.amount.max(values[state as usize]));
        }
        Ok(values)
    };
    attempt().map_err(|error: IoError| error.in_file(&input.name()))
}

/// A number for a state, a pair or a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    /// The state.
    pub state: usize,
    /// The action and the next state, as far as the table has them.
    pub pair: Option<(usize, Option<u32>)>,
    /// The number.
    pub amount: f64,
}

/// Reads budgets by `state` and perhaps `action`, or weights by `state`, `action` and `next_state`.
///
/// # Errors
/// If the file cannot be read, or names a label that the model lacks.
pub fn read_amounts(
    input: &Input,
    dataset: &Dataset,
    options: &ReadOptions,
    amount: Role,
) -> Result<Vec<Amount>, IoError> {
    let attempt = || {
        let roles = [amount, Role::State, Role::Action, Role::NextState];
        let (read, required) =
            if amount == Role::Weight { (&roles[..], &roles[..]) } else { (&roles[..3], &roles[..2]) };
        let table = SideTable::read(input, dataset, options, read, amount)?;
        required.iter().try_for_each(|&role| table.require(role))?;
        let row = |entry: &Entry| {
            let next =
                (entry.next != MISSING).then(|| table.state(&Entry { state: entry.next, ..*entry })).transpose()?;
            let action = || {
                table
                    .actions
                    .get(&entry.action)
                    .ok_or_else(|| IoError::content("the model has no such action").at(entry.place))
            };
            let pair = table
                .schema
                .has(Role::Action)
                .then(action)
                .transpose()?
                .map(|&action| (action as usize, next.map(|next| next as u32)));
            Ok(Amount { state: table.state(entry)?, pair, amount: entry.amount })
        };
        table.entries.iter().map(row).collect::<Result<_, _>>()
    };
    attempt().map_err(|error: IoError| error.in_file(&input.name()))
}

/// Reads features: a table of `state` and any other columns, all numbers. A state that it lacks has 0 in each.
///
/// # Errors
/// If the file cannot be read, or names a state twice or one that the model lacks.
pub fn read_features(
    input: &Input,
    dataset: &Dataset,
    options: &ReadOptions,
) -> Result<Vec<(String, Vec<f64>)>, IoError> {
    let attempt = || {
        let mut reader = Reader::open_side_table(input, options, &[Role::State])?;
        reader.schema.keeps_all = true;
        let schema = reader.schema.clone();
        let columns: Vec<usize> = (0..schema.headers.len())
            .filter(|&column| schema.role_of(column).is_none() && schema.get_hint(column) != Some(Hint::Index))
            .collect();
        let mut features: Vec<_> = columns
            .iter()
            .map(|&column| (schema.headers[column].trim().to_owned(), vec![0.0; dataset.states.len()]))
            .collect();
        let dictionary = Dictionary::default();
        let mut unlisted: HashMap<u32, usize> = dictionary.codes(&dataset.states)?.into_iter().zip(0..).collect();
        let parse = |batch: &mut RowBatch| {
            let numbers = columns.iter().map(|&column| batch.numbers_at(column)).collect::<Result<Vec<_>, _>>()?;
            Ok((batch.labels(Role::State, &dictionary)?.unwrap_or_default(), numbers, batch.lines.clone()))
        };
        reader.scan(parse, |batches| {
            for (codes, numbers, lines) in batches {
                for (row, code) in codes.into_iter().enumerate() {
                    let unknown = || {
                        IoError::content(format!(
                            "the state {} comes twice, or is not the model's",
                            quoted(&dictionary.label(code))
                        ))
                    };
                    let state = unlisted.remove(&code).ok_or_else(|| unknown().at(lines.place(row)))?;
                    features.iter_mut().zip(&numbers).for_each(|(feature, numbers)| feature.1[state] = numbers[row]);
                }
            }
            Ok(())
        })?;
        if features.is_empty() { Err(IoError::content("there is no column beside state")) } else { Ok(features) }
    };
    attempt().map_err(|error: IoError| error.in_file(&input.name()))
}

/// Checks an initial distribution, and rescales it to sum to 1.
///
/// # Errors
/// If a probability is negative or not finite, or they sum to more than rounding away from 1 and `normalize` is not set.
pub fn rescale_initial(initial: &mut [f64], normalize: bool) -> Result<(), IoError> {
    let sum: f64 = initial.iter().sum();
    if initial.iter().any(|&share| share < 0.0) || !sum.is_normal() {
        return Err(IoError::content("the initial probabilities must be finite, not negative and not all 0"));
    } else if (sum - 1.0).abs() > SUM_TOLERANCE && !normalize {
        return Err(IoError::content(format!(
            "the initial probabilities sum to {sum}, not 1; correct them, or rescale them with --normalize"
        )));
    }
    let divisor = mdp_core::divisor_to_one(sum, initial.len());
    initial.iter_mut().for_each(|share| *share /= divisor);
    Ok(())
}
