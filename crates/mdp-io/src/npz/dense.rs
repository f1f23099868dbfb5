//! Dense models: `P`, and perhaps `R` and `p0`.

use std::{
    io::{Read, Seek},
    path::Path,
};

use mdp_core::Labels;

use super::{
    array::{Archive, Array},
    writer::NpzWriter,
};
use crate::{
    Dataset, DenseArray, Initial, IoError, ReadOptions, TransitionArray, limits,
    load::{arrays::load_labelled_arrays, side_tables::rescale_initial},
    write_atomically,
};

/// The labels that [`save_dense`] stored for an axis, or else its numbers.
pub(super) fn labels(archive: &mut Archive<impl Read + Seek>, axis: &str, count: usize) -> Result<Labels, IoError> {
    match archive.optional(&format!("mdp_{axis}_labels"))? {
        Some(array) if array.shape == [count] => array.into_labels(),
        _ => Ok(Labels::numbered(count)),
    }
}

fn read_array(array: Array) -> Result<(Vec<usize>, Vec<f64>), IoError> {
    Ok((array.shape.clone(), array.into_numbers()?))
}

/// Reads an `.npy` file as `P`.
pub(super) fn read_npy(path: &Path, options: &ReadOptions) -> Result<Dataset, IoError> {
    let file = std::fs::File::open(path)?;
    let (shape, entries) = read_array(Array::new("P", file.metadata()?.len(), file)?)?;
    crate::load_arrays(TransitionArray::Dense(DenseArray { shape: &shape, entries: &entries }), None, options)
}

pub(super) fn read(archive: &mut Archive<impl Read + Seek>, options: &ReadOptions) -> Result<Dataset, IoError> {
    let (shape, entries) = read_array(archive.array("P")?)?;
    let rewards = archive.optional("R")?.map(read_array).transpose()?;
    let rewards = rewards.as_ref().map(|(shape, entries)| DenseArray { shape, entries });
    let transitions = TransitionArray::Dense(DenseArray { shape: &shape, entries: &entries });
    let mut dataset = load_labelled_arrays(transitions, rewards, options, |axis, count| labels(archive, axis, count))?;
    let states = dataset.states.len();
    if let Some(array) = archive.optional("p0")? {
        if array.left != states {
            return Err(IoError::content(format!("p0 has shape {:?}, but there are {states} states", array.shape)));
        }
        let mut probabilities = array.into_numbers()?;
        rescale_initial(&mut probabilities, options.normalize)?;
        dataset.initial = Some(Initial { probabilities, episodes: None });
    }
    Ok(dataset)
}

/// Saves a model as dense `P`, `R` (S×A) and `p0`, with its labels and, as `pi`, its logged policy.
///
/// `terminated` mass goes to one more state, which loops on itself and pays nothing. An invalid action's row is all 0.
///
/// # Errors
/// If the model has dead ends or outcomes, which dense arrays cannot mark, or is too large, or cannot be written.
pub fn save_dense(dataset: &Dataset, path: &Path) -> Result<(), IoError> {
    let mdp = &dataset.mdp;
    let (known, actions) = (mdp.state_count(), mdp.action_count());
    let states = known + usize::from(mdp.has_endings());
    if states.saturating_mul(states).saturating_mul(actions) > limits::DENSE_ENTRIES {
        return Err(IoError::limit(
            format!("the size {states}×{actions}×{states} of a dense P"),
            limits::DENSE_ENTRIES,
        ));
    } else if !dataset.dead_ends.is_empty() || dataset.outcomes.is_some() {
        return Err(IoError::content("dense arrays cannot mark dead ends or outcomes; save the sparse form"));
    }
    let dense = mdp.to_dense();
    let added = states - known;
    let row =
        |pair: usize| dense.probabilities[pair * known..][..known].iter().chain(dense.terminated.get(pair)).copied();
    let absorbing = (0..added * actions * states).map(|entry| f64::from(entry % states == known));
    let mut state_labels = Labels::clone(&dataset.states);
    if added > 0 {
        let unused = (1..)
            .map(|count| format!("terminated{}", "_".repeat(count - 1)))
            .find(|name| dataset.states.position(name).is_none());
        let is_numbered = *dataset.states == Labels::numbered(known);
        state_labels.push(&unused.filter(|_| !is_numbered).unwrap_or_else(|| known.to_string()));
    }
    write_atomically(path, |file| {
        let mut writer = NpzWriter::new(file);
        writer.array("P", &[states, actions, states], (0..known * actions).flat_map(row).chain(absorbing))?;
        if dataset.has_rewards {
            writer.array("R", &[states, actions], dense.rewards.iter().copied().chain(vec![0.0; added * actions]))?;
        }
        if let Some(initial) = &dataset.initial {
            writer.array("p0", &[states], initial.probabilities.iter().copied().chain(vec![0.0; added]))?;
        }
        if let Some(policy) = dataset.logged_policy() {
            let logged = (0..known * actions).map(|pair| policy.probability(pair / actions, pair % actions));
            writer.array("pi", &[states, actions], logged.chain(vec![1.0 / actions as f64; added * actions]))?;
        }
        writer.all_labels("mdp_state_labels", &state_labels)?;
        writer.all_labels("mdp_action_labels", &dataset.actions)?;
        writer.finish()
    })
}
