//! A table with unknown headers, added columns or reordered rows gives the right model, or an error that names the cause.

use std::collections::BTreeMap;

use mdp_io::{Input, ReadOptions, load};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rstest::rstest;

const SEED_COUNT: u64 = 400;

/// The weight of each state, next state and termination flag.
type Weights = BTreeMap<(String, String, bool), f64>;

struct Case {
    /// The standard headers.
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
    expected: Weights,
    /// The columns of which one may get an unknown header.
    renamable: Vec<usize>,
    can_reorder: bool,
}

impl Case {
    fn new(headers: &str, renamable: &[usize], can_reorder: bool) -> Self {
        let headers = headers.split(',').map(str::to_owned).collect();
        Self { headers, rows: Vec::new(), expected: Weights::new(), renamable: renamable.to_vec(), can_reorder }
    }

    fn add_row(&mut self, row: &str) {
        self.rows.push(row.split(',').map(str::to_owned).collect());
    }

    fn expect(&mut self, state: &str, next: &str, is_terminated: bool, weight: f64) {
        *self.expected.entry((state.to_owned(), next.to_owned(), is_terminated)).or_default() += weight;
    }
}

fn generate_states(random: &mut ChaCha8Rng) -> Vec<String> {
    let prefix = *["", "s", "page "].choose(random).unwrap();
    (0..random.random_range(3..7)).map(|index| format!("{prefix}{index}")).collect()
}

fn generate_paths(random: &mut ChaCha8Rng) -> Vec<Vec<String>> {
    let states = generate_states(random);
    let episode_count = random.random_range(3..30);
    let generate_path = |_| (0..random.random_range(4..12)).map(|_| states.choose(random).unwrap().clone()).collect();
    (0..episode_count).map(generate_path).collect()
}

fn generate_dated_trajectories(random: &mut ChaCha8Rng) -> Case {
    let mut case = Case::new("episode,time,state", &[0, 1], true);
    for (episode, path) in generate_paths(random).iter().enumerate() {
        for (step, state) in path.iter().enumerate() {
            case.add_row(&format!("{},2026-03-{:02}T08:{episode:02}:00,{state}", 100 + episode, 2 * step + 1));
        }
        path.windows(2).for_each(|pair| case.expect(&pair[0], &pair[1], false, 1.0));
    }
    case
}

fn generate_edge_log(random: &mut ChaCha8Rng) -> Case {
    let mut case = Case::new("state,next_state", &[0, 1], true);
    for pair in generate_paths(random).iter().flat_map(|path| path.windows(2)) {
        case.add_row(&pair.join(","));
        case.expect(&pair[0], &pair[1], false, 1.0);
    }
    case
}

fn generate_flagged_log(random: &mut ChaCha8Rng) -> Case {
    let mut case = Case::new("episode,state,next_state,terminated", &[0, 3], false);
    for (episode, mut path) in generate_paths(random).into_iter().enumerate() {
        // An episode that starts where the previous one ended looks like a reset row.
        path[0] = "start".to_owned();
        for (step, pair) in path.windows(2).enumerate() {
            let is_last = step + 2 == path.len();
            case.add_row(&format!("{episode},{},{is_last}", pair.join(",")));
            case.expect(&pair[0], &pair[1], is_last, 1.0);
        }
    }
    case
}

/// Returns positive counts that sum to 100.
fn generate_counts(count: usize, random: &mut ChaCha8Rng) -> Vec<f64> {
    let mut counts = vec![1.0; count];
    (count..100).for_each(|_| counts[random.random_range(0..count)] += 1.0);
    counts
}

fn generate_model(random: &mut ChaCha8Rng) -> Case {
    let (header, divisor) = if random.random() { ("probability", 100.0) } else { ("weight", 1.0) };
    let mut case = Case::new(&format!("state,next_state,{header}"), &[2], true);
    let states = generate_states(random);
    for state in &states {
        for (next, count) in states.iter().zip(generate_counts(states.len(), random)) {
            case.add_row(&format!("{state},{next},{}", count / divisor));
            case.expect(state, next, false, count);
        }
    }
    case
}

