//! Puts the kept samples of logs in order of episode and step.

use mdp_core::Sample;

use crate::{
    Log, MISSING,
    load::episodes::{Joined, Positions},
    read::codes::Numbering,
};

/// Appends the samples of one layout to `log`, with their states and actions still as codes. Episodes are numbered in
/// order of appearance.
pub(super) fn append_samples(log: &mut Log, mut samples: Vec<Sample>, mut positions: Positions, mut joined: Joined) {
    samples.append(&mut joined.samples);
    positions.spans.append(&mut joined.positions.spans);
    positions.steps.append(&mut joined.positions.steps);
    let mut propensities = [positions.propensities, joined.positions.propensities].concat();
    if positions.spans.len() == samples.len() {
        let mut numbers = vec![MISSING; joined.starts.len()];
        for &episode in &joined.episodes {
            let start = joined.starts[episode as usize].state;
            if numbers[episode as usize] == MISSING && start != MISSING {
                numbers[episode as usize] = log.starts.len() as u32;
                log.starts.push(start);
            }
        }
        let mut episodes = positions.spans;
        episodes.iter_mut().for_each(|span| *span = numbers[joined.episodes[*span as usize] as usize]);
        let compare = |&left: &usize, &right: &usize| {
            episodes[left].cmp(&episodes[right]).then(positions.steps[left].total_cmp(&positions.steps[right]))
        };
        if !(0..samples.len()).is_sorted_by(|left, right| compare(left, right).is_le()) {
            let mut order: Vec<usize> = (0..samples.len()).collect();
            order.sort_by(compare);
            samples = order.iter().map(|&index| samples[index]).collect();
            episodes = order.iter().map(|&index| episodes[index]).collect();
            if propensities.len() == samples.len() {
                propensities = order.iter().map(|&index| propensities[index]).collect();
            }
        }
        log.episodes.append(&mut episodes);
    }
    log.propensities.append(&mut propensities);
    if log.samples.is_empty() { log.samples = samples } else { log.samples.append(&mut samples) }
}

/// Replaces codes by numbers.
pub(super) fn renumber(log: &mut Log, states: &Numbering, actions: &Numbering) {
    log.starts.iter_mut().for_each(|state| *state = states.number(*state));
    for sample in &mut log.samples {
        sample.state = states.number(sample.state);
        sample.action = actions.number(sample.action);
        sample.next = sample.next.map(|code| states.number(code));
    }
}
