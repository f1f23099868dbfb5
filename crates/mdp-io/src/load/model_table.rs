//! A table with a `probability` column.

use std::sync::Arc;

use mdp_core::{Branch, ModelError, Next, Outcomes, Sample, SortedBuilder};
use rayon::prelude::*;

use crate::{
    Dataset, IoError, Layout, Place, ReadOptions, Role,
    dataset::describe_pair,
    quoted,
    read::{
        Lines, Reader, RowBatch,
        codes::{Dictionary, Numbering},
    },
    table::{
        rows::{Dictionaries, RowParser},
        schema::Schema,
    },
};

#[derive(Clone, Copy)]
struct Row {
    sample: Sample,
    probability: f64,
    outcome: u32,
    /// Its position in the file, which keeps sorting stable and finds its line.
    index: u32,
}

impl Row {
    fn pair(&self) -> (u32, u32, u32) {
        (self.sample.state, self.sample.action, self.outcome)
    }
}

pub(super) fn read(reader: Reader, options: &ReadOptions) -> Result<Dataset, IoError> {
    use Role::*;
    let schema = reader.schema.clone();
    let (dictionaries, outcome_dictionary) = (Dictionaries::default(), Dictionary::default());
    let parser = RowParser::new(&dictionaries, options, 0)?;
    let parse = |batch: &mut RowBatch| {
        let probabilities = batch.amounts(Probability, None)?.expect("a model has probabilities");
        let outcome_codes = batch.labels(Outcome, &outcome_dictionary)?;
        Ok((parser.parse_model(batch)?, probabilities, outcome_codes, batch.lines.clone()))
    };
    let (mut rows, mut lines) = (Vec::<Row>::new(), Vec::<(u32, Lines)>::new());
    let [mut states, mut actions, mut outcomes] = [(); 3].map(|()| Numbering::default());
    reader.scan(parse, |batches| {
        for (batch, probabilities, outcome_codes, batch_lines) in batches {
            lines.push((rows.len() as u32, batch_lines));
            for (row, (sample, probability)) in batch.samples().zip(probabilities).enumerate() {
                let outcome = outcome_codes.as_ref().map_or(0, |codes| codes[row]);
                states.mark(sample.state);
                sample.next.state().into_iter().for_each(|next| states.mark(next));
                actions.mark(sample.action);
                outcomes.mark(outcome);
                rows.push(Row { sample, probability, outcome, index: rows.len() as u32 });
            }
        }
        Ok(())
    })?;
    let (state_labels, action_labels) = (states.finish(&dictionaries.states)?, actions.finish(&dictionaries.actions)?);
    let outcome_labels = outcomes.finish(&outcome_dictionary)?;
    rows.par_iter_mut().for_each(|Row { sample, outcome, .. }| {
        (sample.state, sample.action) = (states.number(sample.state), actions.number(sample.action));
        (sample.next, *outcome) = (sample.next.map(|next| states.number(next)), outcomes.number(*outcome));
    });
    let order = |row: &Row| (row.pair(), row.sample.next, row.index);
    if !rows.par_windows(2).all(|pair| order(&pair[0]) < order(&pair[1])) {
        rows.par_sort_unstable_by_key(order);
    }

    // With outcomes, each is built as an action of its own, numbered within its state.
    let has_outcomes = schema.has(Outcome);
    let action_count =
        if has_outcomes { (action_labels.len() * outcome_labels.len()).min(rows.len()) } else { action_labels.len() };
    let builder = SortedBuilder::new(state_labels.len(), action_count).map_err(IoError::content)?;
    let mut builder = builder.normalizing(options.normalize).with_capacity(state_labels.len(), rows.len());
    let (mut branches, mut weights, mut names) = (Vec::<Branch>::new(), Vec::new(), Vec::new());
    for state in rows.chunk_by(|left, right| left.sample.state == right.sample.state) {
        for (position, pair) in state.chunk_by(|left, right| left.pair() == right.pair()).enumerate() {
            branches.clear();
            for repeats in pair.chunk_by(|left, right| left.sample.next == right.sample.next) {
                let mut branch = Branch { next: repeats[0].sample.next, probability: 0.0, reward: 0.0 };
                repeats.iter().for_each(|row| branch.absorb(row.probability, row.sample.reward));
                if branch.probability > 0.0 {
                    branches.push(branch);
                    weights
                        .extend(schema.has(Weight).then(|| repeats.iter().map(|row| row.sample.weight).sum::<f64>()));
                }
            }
            let (state, action, outcome) = pair[0].pair();
            let (state, slot) = (state as usize, if has_outcomes { position } else { action as usize });
            let pushed = match branches.is_empty() && !options.normalize {
                true => Err(ModelError::Sum { state, action: slot, sum: 0.0 }),
                false => builder.push(state, slot, &branches),
            };
            pushed.map_err(|error| {
                let mut name = describe_pair(&state_labels, &action_labels, state, action as usize);
                name.extend(
                    has_outcomes.then(|| format!(", outcome {}", quoted(outcome_labels.get(outcome as usize)))),
                );
                let error =
                    find_missing_action(&schema, &name, &error).unwrap_or_else(|| convert_model_error(&name, &error));
                error.at(place(&lines, pair.iter().map(|row| row.index).min().unwrap_or(0)))
            })?;
            names.extend((has_outcomes && !branches.is_empty()).then_some((action, outcome)));
        }
    }
    if !weights.iter().sum::<f64>().is_finite() {
        return Err(IoError::content("the sum of the weights overflows; scale them down"));
    }

    let mut dataset = Dataset::labelled(builder.finish(), state_labels, action_labels);
    if has_outcomes {
        let outcomes = Outcomes::new(dataset.mdp, names, dataset.actions.len()).map_err(IoError::content)?;
        dataset.mdp = outcomes.mean().map_err(IoError::content)?;
        dataset.outcomes = Some((outcomes, Arc::new(outcome_labels)));
    } else if schema.has(Weight) {
        dataset.weights = Some(weights);
        if options.weights_are_counts {
            dataset.count_by_weights();
        }
    }
    if schema.has(Truncated) {
        dataset.dead_ends = dead_ends(&dataset, &rows);
    }
    dataset.has_rewards = schema.has(Reward);
    dataset.notes.extend(schema.describe_ignored());
    dataset.schema = Some(schema.summarize(Layout::Model));
    Ok(dataset)
}