fn generate_matrix(random: &mut ChaCha8Rng) -> Case {
    let states = generate_states(random);
    let divisor = if random.random() { 100.0 } else { 1.0 };
    let mut case = Case::new(&format!("state,{}", states.join(",")), &[0], true);
    for state in &states {
        let counts = generate_counts(states.len(), random);
        case.add_row(&counts.iter().fold(state.clone(), |row, count| format!("{row},{}", count / divisor)));
        states.iter().zip(counts).for_each(|(next, count)| case.expect(state, next, false, count));
    }
    case
}

fn generate_extra_cell(kind: usize, row: usize, random: &mut ChaCha8Rng) -> String {
    match kind {
        0 => format!("{:.3}", random.random_range(-5.0..5.0)),
        1 => format!("note {row}"),
        2 => "constant".to_owned(),
        3 => ["red", "green"].choose(random).unwrap().to_string(),
        _ => random.random_range(1000..1_000_000).to_string(),
    }
}

fn compute_probabilities(weights: &Weights) -> Weights {
    let sum_row = |state| weights.iter().filter(|entry| entry.0.0 == state).map(|entry| entry.1).sum::<f64>();
    weights.iter().map(|(key, weight)| (key.clone(), weight / sum_row(key.0.clone()))).collect()
}

#[rstest]
#[case::dated_trajectories(generate_dated_trajectories)]
#[case::edge_log(generate_edge_log)]
#[case::flagged_log(generate_flagged_log)]
#[case::model(generate_model)]
#[case::matrix(generate_matrix)]
fn perturbed_table_is_never_another_model(#[case] generate: fn(&mut ChaCha8Rng) -> Case) {
    let mut accepted_count = 0;
    for seed in 0..SEED_COUNT {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let Case { mut headers, mut rows, expected, renamable, can_reorder } = generate(random);
        let is_matrix = expected.keys().all(|key| headers.contains(&key.1));
        let mut unknown_headers = Vec::new();
        if random.random() {
            let column = *renamable.choose(random).unwrap();
            headers[column] = format!("field {seed}");
            unknown_headers.push(headers[column].clone());
        }
        if can_reorder && random.random() {
            if random.random() { rows.shuffle(random) } else { rows.reverse() }
        }
        for index in 0..random.random_range(0..3) {
            // In a matrix of counts, a further column of integers is by definition a terminal state.
            let kind = random.random_range(0..if is_matrix { 4 } else { 5 });
            let column = random.random_range(1..=headers.len());
            headers.insert(column, format!("extra {index}"));
            unknown_headers.push(headers[column].clone());
            (0..rows.len()).for_each(|row| rows[row].insert(column, generate_extra_cell(kind, row, random)));
        }
        let text: String = std::iter::once(&headers).chain(&rows).map(|row| row.join(",") + "\n").collect();
        match load(&[Input::text("table", &text)], &ReadOptions::default()) {
            Ok(dataset) => {
                let mut actual = Weights::new();
                for (state, pair) in dataset.mdp.all_pairs() {
                    for branch in dataset.mdp.branches(pair) {
                        let [state, next] =
                            [state, branch.next.state().unwrap() as usize].map(|s| dataset.states.get(s));
                        actual.insert(
                            (state.to_owned(), next.to_owned(), branch.next.is_terminated()),
                            branch.probability,
                        );
                    }
                }
                let expected = compute_probabilities(&expected);
                let is_close = actual.values().zip(expected.values()).all(|(left, right)| (left - right).abs() < 1e-12);
                assert!(actual.keys().eq(expected.keys()) && is_close, "seed {seed}: {actual:?}\n{text}");
                accepted_count += 1;
            }
            Err(error) => {
                let message = error.to_string();
                assert!(
                    unknown_headers.iter().any(|header| message.contains(header)),
                    "seed {seed}: {message}\n{text}"
                );
            }
        }
    }
    assert!(accepted_count > SEED_COUNT / 4, "only {accepted_count} tables were read");
}

#[test]
fn rows_past_the_limit_are_dropped_and_still_counted() {
    let inputs = vec![Input::text("log", "episode,state\n1,x\n1,y\n1,x\n"); 3];
    let load_with = |max_kept_rows| {
        load(&inputs, &ReadOptions { keep_rows: true, max_kept_rows, ..ReadOptions::default() }).unwrap()
    };
    let (kept, dropped) = (load_with(Some(6)), load_with(Some(3)));
    assert_eq!(kept.log.unwrap().samples.len(), 6);
    assert_eq!((dropped.log, dropped.counts), (None, kept.counts));
}
