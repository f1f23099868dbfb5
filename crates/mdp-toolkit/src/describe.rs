use std::collections::HashMap;

use mdp_core::Labels;
use mdp_io::{Dataset, Role, quoted};

use crate::{
    Report,
    report::{counted, name_states},
};

/// A report with no table that says what was read: the model's size, its terminal states and anything suspect.
pub fn describe(dataset: &Dataset) -> Report {
    let mdp = &dataset.mdp;
    let mut report = Report { notes: dataset.notes.clone(), ..Report::default() };
    if let Some(schema) = &dataset.schema {
        let format_role = |(role, header): &(Role, String)| match role.to_string() {
            role if role == *header => role,
            role => format!("{role}={}", quoted(header)),
        };
        let roles: Vec<String> = schema.columns.iter().map(format_role).collect();
        let columns = if roles.is_empty() { String::new() } else { format!(": {}", roles.join(", ")) };
        report.fact("layout", format!("{}{columns}", schema.layout));
    }
    if let Some(counts) = &dataset.counts {
        let mut text = counted(counts.iter().map(|&count| count as usize).sum(), "sample");
        let episodes = dataset.initial.as_ref().and_then(|initial| initial.episodes);
        text.extend(episodes.map(|episodes| format!(" in {}", counted(episodes as usize, "episode"))));
        report.fact("data", text);
    }
    let sizes = [
        (mdp.state_count(), "state"),
        (mdp.action_count(), "action"),
        (mdp.pair_count(), "valid pair"),
        (mdp.branch_count(), "transition"),
    ];
    report.fact("model", sizes.map(|(count, noun)| counted(count, noun)).join(", "));
    let mut list = |name, states: Vec<usize>| match states.len() {
        0 if name == "terminal states" => report.fact(name, "0"),
        0 => {}
        count => report.fact(name, format!("{count} ({})", name_states(dataset, states))),
    };
    list("terminal states", terminal_states(dataset).collect());
    list("dead ends", dataset.dead_ends.iter().map(|&state| state as usize).collect());
    for (kind, labels) in [("states", &dataset.states), ("actions", &dataset.actions)] {
        let alike = look_alikes(labels);
        if !alike.is_empty() {
            report.notes.push(format!(
                "these {kind} differ only in case or punctuation, and are kept apart: {}",
                alike.join("; ")
            ));
        }
    }
    report
}

pub(crate) fn terminal_states(dataset: &Dataset) -> impl Iterator<Item = usize> {
    (0..dataset.mdp.state_count()).filter(|&state| dataset.mdp.is_terminal(state) && !dataset.is_dead_end(state))
}

/// The first few pairs of labels that may be one thing typed twice.
fn look_alikes(labels: &Labels) -> Vec<String> {
    // Punctuation among digits tells numbers and coordinates apart, so only labels with a letter are compared.
    let key = |label: &str| {
        let mut key = String::new();
        let mut characters = label.chars().flat_map(char::to_lowercase).peekable();
        while let Some(character) = characters.next() {
            let leads_digit = characters.peek().is_some_and(char::is_ascii_digit);
            if character.is_alphanumeric() || (leads_digit && key.ends_with(|last: char| last.is_ascii_digit())) {
                key.push(character);
            }
        }
        key
    };
    let mut seen = HashMap::new();
    let words = labels.iter().filter(|label| label.contains(char::is_alphabetic));
    let pairs =
        words.filter_map(|label| Some(format!("{} and {}", quoted(seen.insert(key(label), label)?), quoted(label))));
    pairs.take(5).collect()
}