/// Probabilities that sum to 2 or more may be those of several actions, which rescaling would mix.
fn find_missing_action(schema: &Schema, pair: &str, error: &ModelError) -> Option<IoError> {
    let &ModelError::Sum { sum, .. } = error else { return None };
    let column = *schema.list_unassigned().first().filter(|_| schema.is_open(Role::Action))?;
    let evidence = format!("could hold the action, as the probabilities of {pair} sum to {}", sum.round());
    (sum > 1.5 && (sum - sum.round()).abs() < 0.01).then(|| schema.report_ambiguity(column, Role::Action, &evidence))
}

/// Converts `error` to one that identifies the pair by the text `pair` instead of by index.
pub(crate) fn convert_model_error(pair: &str, error: &ModelError) -> IoError {
    IoError::content(match *error {
        ModelError::Sum { sum, .. } => {
            let sum = format!("{sum:.7e}").parse().unwrap_or(sum);
            format!("{pair}: the probabilities sum to {sum}, not 1; correct them, or rescale them with --normalize")
        }
        ModelError::Probability { value, .. } => {
            format!("{pair}: a probability must be finite and not negative, not {value}")
        }
        ModelError::Reward { value, .. } => format!("{pair}: a reward must be finite, not {value}"),
        _ => error.to_string(),
    })
}

fn place(lines: &[(u32, Lines)], index: u32) -> Place {
    let (first, lines) = &lines[lines.partition_point(|batch| batch.0 <= index) - 1];
    lines.place((index - first) as usize)
}

fn dead_ends(dataset: &Dataset, rows: &[Row]) -> Vec<u32> {
    let arrival = |row: &Row| match row.sample.next {
        Next::State(next) if row.probability > 0.0 => Some((next, row.sample.truncated)),
        _ => None,
    };
    mdp_sampled::dead_ends(&dataset.mdp, rows.iter().filter_map(arrival))
}
